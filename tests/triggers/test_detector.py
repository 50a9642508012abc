import numpy as np
import pytest

from tests.scenario import SCREEN
from tests.triggers import scoring


@pytest.mark.parametrize("coder", scoring.CODERS)
def test_it_finds_labelled_saccades_early_and_by_default_nothing_else(shared, coder):
    """The targets, which are for the held-out half alone, are in the benchmark."""
    tuned, held_out = scoring.labelled_halves(shared)
    assert scoring.score_labelled(tuned, coder).meets_targets
    eager, default = (scoring.score_labelled(held_out, coder, deg) for deg in (0.0, 1.0))
    assert eager.found == default.found == 1 and eager.delay_ms <= 6 and default.false == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", scoring.EYELINK_FILES)
def test_it_agrees_with_the_eyelinks_own_events(shared, name):
    score = scoring.score_eyelink(shared / "recordings" / name)
    assert score.found >= 0.95 and score.false_per_10_s <= 1
    assert score.delay_ms <= 10
    assert score.blink_landings <= 0.01 * score.blinks
    if score.blinks > 100:
        assert score.blink_onsets <= 0.1 * score.blinks


@pytest.mark.parametrize("rate_hz", [60, 250, 500, 1000, 2000, 10_000])
def test_one_saccade_is_found_at_any_rate_and_a_spike_is_not(rate_hz):
    period_ms = 1000 / rate_hz
    time_ms = np.arange(rate_hz) * period_ms
    x_px = np.interp(time_ms, [500, 550], [SCREEN.point_px(x, 0)[0] for x in (0, 12)])
    x_px[rate_hz // 10] += 40 * (rate_hz >= 500)  # Slower trackers cannot wait a sample to tell.
    samples = scoring.as_samples(time_ms, period_ms, x_px, SCREEN.height_px / 2)
    (onset_ms, end_ms, size_deg), after = scoring.detect(samples, SCREEN).T
    assert 500 < onset_ms <= 503 + period_ms and np.isnan(after).all()
    assert (end_ms, size_deg) == (pytest.approx(550, abs=2 + period_ms), pytest.approx(12))
