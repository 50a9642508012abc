"""Reads gazeserver's own sessions of the built-in experiments."""

import re
from pathlib import Path, PureWindowsPath

import numpy as np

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
        finished = sum(1 for _ in journal.encoded(TrialFinished))
        is_complete = any(not ending.reason for _, ending in journal.messages(Finished))
        if any(event.values.get("mouse_simulation") for _, event in journal.messages(TrackerEvent)):
            gaze = "mouse"
    if not (design := design_of(plan.paradigm)):
        raise NothingToAnalyseError(
            f"{folder} is a session of {plan.paradigm}, which is not one of the study's paradigms."
        )
    if not finished:
        raise NothingToAnalyseError(f"{folder} has no finished trials.")
    table = read_table(folder / TRIALS, ["trial", "practice"])
    if len(table.rows) != finished:
        notes.append(
            f"{table.path} has {len(table.rows)} trials, but the session finished {finished}. "
            "The table's were analysed."
        )
    elif not is_complete:
        notes.append(f"{folder} stopped early. Its {finished} trials were analysed.")
    return session_part(table, *design, plan.participant, SOURCES[gaze])


def session_part(table: Table, experiment: int, condition: str, name: str, source: str) -> Part:
    # With keys a patch is shown because it was asked for; with gaze it must also be looked at.
    exposure = "shown" if experiment == 1 else "seen"
    columns = COLUMNS | {
        f"exposure_{side}_ms": Column(f"{exposure}_{side}_ms") for side in SIDE_WORDS
    }
    trials, lacking = read_measures(table, columns)
    is_main = table.numbers("practice") == 0
    if not np.any(is_main):
        raise NothingToAnalyseError(f"{table.path} has only practice trials.")
    trials = completed(trials[is_main].assign(participant=name, condition=condition), lacking)
    return Part(table.path, experiment, source, condition, trials, lacking)
