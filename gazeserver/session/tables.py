"""A stored session as tables. Each is built when it is first used."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazeserver.session.history import Attempt, History, Phase, Sitting, read_history
from gazeserver.session.journal import open_journal
from gazeserver.session.rows import TABLES
from protocol.clock import MS
from protocol.samples import NO_SAMPLES, Samples

_Columns = dict[str, NDArray[Any]]
_EMPTY_TRIALS = {"trial": "int64", "practice": "int64", "block": "int64", "participant": "str"}


def _frame(rows: list[dict[str, Any]], dtypes: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Series([row.get(name) for row in rows], dtype=dtype)
            for name, dtype in dtypes.items()
        }
    )


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def build(session: "Session") -> pd.DataFrame:
        table = TABLES[name]
        return _frame(
            [r for each in session.history.sittings for r in table.rows(each)], table.dtypes
        )

    return cached_property(build)


class Session:
    """What `load` returns. docs/sessions.md lists the columns."""

    attempts = _table("attempts")
    phases = _table("phases")
    ledger = _table("ledger")
    visits = _table("visits")
    exposures = _table("exposures")
    saccades = _table("saccades")
    steps = _table("steps")
    changes = _table("changes")
    triggers = _table("triggers")
    shown = _table("shown")
    stimuli = _table("stimuli")
    aois = _table("aois")
    flips = _table("flips")
    events = _table("events")

    def __init__(self, history: History) -> None:
        self.history, self.folder, self.segments = history, history.folder, history.segments
        self.description = description = history.description
        self.paradigm, self.participant = description.plan.paradigm, description.plan.participant
        self.seed, self.settings = description.plan.seed, description.plan.settings
        self.gaze, self.is_complete = description.gaze, history.is_complete
        self.summary = history.ending.summary if history.ending else {}
        self.screen = history.sittings[0].rig.screen if history.sittings else None

    def __repr__(self) -> str:
        return (
            f"<Session of {self.description.paradigm_name}, participant {self.participant!r}, "
            f"{len(self.trials)} trials. Tables: trials, samples, {', '.join(TABLES)}>"
        )

    @cached_property
    def trials(self) -> pd.DataFrame:
        rows = [each.row for each in self.history.finished_trials()]
        if not rows:
            return _frame([], _EMPTY_TRIALS | {"attempt": "int64"})
        trials = pd.DataFrame(rows)
        return trials.astype(dict.fromkeys(trials.columns[trials.isna().all()], "float64"))

    @cached_property
    def samples(self) -> pd.DataFrame:
        sittings = self.history.sittings
        names = list(dict.fromkeys(p.scene.name for each in sittings for p in each.phases))
        parts = [_sample_table(_measures(self.folder, each), each, names) for each in sittings]
        if len(parts) > 1:
            return pd.concat(parts, ignore_index=True)
        return parts[0] if parts else _sample_table(_columns(NO_SAMPLES, 0), None, names)


def _columns(samples: Samples, offset_ns: int) -> _Columns:
    return {
        "time_ms": (samples["time_ns"] + offset_ns) / MS,
        "x_px": samples["x_px"],
        "y_px": samples["y_px"],
        **{
            f"{eye}_{name}": samples[eye][:, index]
            for eye in ("left", "right")
            for index, name in enumerate(["x_px", "y_px", "pupil"])
        },
        "tracker_ms": samples["tracker_ns"] / MS,
        "to_received_ms": ((samples["received_ns"] - samples["time_ns"]) / MS).astype(np.float32),
        "period_ms": samples["period_ns"] / MS,
    }


def _measures(folder: Path, sitting: Sitting) -> _Columns:
    """Block by block: on an hour of samples, fresh memory costs more than the arithmetic."""
    with open_journal(folder) as journal:
        count, at = journal.count_samples(sitting.number), 0
        columns = {name: np.empty(count, c.dtype) for name, c in _columns(NO_SAMPLES, 0).items()}
        for block in journal.samples(sitting.number):
            for name, values in _columns(block, sitting.offset_ns).items():
                columns[name][at : at + len(block)] = values
            at += len(block)
    # A running session has gone on since its history was read.
    known = np.searchsorted(columns["time_ms"], sitting.time_ms(sitting.end_ns))
    return {name: values[:known] for name, values in columns.items()}


def _sample_table(measures: _Columns, sitting: Sitting | None, names: list[str]) -> pd.DataFrame:
    time_ms = measures["time_ms"]

    def run_lengths(spans: Sequence[Attempt | Phase]) -> NDArray[np.intp]:
        """How many samples lie before the first span, in it, between it and the next, and so on."""
        edges_ns = np.array([ns for span in spans for ns in (span.start_ns, span.end_ns)], np.int64)
        edges_ms = np.maximum.accumulate(sitting.time_ms(edges_ns) if sitting else edges_ns)
        return np.diff(np.searchsorted(time_ms, edges_ms), prepend=0, append=len(time_ms))

    def numbers(values: list[int], lengths: NDArray[np.intp]) -> pd.arrays.IntegerArray:
        filled = _spread(values, 0, lengths, np.int32)
        return pd.arrays.IntegerArray(filled, filled == 0)

    attempts, phases = (sitting.attempts, sitting.phases) if sitting else ([], [])
    by_attempt, by_phase = run_lengths(attempts), run_lengths(phases)
    codes = {name: code for code, name in enumerate(names)}
    phase_codes = _spread([codes[each.scene.name] for each in phases], -1, by_phase, np.int32)
    place = {
        "segment": np.full(len(time_ms), sitting.number if sitting else 0, np.int16),
        "trial": numbers([each.trial for each in attempts], by_attempt),
        "attempt": numbers([each.attempt for each in attempts], by_attempt),
        "finished": _spread([bool(each.finished) for each in attempts], False, by_attempt, bool),
        "phase": pd.Categorical.from_codes(phase_codes, pd.Index(names, dtype="str")),
        "scene": numbers([each.scene.number for each in phases], by_phase),
    }
    return pd.DataFrame(place | measures, copy=False)


def _spread(values: list[Any], outside: Any, lengths: NDArray[np.intp], dtype: type) -> Any:
    runs: NDArray[Any] = np.full(len(lengths), outside, dtype)
    runs[1::2] = values
    return np.repeat(runs, lengths)


def load(session: str | os.PathLike[str]) -> Session:
    """Open a session's folder, finished, broken off or still running. Nothing in it is run."""
    return Session(read_history(session))
