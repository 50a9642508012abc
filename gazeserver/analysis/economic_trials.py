"""Whole trials played by the economic model's observer, for its predictions."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, softmax

from gazeserver.analysis.economic import EconomicModel

Floats = NDArray[np.float64]
QUADRATURE_NODES = 24


def simulate_trials(model: EconomicModel, count: int, rng: np.random.Generator) -> pd.DataFrame:
    counts = rng.normal(0, model.prior_sd, (2, count))
    looks = rng.normal(counts, model.noise_sd)
    # From here on row 0 is the chosen side.
    order = np.argsort(-looks, axis=0)
    counts, looks = (np.take_along_axis(sides, order, axis=0) for sides in (counts, looks))
    belief = ndtr(np.sqrt(model.reliability / 2) * (looks[0] - looks[1]) / model.noise_sd)
    share = np.vectorize(model.chosen_share)(2 * belief - 1)
    variances = model.noise_sd**2 / np.array([share, 1 - share])
    final = final_belief(model, looks, rng.normal(counts, np.sqrt(variances)), variances)
    correct1 = counts[0] > counts[1]
    return pd.DataFrame(
        {
            "confidence1": 2 * belief - 1,
            "chosen_share": share,
            "correct1": correct1,
            "change": final < 0.5,
            "correct2": correct1 == (final >= 0.5),
            "confidence2": np.abs(2 * final - 1),
        }
    )


def final_belief(model: EconomicModel, first: Floats, second: Floats, variances: Floats) -> Floats:
    """The probability that row 0, the chosen side, has more dots, after the second looks.

    Each part of the mixture is updated alone, then weighted by how well it foresaw those looks.
    """

    def updated(mean: Floats, variance: float) -> tuple[Floats, Floats, Floats]:
        total = variance + variances
        means = mean + variance / total * (second - mean)
        log_evidence = -0.5 * ((second - mean) ** 2 / total + np.log(total)).sum(axis=0)
        return means[0] - means[1], np.sqrt((variance * variances / total).sum(0)), log_evidence

    gap, spread, log_true = updated(
        model.reliability * first, model.reliability * model.noise_sd**2
    )
    true_belief = ndtr(gap / spread)

    # Knowing only the choice multiplies the prior by the chance of that choice at each true gap.
    gap, spread, log_prior = updated(np.zeros_like(first), model.prior_sd**2)
    choice_sd = np.sqrt(2) * model.noise_sd
    choice_chance, ahead = ndtr(gap / np.hypot(spread, choice_sd)), ndtr(gap / spread)
    nodes = (np.arange(QUADRATURE_NODES)[:, None] + 0.5) / QUADRATURE_NODES
    positive_gaps = gap - spread * ndtri(nodes * ahead)
    choice_belief = ahead * ndtr(positive_gaps / choice_sd).mean(axis=0) / choice_chance

    with np.errstate(divide="ignore"):
        log_mix = np.log([[1 - model.theta], [model.theta]])
    weights = softmax(log_mix + np.array([log_true, log_prior + np.log(2 * choice_chance)]), axis=0)
    return np.asarray(weights[0] * true_belief + weights[1] * choice_belief)
