"""Reads the tables that Kaanders et al. published (github.com/BDMLab/Kaanders_et_al_2021)."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gazeserver.analysis.sources import SIDE_WORDS, Column, Part, completed, read_measures
from gazeserver.analysis.study import AUTHORS, CONDITIONS, SHORT_SAMPLING_MS
from protocol.errors import InputError
from protocol.tables import Table, column_key, find_header, read_table

EXPERIMENT_1_SAMPLING_MS = 4000.0
# Any of these marks a main table as Experiment 2's.
EXPERIMENT_2_KEYS = {"session", "samplinglength", "internal_saccades", "left_gazetime_new"}


@dataclass(frozen=True)
class Layout:
    participant: str
    free: dict[str, Column]
    fixed: dict[str, Column]  # What differs in the fixed condition.
    screened: bool = True

    @property
    def keys(self) -> set[str]:
        return {column_key(column.name) for column in self.free.values()}


_STORED_Z = {"z_confidence1": Column("ZConf1"), "z_confidence2": Column("ZConf2")}
# The plain dwell columns are uncorrected here, and the plain presentation ones have sides swapped.
_FIXED = {
    "exposure_left_ms": Column("Left_Gazetime_New"),
    "exposure_right_ms": Column("Right_Gazetime_New"),
    "shown_left_ms": Column("LEFT_PRESENTATION_TIME_REV"),
    "shown_right_ms": Column("RIGHT_PRESENTATION_TIME_REV"),
}
_PICKED_LEFT = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
MAIN = Layout(
    "Participant",
    _STORED_Z
    | {
        "trial": Column("Trial"),
        "dots_left": Column("DotNumberLeft"),
        "dots_right": Column("DotNumberRight"),
        "sampling_ms": Column("SamplingLength", 1000),
        "left1": Column("Response1", words=SIDE_WORDS),
        "left2": Column("Response2", words=SIDE_WORDS),
        "rt1_ms": Column("RT1", 1000),
        "rt2_ms": Column("RT2", 1000),
        "confidence1": Column("Conf1", 100),
        "confidence2": Column("Conf2", 100),
        "exposure_left_ms": Column("LeftTime", 1000),
        "exposure_right_ms": Column("RightTime", 1000),
        "patch_saccades": Column("Internal_Saccades"),
        "left_first": Column("Which_First", words=SIDE_WORDS),
    },
    _FIXED,
)
RAW = Layout(
    "Participant",
    _STORED_Z
    | {
        "dots_left": Column("DOTS_LEFT"),
        "dots_right": Column("DOTS_RIGHT"),
        "sampling_ms": Column("sampling_time"),
        "left1": Column("PICKED_LEFT_1", words=_PICKED_LEFT),
        "left2": Column("PICKED_LEFT_2", words=_PICKED_LEFT),
        "rt1_ms": Column("CHOICE_RT_1"),
        "rt2_ms": Column("CHOICE_RT_2"),
        "confidence1": Column("CONF_1"),
        "confidence2": Column("CONF_2"),
        "exposure_left_ms": Column("Left_IA_Second_Dwell_Time"),
        "exposure_right_ms": Column("Right_IA_Second_Dwell_Time"),
        "patch_saccades": Column("Internal_Saccades_Second"),
        "left_first": Column("Which_First", words=SIDE_WORDS),
    },
    _FIXED,
    screened=False,
)
GLAM_INPUT = Layout(
    "subject",
    {
        "trial": Column("trial"),
        "dots_left": Column("item_value_0", 10),
        "dots_right": Column("item_value_1", 10),
        "left2": Column("choice", words={"0": 1.0, "1": 0.0}),
        "rt2_ms": Column("rt"),
        "exposure_left_ms": Column("gaze_0"),
        "exposure_right_ms": Column("gaze_1"),
    },
    {"shown_left_ms": Column("gaze_0"), "shown_right_ms": Column("gaze_1")},
)


def read_authors_table(path: Path, text: str) -> list[Part] | None:
    """None if the file is not one of their tables."""
    layouts = (MAIN, RAW, GLAM_INPUT)
    found = find_header(text, lambda keys: any(_fit(it, keys) >= 4 for it in layouts))
    if not found:
        return None
    keys = [column_key(name) for name in found[1][1]]
    layout = max(layouts, key=lambda it: _fit(it, keys))
    if column_key(layout.participant) not in keys:
        raise InputError(f"{path} has no column {layout.participant}, which every analysis needs.")
    table = _respelled(read_table(path, layout.keys.intersection(keys)), layout)
    if not table.rows:
        raise InputError(f"{path} has a header but no trials.")
    # Where a column of numbers has a gap, data frames write 7 as 7.0.
    participants = [
        re.sub(r"^(\d+)[.,]0+$", r"\1", cell) for cell in table.text(column_key(layout.participant))
    ]
    if "" in participants:
        line = table.lines[participants.index("")]
        raise InputError(f"{path}, line {line}: {layout.participant} is empty.")
    experiment = 1 if layout is MAIN and EXPERIMENT_2_KEYS.isdisjoint(table.columns) else 2
    conditions = _conditions(table, layout)

    parts = []
    for condition in sorted(set(conditions), reverse=True):
        columns = layout.free | (layout.fixed if condition == "fixed" else {})
        trials, lacking = read_measures(table, columns)
        is_trial = (conditions == condition) & trials.notna().any(axis="columns")  # Not a footnote.
        trials = trials.assign(participant=participants, condition=condition)[is_trial]
        trials = completed(_mended(trials, experiment, layout), lacking)
        parts.append(Part(path, experiment, AUTHORS, condition, trials, lacking, layout.screened))
    return parts


def with_raw_table(main: Part, raw: Part) -> Part:
    """The main table, whose dwell times are the corrected ones, plus what only the raw one has:
    short trials, excluded participants and the side shown first."""
    trials = raw.trials.copy()
    shared = trials["participant"].isin(main.trials["participant"]) & (
        trials["sampling_ms"] != SHORT_SAMPLING_MS
    )
    marks = ["participant", "dots_left", "dots_right"]
    if trials.loc[shared, marks].to_numpy().tolist() != main.trials[marks].to_numpy().tolist():
        raise InputError(
            f"{main.path} and {raw.path} hold different trials of the same participants. "
            "Name only one of them."
        )
    for measure in main.trials.columns[main.trials.notna().any()].drop("trial"):
        trials.loc[shared, measure] = main.trials[measure].to_numpy()
    return replace(raw, trials=trials)


def _fit(layout: Layout, keys: list[str]) -> int:
    return len(layout.keys.intersection(keys))


def _respelled(table: Table, layout: Layout) -> Table:
    """`Dot Number Left` is `DotNumberLeft`."""
    wanted = layout.keys | {column_key(column.name) for column in layout.fixed.values()}
    absent = {key.replace("_", ""): key for key in wanted.difference(table.columns)}
    return replace(table, columns=[absent.get(key.replace("_", ""), key) for key in table.columns])


def _conditions(table: Table, layout: Layout) -> np.ndarray:
    if "session" in table.columns:
        names = [cell.casefold() for cell in table.text("session")]
        for line, name in zip(table.lines, names, strict=True):
            if name not in CONDITIONS:
                raise InputError(
                    f"{table.path}, line {line}: Session must be Free or Fixed, not {name[:40]!r}."
                )
        return np.array(names)
    if layout is GLAM_INPUT:
        names = [name for name in CONDITIONS if name in table.path.name.casefold()]
        if len(names) != 1:
            raise InputError(f"{table.path} needs a column Session, or Free or Fixed in its name.")
        return np.array(names * len(table.rows))
    fixed = np.zeros(len(table.rows), bool)
    for key in {column_key(column.name) for column in _FIXED.values()}.intersection(table.columns):
        fixed |= ~np.isnan(table.numbers(key))
    return np.where(fixed, "fixed", "free")


def _mended(trials: pd.DataFrame, experiment: int, layout: Layout) -> pd.DataFrame:
    if experiment == 1:
        return trials.assign(sampling_ms=EXPERIMENT_1_SAMPLING_MS)
    if layout is RAW and (trials["condition"] == "fixed").all():
        # Each patch had to be fixated, so 0 is a dwell that the raw table failed to correct.
        dwell = ["exposure_left_ms", "exposure_right_ms"]
        trials[dwell] = trials[dwell].replace(0, np.nan)
        shown_ms = trials["shown_left_ms"] + trials["shown_right_ms"]
        return trials.assign(sampling_ms=trials["sampling_ms"].fillna(shown_ms))
    return trials
