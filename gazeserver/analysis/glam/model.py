"""The model's likelihood, and simulation from it.

Each side gathers noisy evidence until one reaches 1. A side counts in full while it is looked at
and by the factor gamma otherwise, so gamma = 1 means that gaze has no effect. The scaling of
values and drifts follows Kaanders et al. (2022).
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DOTS_PER_VALUE = 10
DRIFT_GAIN = 10
LAPSE_RATE = 0.05
LIKELIHOOD_FLOOR = 1e-6


class Parameters(NamedTuple):
    nu: float  # Speed of accumulation, per ms.
    gamma: float  # Weight of the side that is not looked at.
    tau: float  # Sensitivity to the difference in value.
    sigma: float  # Noise, per root ms.


class Choices(NamedTuple):
    """One participant's trials in one condition."""

    dots_left: Floats
    dots_right: Floats
    gaze_left: Floats  # The left side's share of the time on either.
    chose_left: Floats
    rt_ms: Floats


@njit(cache=True)
def left_drift_share(
    gamma: float, tau: float, dots_left: float, dots_right: float, gaze_left: float
) -> float:
    left = dots_left * (gaze_left + (1 - gaze_left) * gamma)
    right = dots_right * (1 - gaze_left + gaze_left * gamma)
    return 1 / (1 + math.exp(-tau * (left - right) / DOTS_PER_VALUE))


@njit(cache=True)
def _still_running(drift: float, sigma: float, rt_ms: float) -> float:
    """The inverse Gaussian's survival function."""
    spread = sigma * math.sqrt(2 * rt_ms)
    near, far = (drift * rt_ms - 1) / spread, (drift * rt_ms + 1) / spread
    if far < 25:
        reflected = math.exp(far**2 - near**2) * math.erfc(far)
    else:  # That product would be infinity times zero; this is its asymptotic series.
        reflected = math.exp(-(near**2)) / (far * math.sqrt(math.pi)) * (1 - 0.5 / far**2)
    return max(0.0, (math.erfc(near) - reflected) / 2)


@njit(cache=True)
def log_likelihoods(
    parameters: Floats,
    dots_left: Floats,
    dots_right: Floats,
    gaze_left: Floats,
    chose_left: Floats,
    rt_ms: Floats,
) -> Floats:
    """One row for each row of `parameters` (ordered as `Parameters`), one column per trial."""
    lapse = LAPSE_RATE / (2 * (rt_ms.max() - rt_ms.min())) + LIKELIHOOD_FLOOR
    scale = (1 - LAPSE_RATE) / np.sqrt(2 * np.pi * rt_ms**3)
    out = np.empty((len(parameters), len(rt_ms)))
    for row in range(len(parameters)):
        nu, gamma, tau, sigma = parameters[row]
        for trial, t in enumerate(rt_ms):
            share = left_drift_share(
                gamma, tau, dots_left[trial], dots_right[trial], gaze_left[trial]
            )
            winner = DRIFT_GAIN * nu * (share if chose_left[trial] else 1 - share)
            arrives = math.exp(-((1 - winner * t) ** 2) / (2 * sigma**2 * t)) / sigma
            race = arrives * _still_running(DRIFT_GAIN * nu - winner, sigma, t)
            out[row, trial] = math.log(scale[trial] * race + lapse)
    return out


def simulate(
    parameters: Parameters, trials: Choices, repeats: int, rng: np.random.Generator
) -> Choices:
    """Each trial `repeats` times in a row, with the model's choices and response times."""
    nu, gamma, tau, sigma = parameters
    shares = [left_drift_share(gamma, tau, *trial) for trial in zip(*trials[:3], strict=True)]
    share = np.repeat(shares, repeats).clip(1e-6, 1 - 1e-6)  # No drift means no finite mean.
    left_ms, right_ms = rng.wald(1 / (DRIFT_GAIN * nu * np.array([share, 1 - share])), sigma**-2)
    lapsed = rng.random(len(share)) < LAPSE_RATE
    guess_ms = rng.uniform(trials.rt_ms.min(), trials.rt_ms.max(), len(share))
    return Choices(
        dots_left=np.repeat(trials.dots_left, repeats),
        dots_right=np.repeat(trials.dots_right, repeats),
        gaze_left=np.repeat(trials.gaze_left, repeats),
        chose_left=np.where(lapsed, rng.random(len(share)) < 0.5, left_ms < right_ms) * 1.0,
        rt_ms=np.where(lapsed, guess_ms, np.minimum(left_ms, right_ms)),
    )
