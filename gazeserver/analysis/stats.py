"""The small statistics that several analyses share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gazeserver.analysis.logistic import logistic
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


def logistic_slopes(rows: pd.DataFrame, x: str, outcome: str) -> pd.Series:
    """Each participant's slope; NaN where it cannot be estimated."""
    fits = {name: logistic(own[x], own[outcome]) for name, own in rows.groupby("participant")}
    return pd.Series({name: fit.slope if fit.converged else np.nan for name, fit in fits.items()})
