"""One experiment's trials as a tidy table, and the variables that analyses derive from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

KEYS = ["participant", "condition"]
# Every measure is a float, NaN where the source has no value. Sides are 1 for left, 0 for right.
MEASURES = [
    *("trial", "dots_left", "dots_right", "sampling_ms", "left_first"),
    *("left1", "left2", "rt1_ms", "rt2_ms"),
    *("confidence1", "confidence2", "z_confidence1", "z_confidence2"),
    *("exposure_left_ms", "exposure_right_ms", "shown_left_ms", "shown_right_ms"),
    *("looked_left_ms", "looked_right_ms", "patch_saccades"),
]
CONDITIONS = ("free", "fixed")  # Experiment 1 has only the first.
SHORT_SAMPLING_MS = 3000
AUTHORS = "the authors' tables"


class CannotRunError(Exception):
    """An analysis lacks something it needs. The text says what; the other analyses go on."""


def _by_choice(left1: pd.Series, left: pd.Series, right: pd.Series) -> pd.Series:
    return left.where(left1 == 1, right)


def _correct(left: pd.Series, difference: pd.Series) -> pd.Series:
    """With equal counts either answer is wrong, as in the published data."""
    return ((2 * left - 1) * difference > 0).astype(float)


# Each derived variable: its inputs, and how to compute it. `z_NAME` is NAME standardised within
# each participant, over the rows selected.
_EXPOSURES = ("exposure_left_ms", "exposure_right_ms")
DERIVED: dict[str, tuple[tuple[str, ...], Callable[..., pd.Series]]] = {
    "fixed": (("condition",), lambda condition: (condition == "fixed").astype(float)),
    "dot_difference": (("dots_left", "dots_right"), pd.Series.sub),
    "dot_gap": (("dot_difference",), pd.Series.abs),
    "root_dot_gap": (("dot_gap",), lambda gap: gap**0.5),
    "dot_total": (("dots_left", "dots_right"), pd.Series.add),
    "dots_chosen": (("left1", "dots_left", "dots_right"), _by_choice),
    "correct1": (("left1", "dot_difference"), _correct),
    "correct2": (("left2", "dot_difference"), _correct),
    "change": (("left1", "left2"), lambda first, second: (first - second).abs()),
    "corrected": (("change", "correct2"), pd.Series.mul),
    "confidence_change": (("confidence2", "confidence1"), pd.Series.sub),
    "chosen_ms": (("left1", *_EXPOSURES), _by_choice),
    "unchosen_ms": (("left1", *_EXPOSURES[::-1]), _by_choice),
    "chosen_shown_ms": (("left1", "shown_left_ms", "shown_right_ms"), _by_choice),
    "chosen_share": (("chosen_ms", "sampling_ms"), pd.Series.div),
    "unchosen_share": (("unchosen_ms", "sampling_ms"), pd.Series.div),
    "bias": (("chosen_ms", "unchosen_ms"), pd.Series.sub),
    "left_bias": (_EXPOSURES, pd.Series.sub),
    "total_exposure": (_EXPOSURES, pd.Series.add),
}


@dataclass(frozen=True)
class Study:
    experiment: int
    source: str  # Whose trials these are, in words. Sources are never mixed.
    trials: pd.DataFrame  # KEYS and MEASURES, each session in the order it was run.
    # Why a condition has no values of a measure.
    lacking: dict[tuple[str, str], str] = field(default_factory=dict)
    # Whom the authors kept, where their own screening is already done.
    screened: frozenset[str] | None = None

    @property
    def conditions(self) -> list[str]:
        return [name for name in CONDITIONS if (self.trials["condition"] == name).any()]

    @property
    def exposure(self) -> str:
        """What "time on a patch" means here."""
        if self.experiment == 1:
            return "Time on a patch is the time it was shown."
        measure = "dwell time" if self.source == AUTHORS else "the time both shown and looked at"
        return f"Time on a patch is {measure}; GLAM's fixed condition uses the time shown."

    def keeping(self, rows: pd.Series) -> "Study":
        return replace(self, trials=self.trials[rows])

    def on_looked_time(self) -> "Study":
        looked = {name: name.replace("exposure", "looked") for name in _EXPOSURES}
        trials = self.trials.assign(**{name: self.trials[to] for name, to in looked.items()})
        return replace(self, trials=trials)

    def select(
        self, *variables: str, conditions: Sequence[str] | None = None, participants: int = 1
    ) -> pd.DataFrame:
        """The trials that have all of `variables`, with those columns computed."""
        measures = sorted({measure for name in variables for measure in _measures_behind(name)})
        conditions = conditions or self.conditions
        rows = self.trials[self.trials["condition"].isin(conditions)]
        for condition in conditions:
            part = rows.loc[rows["condition"] == condition, measures]
            if len(part) == 0:
                raise CannotRunError(f"There are no trials in the {condition} condition.")
            for measure in part.columns[part.isna().all()]:
                fallback = f"No trial in the {condition} condition has a value of {measure}."
                raise CannotRunError(self.lacking.get((condition, measure), fallback))
        rows = rows[KEYS + measures].dropna()
        require_participants(rows["participant"].nunique(), participants)
        return rows[KEYS].assign(**{name: _compute(name, rows) for name in variables})

    def tidy(self) -> pd.DataFrame:
        """The trials with the derived variables that do not depend on a selection."""
        rows = self.trials
        extra = ["dot_difference", "correct1", "correct2", "change", "chosen_ms", "unchosen_ms"]
        known = {
            name: rows[list(set(_measures_behind(name)))].notna().all(axis=1) for name in extra
        }
        table = rows.assign(**{name: _compute(name, rows).where(known[name]) for name in extra})
        return table.dropna(axis="columns", how="all")


def require_participants(count: int, needed: int) -> None:
    if count < needed:
        raise CannotRunError(
            f"Too few participants: {count} with the data for this, and it needs {needed} or more."
        )


def standardised(values: pd.Series, groups: pd.Series) -> pd.Series:
    """z-scores within each group, by the sample SD. A group that never varies is all zeros."""
    grouped = values.groupby(groups)
    spread = grouped.transform("std")
    return (values - grouped.transform("mean")) / spread.where(spread > 1e-9, np.inf)


def _measures_behind(name: str) -> Iterator[str]:
    if name in MEASURES:
        yield name
    elif name not in KEYS:
        for source in DERIVED[name][0] if name in DERIVED else [name.removeprefix("z_")]:
            yield from _measures_behind(source)


def _compute(name: str, rows: pd.DataFrame) -> pd.Series:
    if name in rows:
        return rows[name]
    if name in DERIVED:
        inputs, function = DERIVED[name]
        return function(*(_compute(source, rows) for source in inputs))
    return standardised(_compute(name.removeprefix("z_"), rows), rows["participant"])
