import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm

from gazeserver.analysis.economic import EconomicModel
from gazeserver.analysis.economic_trials import final_belief, simulate_trials


@pytest.mark.parametrize(
    ("theta", "mean", "slope", "intercept"),
    [(0, 0.637, 0.43, 0.51), (0.5, 0.642, 0.22, 0.58), (1, 0.643, 0, 0.64)],
)
def test_the_allocation_follows_choice_and_confidence(theta, mean, slope, intercept):
    trials = simulate_trials(EconomicModel(theta), 50_000, np.random.default_rng(0))
    assert trials.chosen_share.mean() == approx(mean, abs=0.01)
    line = np.polyfit(trials.confidence1, trials.chosen_share, 1)
    assert line == approx([slope, intercept], abs=0.01)
    assert trials.correct1.mean() == approx(0.6476, abs=0.01)
    assert trials.correct2.mean() > trials.correct1.mean()


@given(st.floats(0, 1), st.floats(0, 20), st.floats(-25, 25), st.floats(0.1, 0.9))
def test_the_final_belief_matches_bayes_rule_on_a_grid(theta, lead, second_look, share):
    first, second = np.array([lead - 3, -3]), np.array([second_look, 4])
    variances = 100 / np.array([share, 1 - share])
    # Offset by half a step, so that no point lies on the line of equal counts.
    chosen, other = np.arange(-30, 30, 0.25)[:, None], np.arange(-29.875, 30, 0.25)
    prior = norm.pdf(chosen, 0, 5) * norm.pdf(other, 0, 5)
    true = prior * norm.pdf(first[0], chosen, 10) * norm.pdf(first[1], other, 10)
    by_choice = prior * norm.cdf((np.subtract(chosen, other)) / (10 * 2**0.5))
    belief = theta * by_choice / by_choice.sum() + (1 - theta) * true / true.sum()
    for look, side, variance in zip(second, (chosen, other), variances, strict=True):
        belief = belief * norm.pdf(look, side, variance**0.5)
    found = final_belief(EconomicModel(theta), first[:, None], second[:, None], variances[:, None])
    assert found[0] == approx(belief[chosen > other].sum() / belief.sum(), abs=0.003)
