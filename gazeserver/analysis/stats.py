"""The small statistics that several analyses share."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import glmm
import numpy as np
import pandas as pd
from scipy.special import expit, stdtr

from gazeserver.analysis.study import CannotRunError, require_participants


@dataclass(frozen=True)
class TTest:
    """Paired, two-sided, on one value of each kind for each participant."""

    about: str
    t: float
    df: int
    p: float
    means: tuple[float, float]


def paired_test(about: str, first: pd.Series, second: pd.Series) -> TTest:
    """Pairs by index, and leaves out whoever lacks either value."""
    pairs = pd.DataFrame({"first": first, "second": second}).dropna()
    require_participants(len(pairs), 2)
    difference = pairs["first"] - pairs["second"]
    if np.ptp(difference.to_numpy()) <= 1e-12 * pairs.abs().to_numpy().max():
        raise CannotRunError("The difference is the same for every participant, so t is undefined.")
    t = float(difference.mean() / np.sqrt(difference.var() / len(pairs)))
    df = len(pairs) - 1
    means = float(pairs["first"].mean()), float(pairs["second"].mean())
    return TTest(about, t, df, two_sided_p(t, df), means)


def two_sided_p(statistic: float, df: float) -> float:
    """Infinite `df` gives the normal distribution."""
    return float(2 * stdtr(df, -abs(statistic)))


def fit_quietly(columns: Mapping[str, object], formula: str, family: str, **options: object) -> Any:
    """glmm's fit. Its warnings repeat what the result's flags say, and callers report those."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return glmm.fit(columns, formula, family, **options)


@dataclass(frozen=True)
class Logistic:
    intercept: float
    slope: float
    converged: bool  # Not when the outcome never varies, or is predicted perfectly.

    def __call__(self, x: Any) -> Any:
        return expit(self.intercept + self.slope * x)


def logistic(x: pd.Series, outcome: pd.Series) -> Logistic:
    if x.nunique() < 2 or outcome.nunique() < 2:
        rate = np.clip(outcome.mean(), 1e-9, 1 - 1e-9)
        return Logistic(float(np.log(rate / (1 - rate))), 0.0, converged=False)
    fit = fit_quietly({"x": x.to_numpy(), "y": outcome.to_numpy()}, "y ~ x", "binomial")
    return Logistic(float(fit.beta[0]), float(fit.beta[1]), bool(fit.converged))


def logistic_slopes(rows: pd.DataFrame, x: str, outcome: str) -> pd.Series:
    """Each participant's slope; NaN where it cannot be estimated."""
    fits = {name: logistic(own[x], own[outcome]) for name, own in rows.groupby("participant")}
    return pd.Series({name: fit.slope if fit.converged else np.nan for name, fit in fits.items()})
