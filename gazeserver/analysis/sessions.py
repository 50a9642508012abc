"""Reads gazeserver's own sessions of the built-in experiments."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from gazeserver.analysis.sources import SIDE_WORDS, Column, Part, completed, read_measures
from gazeserver.session.journal import open_journal
from gazeserver.session.layout import TRIALS
from protocol.errors import InputError
from protocol.records import Finished, TrialFinished
from protocol.tables import Table, read_table
from protocol.tracker import TrackerEvent

SOURCES = {
    "sim": "simulated sessions",
    "mouse": "sessions with the mouse as gaze",
    "file": "sessions with a recording as gaze",
    "eyelink": "real sessions",
    "none": "real sessions",
}
MOST_GAZE_LOST = 0.25  # Of the sampling time. More gets a note.
_REWRITE = "repeat the session's `run` command with --resume, which writes it anew"
_FINGERPRINT = ["dots_left", "dots_right", "rt1_ms"]
_SAME_NAME = (
    *("trial", "dots_left", "dots_right", "sampling_ms", "patch_saccades"),
    *("rt1_ms", "rt2_ms", "confidence1", "confidence2"),
    *("shown_left_ms", "shown_right_ms", "looked_left_ms", "looked_right_ms"),
)
COLUMNS = {name: Column(name) for name in _SAME_NAME} | {
    "left1": Column("choice1", words=SIDE_WORDS),
    "left2": Column("choice2", words=SIDE_WORDS),
    "left_first": Column("first_shown", words=SIDE_WORDS),
}


class NothingToAnalyseError(InputError):
    """A sound session that is of no use here. A search of a folder passes over it."""


def design_of(paradigm: str) -> tuple[int, str] | None:
    """The experiment and condition, by name, so that a lab's own copy of a built-in counts too."""
    name = PureWindowsPath(paradigm).name.casefold()  # This kind of path splits at either slash.
    if found := re.search(r"exp(1(?!\d)|2.?(free|fixed))", name):
        return int(found[1][0]), found[2] or "free"
    return None


def read_session(folder: Path, notes: list[str]) -> Part:
    with open_journal(folder) as journal:
        plan, gaze = journal.description.plan, journal.description.gaze
        finished = [each.row for _, each in journal.messages(TrialFinished)]
        is_complete = any(not ending.reason for _, ending in journal.messages(Finished))
        if any(event.values.get("mouse_simulation") for _, event in journal.messages(TrackerEvent)):
            gaze = "mouse"
    if not (design := design_of(plan.paradigm)):
        raise NothingToAnalyseError(
            f"{folder} is a session of {plan.paradigm}, which is not one of the study's paradigms."
        )
    if not finished:
        raise NothingToAnalyseError(f"{folder} has no finished trials.")
    if not (folder / TRIALS).exists():
        raise InputError(f"{folder} has no {TRIALS}. Put it back, or {_REWRITE}.")
    table = read_table(folder / TRIALS, ["trial", "practice"])
    part = session_part(table, *design, plan.participant, SOURCES[gaze])
    stored = pd.DataFrame(
        [row for row in finished if not row["practice"]],
        columns=[*_FINGERPRINT, "sampling_ms", "no_gaze_ms"],
        dtype=float,
    )
    _refuse_foreign_table(part, stored)
    if not is_complete:
        notes.append(f"{folder} stopped early, after {len(stored)} main trials.")
    if len(part.trials) != len(stored):
        notes.append(
            f"{table.path} has {len(part.trials)} main trials, but the session finished "
            f"{len(stored)}. The table's were analysed."
        )
    lost = stored["no_gaze_ms"].mean() / stored["sampling_ms"].mean()
    if part.experiment == 2 and lost > MOST_GAZE_LOST:
        notes.append(
            f"{folder} has no gaze for {lost:.0%} of its sampling time, which counts as time on "
            f"neither patch. No rule excludes it; --exclude {plan.participant} would."
        )
    settings = plan.settings | {"--trials": plan.trials or "unset"}
    if "yoke" in settings:
        settings["yoke"] = bool(settings["yoke"])  # Each yoked session names another folder.
    return replace(part, settings=settings)


def _refuse_foreign_table(part: Part, stored: pd.DataFrame) -> None:
    """Every session's table has the same name, so one is easily saved over another.

    A user may drop rows and correct some values, and a spreadsheet may round them.
    """
    given, known = (
        set(rows[_FINGERPRINT].dropna().round().itertuples(index=False))
        for rows in (part.trials, stored)
    )
    if len(given & known) < min(len(given), len(known)) / 2:
        raise InputError(
            f"{part.path} is another session's table: most of its dot counts and response times "
            f"are not in the journal beside it. Put the right one back, or {_REWRITE}."
        )


def session_part(table: Table, experiment: int, condition: str, name: str, source: str) -> Part:
    # With keys a patch is shown because it was asked for; with gaze it must also be looked at.
    exposure = "shown" if experiment == 1 else "seen"
    columns = COLUMNS | {
        f"exposure_{side}_ms": Column(f"{exposure}_{side}_ms") for side in SIDE_WORDS
    }
    trials, lacking = read_measures(table, columns)
    is_main = table.numbers("practice") == 0
    if not np.any(is_main):
        raise NothingToAnalyseError(f"{table.path} has no trials besides practice.")
    trials = completed(trials[is_main].assign(participant=name, condition=condition), lacking)
    return Part(table.path, experiment, source, condition, trials, lacking)
