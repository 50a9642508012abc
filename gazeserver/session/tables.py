"""A stored session as tables."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gazeserver.session.journal import open_journal
from gazeserver.session.layout import Description
from protocol.records import Change, Finished, PhaseEnded, TrialBroken, TrialFinished, TrialStarted
from protocol.samples import NO_SAMPLES, samples_from_bytes

_PLACE = ["segment", "trial", "attempt", "finished"]


@dataclass(frozen=True)
class Session:
    folder: Path
    description: Description
    summary: dict[str, Any]
    trials: pd.DataFrame
    phases: pd.DataFrame
    ledger: pd.DataFrame
    exposures: pd.DataFrame
    changes: pd.DataFrame

    @property
    def paradigm(self) -> str:
        return self.description.plan.paradigm

    @property
    def participant(self) -> str:
        return self.description.plan.participant

    @property
    def gaze(self) -> str:
        return self.description.gaze

    @cached_property
    def samples(self) -> pd.DataFrame:
        with open_journal(self.folder) as journal:
            blocks = [b for segment in journal.segments for b in journal.samples(segment)]
        samples = samples_from_bytes(b"".join(map(np.ndarray.tobytes, blocks or [NO_SAMPLES])))
        return pd.DataFrame({name: samples[name] for name in ("time_ns", "x_px", "y_px")})


def load(session: str | os.PathLike[str]) -> Session:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    summary: dict[str, Any] = {}
    outside = {"trial": None, "attempt": None, "finished": False}
    place: dict[str, Any] = outside
    placed: list[tuple[str, dict[str, Any], dict[str, Any]]] = []
    with open_journal(Path(session)) as journal:
        kinds = TrialStarted, TrialFinished, TrialBroken, PhaseEnded, Change, Finished
        for segment, message in journal.messages(*kinds):
            match message:
                case TrialStarted(trial, attempt):
                    place = {
                        "segment": segment,
                        "trial": trial,
                        "attempt": attempt,
                        "finished": False,
                    }
                case TrialFinished(row=row):
                    rows["trials"].append(row)
                    place["finished"], place = True, outside
                case TrialBroken():
                    place = outside
                case Finished():
                    summary = message.summary
                case Change():
                    placed.append(("changes", place, asdict(message)))
                case PhaseEnded(name=phase):
                    duration_ms = (message.end_ns - message.start_ns) / 1e6
                    placed.append(("phases", place, {"phase": phase, "duration_ms": duration_ms}))
                    for table, items in ("ledger", message.dwell), ("exposures", message.exposures):
                        for item in map(asdict, items):
                            placed.append(
                                (table, place, {"phase": phase, "aoi": item.pop("name"), **item})
                            )
        description = journal.description
    for table, place, row in placed:
        rows[table].append(place | row)
    names = "trials", "phases", "ledger", "exposures", "changes"
    return Session(Path(session), description, summary, *(pd.DataFrame(rows[n]) for n in names))
