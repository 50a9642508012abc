"""A logistic curve in one variable. A session's report uses it too, so it needs only numpy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Logistic:
    intercept: float
    slope: float
    converged: bool  # Not when the outcome never varies, or is predicted perfectly.

    def __call__(self, x: Any) -> Any:
        return (1 + np.tanh((self.intercept + self.slope * x) / 2)) / 2


def logistic(x: ArrayLike, outcome: ArrayLike) -> Logistic:
    """By maximum likelihood. Where that has no maximum, a curve that is close to its limit."""
    x, is_yes = np.asarray(x, float), np.asarray(outcome, bool)
    design, weights = np.column_stack([np.ones_like(x), x]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chance = Logistic(weights[0], weights[1], converged=False)(x)
        information = design.T * (chance * (1 - chance)) @ design
        step = np.linalg.lstsq(information, design.T @ (is_yes - chance))[0]
        weights += step
        if settled := np.abs(step).max() < 1e-9:
            break
    yes, no = x[is_yes], x[~is_yes]
    overlap = len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()
    return Logistic(float(weights[0]), float(weights[1]), bool(overlap and settled))
