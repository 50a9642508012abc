"""What every reader of trials shares: columns checked and converted to the study's measures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gazeserver.analysis.study import KEYS, MEASURES, standardised
from protocol.errors import InputError
from protocol.tables import MISSING_MARKS, Table, column_key

SIDE_WORDS = {"left": 1.0, "right": 0.0}


@dataclass(frozen=True)
class Column:
    """Where a file keeps a measure."""

    name: str
    scale: float = 1
    words: Mapping[str, float] | None = None  # For a column of words, what each means.


@dataclass(frozen=True)
class Part:
    """The trials of one condition from one file."""

    path: Path
    experiment: int
    source: str
    condition: str
    trials: pd.DataFrame
    lacking: dict[str, str]  # Why a measure has no values.
    screened: bool = False  # By the authors.
    settings: Mapping[str, object] = field(default_factory=dict)  # A session's.

    def __post_init__(self) -> None:
        numbered = self.trials[["participant", "trial"]].dropna()
        for name, trial in numbered[numbered.duplicated()].to_numpy():
            raise InputError(
                f"{self.path} holds {self.condition} trial {trial:g} of participant {name} more "
                "than once. Remove the repeated rows."
            )


def read_measures(
    table: Table, columns: Mapping[str, Column]
) -> tuple[pd.DataFrame, dict[str, str]]:
    trials = pd.DataFrame(np.nan, range(len(table.rows)), MEASURES)
    lacking = {}
    for measure, column in columns.items():
        if column_key(column.name) not in table.columns:
            lacking[measure] = f"{table.path} has no column {column.name}."
            continue
        trials[measure] = (
            _words(table, column) if column.words else _numbers(table, measure, column)
        )
        if trials[measure].isna().all():
            lacking[measure] = f"The column {column.name} of {table.path} is empty."
    return trials, lacking


def completed(trials: pd.DataFrame, lacking: dict[str, str]) -> pd.DataFrame:
    """Adds what a file need not hold. Confidence is standardised before any trial is excluded."""
    for choice in "12":
        raw, z = f"confidence{choice}", f"z_confidence{choice}"
        if trials[z].isna().all():
            trials[z] = standardised(trials[raw], trials["participant"])
            lacking.pop(z, None)
            lacking.update({z: lacking[raw]} if raw in lacking else {})
    if trials["trial"].isna().all():
        trials["trial"] = trials.groupby("participant").cumcount() + 1.0
        lacking.pop("trial", None)
    # A sorted spreadsheet must not change which trials GLAM fits and which it holds out.
    return trials.sort_values(["participant", "trial"], kind="stable")[KEYS + MEASURES]


def _words(table: Table, column: Column) -> list[float]:
    meanings = dict.fromkeys(MISSING_MARKS, np.nan) | dict(column.words or {})
    cells = table.text(column_key(column.name))
    for line, cell in zip(table.lines, cells, strict=True):
        if cell.casefold() not in meanings:
            allowed = " or ".join(list(column.words or ())[:2])
            raise InputError(
                f"{table.path}, line {line}: {column.name} must be {allowed}, not {cell[:40]!r}."
            )
    return [meanings[cell.casefold()] for cell in cells]


def _numbers(table: Table, measure: str, column: Column) -> list[float]:
    values = table.numbers(column_key(column.name))
    high = 100 / column.scale if measure.startswith("confidence") else 1e9
    low = -high if measure.startswith("z_") else 0
    slack = high / 10 if measure.startswith("confidence") else 0  # Gaze overshoots the scale.
    for row in np.flatnonzero((values < low - slack) | (values > high + slack)):
        raise InputError(
            f"{table.path}, line {table.lines[row]}: {column.name} must lie between {low:g} and "
            f"{high:g}, not {values[row]:g}."
        )
    return list((values * column.scale).round(9))
