"""Fits of one participant in one condition: maximum likelihood, and the posterior by sampling.

Both work on points (log nu, log(sigma / nu), tau, gamma), where the likelihood is far rounder
than in the parameters themselves. The model without gaze bias leaves the last coordinate out.
"""

from dataclasses import dataclass

import emcee
import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import minimize
from scipy.special import logsumexp

from gazeserver.analysis.glam.model import Choices, Floats, Parameters, log_likelihoods

# The priors are uniform in nu, sigma / nu, tau and gamma between these limits.
LOWEST = np.array([np.log(1e-6), np.log(1), 0, -1])
HIGHEST = np.array([np.log(0.01), np.log(500), 5, 1])

ENSEMBLES, WALKERS = 2, 24
STEPS_PER_ROUND, MOST_ROUNDS, THINNING = 1000, 10, 5
RHAT_LIMIT, FEWEST_EFFECTIVE_DRAWS = 1.05, 400


@dataclass(frozen=True)
class BestFit:
    parameters: Parameters
    aic: float
    converged: bool


@dataclass(frozen=True)
class Posterior:
    parameters: Parameters  # Each parameter's mode.
    low: Parameters  # The ends of the central 95% intervals.
    high: Parameters
    waic: float  # On the log scale: higher is better.
    rhat: float  # The worst parameter's, as is the next.
    effective_draws: float
    converged: bool


def maximise(trials: Choices, *, gaze_bias: bool) -> BestFit:
    size = 4 if gaze_bias else 3
    step = 1e-5
    probes = np.vstack([np.zeros(size), np.eye(size) * step, np.eye(size) * -step])

    def cost_and_gradient(point: Floats) -> tuple[float, Floats]:
        costs = -_log_likelihood(point + probes, trials)
        return costs[0], (costs[1 : size + 1] - costs[size + 1 :]) / (2 * step)

    bounds = list(zip(LOWEST[:size], HIGHEST[:size], strict=True))
    starts = _plausible_points(trials, size, 4, np.random.default_rng(0))
    fits = [minimize(cost_and_gradient, start, jac=True, bounds=bounds) for start in starts]
    best = min(fits, key=lambda fit: fit.fun)
    return BestFit(
        parameters=Parameters(*_parameters(best.x[None])[0].tolist()),
        aic=2 * (size + float(best.fun)),
        converged=any(fit.success and fit.fun < best.fun + 1e-3 for fit in fits),
    )


def sample(trials: Choices, *, gaze_bias: bool, rng: np.random.Generator) -> Posterior:
    """Runs independent ensembles in rounds until they agree; the first third is warm-up."""
    size = 4 if gaze_bias else 3
    samplers, states = [], []
    for _ in range(ENSEMBLES):
        moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.DEMove(gamma0=1.0), 0.1)]
        samplers.append(
            emcee.EnsembleSampler(
                WALKERS, size, _log_posterior, args=[trials], moves=moves, vectorize=True
            )
        )
        stream = np.random.RandomState(rng.integers(2**32)).get_state()
        start = _walkers_at(_plausible_points(trials, size, WALKERS, rng))
        states.append(emcee.State(start, random_state=stream))

    for _ in range(MOST_ROUNDS):
        states = [
            sampler.run_mcmc(state, STEPS_PER_ROUND // THINNING, thin_by=THINNING)
            for sampler, state in zip(samplers, states, strict=True)
        ]
        chains = np.hstack([each.get_chain(discard=each.iteration // 3) for each in samplers])
        rhat = float(array_stats.rhat(chains.T).max())
        effective_draws = float(array_stats.ess(chains.T).min())
        if converged := rhat < RHAT_LIMIT and effective_draws >= FEWEST_EFFECTIVE_DRAWS:
            break

    draws = _parameters(_points_at(chains.reshape(-1, size)))
    low, high = (Parameters(*ends) for ends in np.quantile(draws, [0.025, 0.975], axis=0).tolist())
    return Posterior(
        parameters=Parameters(*(_mode(column) for column in draws.T)),
        low=low,
        high=high,
        waic=waic(log_likelihoods(draws, *trials)),
        rhat=rhat,
        effective_draws=effective_draws,
        converged=converged,
    )


def waic(by_draw_and_trial: Floats) -> float:
    fit = logsumexp(by_draw_and_trial, axis=0) - np.log(len(by_draw_and_trial))
    return float(np.sum(fit - by_draw_and_trial.var(axis=0)))


def _mode(draws: Floats) -> float:
    if np.ptp(draws) == 0:
        return float(draws[0])
    grid, density, _ = array_stats.kde(draws)
    return float(grid[density.argmax()])


def _parameters(points: Floats) -> Floats:
    rows = np.ones((len(points), 4))
    rows[:, 0] = np.exp(points[:, 0])
    rows[:, 2] = points[:, 2]
    rows[:, 3] = np.exp(points[:, 0] + points[:, 1])
    if points.shape[1] == 4:
        rows[:, 1] = points[:, 3]
    return rows


def _log_likelihood(points: Floats, trials: Choices) -> Floats:
    return np.asarray(log_likelihoods(_parameters(points), *trials).sum(axis=1))


def _walkers_at(points: Floats) -> Floats:
    """Walkers move in log tau and log(1 - gamma).

    The data pin down tau × (1 - gamma), so gamma is free where tau is small. Chains stick in that
    funnel; logarithms open it out.
    """
    return np.hstack([points[:, :2], np.log(points[:, 2:3]), np.log(1 - points[:, 3:])])


def _points_at(walkers: Floats) -> Floats:
    return np.hstack([walkers[:, :2], np.exp(walkers[:, 2:3]), 1 - np.exp(walkers[:, 3:])])


def _log_posterior(walkers: Floats, trials: Choices) -> Floats:
    points, size = _points_at(walkers), walkers.shape[1]
    allowed = ((points > LOWEST[:size]) & (points < HIGHEST[:size])).all(axis=1)
    density = np.full(len(points), -np.inf)
    # Each coordinate is the logarithm of something uniform, so their sum is the log prior.
    density[allowed] = _log_likelihood(points[allowed], trials) + walkers[allowed].sum(axis=1)
    return density


def _plausible_points(trials: Choices, size: int, count: int, rng: np.random.Generator) -> Floats:
    """The best of many random points. Most of the prior is a plateau where all is a lapse."""
    points = rng.uniform(LOWEST[:size], HIGHEST[:size], (1000, size))
    # With equal values each side drifts at 5 nu, and so finishes after about 1 / (5 nu).
    typical_log_nu = -np.log(5 * np.median(trials.rt_ms))
    points[:, 0] = (typical_log_nu + rng.uniform(-1, 0.5, len(points))).clip(
        LOWEST[0] + rng.random(len(points)) / 10, HIGHEST[0] - rng.random(len(points)) / 10
    )
    return points[np.argsort(-_log_likelihood(points, trials))[:count]]
