import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, logsumexp
from scipy.stats import invgauss

from gazeserver.analysis.glam import fit
from gazeserver.analysis.glam.model import Choices, Parameters, log_likelihoods, simulate

TRUE = Parameters(nu=8e-5, gamma=0.7, tau=1.5, sigma=0.008)


def played(parameters, count, seed=0):
    rng = np.random.default_rng(seed)
    design = Choices(
        dots_left=50.0 + rng.integers(-9, 10, count),
        dots_right=np.full(count, 50.0),
        gaze_left=rng.uniform(0.2, 0.8, count),
        chose_left=np.zeros(count),
        rt_ms=np.linspace(500, 9000, count),
    )
    return simulate(parameters, design, 1, rng)


def reference(parameters, trials):
    nu, gamma, tau, sigma = parameters
    gaze = np.array([trials.gaze_left, 1 - trials.gaze_left])
    values = np.array([trials.dots_left, trials.dots_right]) / 10 * (gaze + (1 - gaze) * gamma)
    drifts = 10 * nu * expit(tau * (values - values[::-1]))
    winner, loser = np.where(trials.chose_left, drifts, drifts[::-1])
    arrives = invgauss.pdf(trials.rt_ms, sigma**2 / winner, scale=sigma**-2)
    running = invgauss.sf(trials.rt_ms, sigma**2 / loser, scale=sigma**-2)
    return np.log(0.95 * arrives * running + 0.05 / (2 * np.ptp(trials.rt_ms)) + 1e-6)


@given(st.floats(1e-5, 1e-3), st.floats(-1, 1), st.floats(0, 2), st.floats(5, 500))
def test_the_kernel_matches_scipys_inverse_gaussian(nu, gamma, tau, ratio):
    parameters, trials = Parameters(nu, gamma, tau, nu * ratio), played(TRUE, 40)
    found = log_likelihoods(np.array([parameters]), *trials)[0]
    assert found == approx(reference(parameters, trials), abs=1e-5)


@pytest.mark.parametrize("gamma", [0.3, 0.7, 1.0])
def test_maximum_likelihood_recovers_known_parameters(gamma):
    true = TRUE._replace(gamma=gamma)
    fits = [fit.maximise(played(true, 600, seed), gaze_bias=True) for seed in range(6)]
    assert all(best.converged for best in fits)
    assert np.mean([best.parameters for best in fits], axis=0) == approx(list(true), rel=0.1)


def test_sampling_recovers_known_parameters_and_prefers_the_true_model():
    trials, rng = played(TRUE, 120), np.random.default_rng(1)
    biased, plain = (fit.sample(trials, gaze_bias=bias, rng=rng) for bias in (True, False))
    assert biased.converged and plain.converged
    posterior_sd = np.subtract(biased.high, biased.low) / 3.92
    assert np.all(np.abs(np.subtract(biased.parameters, TRUE)) < 3 * posterior_sd)
    assert biased.high.gamma < 0.9
    assert biased.waic > plain.waic + 5


def test_the_posterior_matches_integration_under_the_uniform_priors():
    trials = played(TRUE._replace(gamma=0.9, tau=0.6), 30)
    rng = np.random.default_rng(2)
    nu, ratio, tau, gamma = rng.uniform([4e-5, 30, 0, -1], [1.3e-4, 300, 5, 1], (150_000, 4)).T
    draws = np.column_stack([nu, gamma, tau, nu * ratio])
    log_weights = log_likelihoods(draws, *trials).sum(axis=1)
    weights = np.exp(log_weights - logsumexp(log_weights))
    posterior = fit.sample(trials, gaze_bias=True, rng=rng)
    assert weights @ (draws < posterior.low) == approx(0.025, abs=0.02)
    assert weights @ (draws > posterior.high) == approx(0.025, abs=0.02)


def test_chains_cut_short_are_reported_as_unconverged(monkeypatch):
    monkeypatch.setattr(fit, "STEPS_PER_ROUND", 60)
    monkeypatch.setattr(fit, "MOST_ROUNDS", 1)
    posterior = fit.sample(played(TRUE, 60), gaze_bias=True, rng=np.random.default_rng(0))
    assert posterior.rhat > 1.05
    assert not posterior.converged


def test_a_participant_who_never_looked_is_named(few, cli, tmp_path):
    table = few("exp2_data_free", 2).copy()
    table.loc[table.participant == 1, ["LeftTime", "RightTime"]] = 0
    table.to_csv(tmp_path / "two.csv")
    _, result, _ = cli("analyze", tmp_path, "--out", tmp_path, "--only", "glam", "--glam", "ml")
    assert result["glam"]["free"]["participants"] == 1
    assert "time on a patch" in result["skipped"]["glam_free_1"]


def test_the_bayesian_comparison_of_one_real_participant(few, cli, tmp_path):
    table = few("exp2_data_free")
    table[table.participant == 9].to_csv(tmp_path / "nine.csv")
    _, result, _ = cli("analyze", tmp_path, "--out", tmp_path, "--only", "glam", "--jobs", 1)
    free = result["glam"]["free"]
    assert (result["glam"]["method"], free["unconverged"]) == ("bayes", [])
    # With flat priors and this much data, WAIC comes close to AIC, whose scale is -2 times its own.
    assert free["waic"] - free["waic_no_bias"] == approx(free["aic_advantage"] / 2, abs=1.5)
    assert free["gamma"] < 0.5
