import numpy as np
import pytest

from tests.scenario import SCREEN
from tests.triggers import scoring


@pytest.mark.parametrize("coder", scoring.CODERS)
def test_by_default_it_finds_labelled_saccades_early_and_nothing_else(shared, coder):
    for half in scoring.labelled_halves(shared):
        assert scoring.score_labelled(half, coder).meets_targets


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_without_pupil_sizes_most_blinks_still_fire_nothing(shared):
    score = scoring.score_eyelink(shared / "recordings/edf/uzh-no-end.edf", pupils=False)
    assert score.found >= 0.95 and score.false_per_10_s <= 1
    assert score.blink_onsets <= 0.2 * score.blinks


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


@pytest.mark.parametrize("rate_hz", [60, 250, 1000, 2000])
@pytest.mark.parametrize("is_blink", [False, True])
def test_without_pupil_sizes_a_downward_sweep_counts_once_it_slows(rate_hz, is_blink):
    time_ms = np.arange(rate_hz) * 1000 / rate_hz
    share = np.clip((time_ms - 500) / 40, 0, 1)
    way = np.where(share < 1, share**2, np.nan) if is_blink else (1 - np.cos(np.pi * share)) / 2
    x_px, y_px = SCREEN.point_px(0, 0)
    y_px += way * (SCREEN.point_px(0, -8)[1] - y_px)
    samples = scoring.as_samples(time_ms, 1000 / rate_hz, x_px + 0 * way, y_px)
    onset_ms = scoring.detect(samples, SCREEN)[0, 0]
    assert np.isnan(onset_ms) if is_blink else 520 < onset_ms <= 540 + 1000 / rate_hz
