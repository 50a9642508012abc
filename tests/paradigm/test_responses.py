import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver import DotPatch, Rectangle, Scale, Staircase
from gazeserver.paradigm.interruptions import Interruption
from protocol.clock import MS
from protocol.display import Key, Show
from tests.scenario import BLINK, SCREEN, ByHand, looking, play, press

LEFT, RIGHT, CENTRE, AWAY = (-10, 0), (10, 0), (0, 0), (0, 8)
FIRST_FLIP_MS = 1000 / 60
left, right = Rectangle(LEFT, 6, 6), Rectangle(RIGHT, 6, 6)
scale = Scale((0, -8), 24)


def on_scale(fraction):
    line = scale.line_px(SCREEN)
    return SCREEN.point_deg(line.left + fraction * line.width, line.center[1])


@pytest.mark.parametrize(
    ("middle", "summed", "held_at_ms"),
    [
        ((AWAY, 50), False, 649),
        ((AWAY, 50), True, 449),
        ((BLINK, 100), False, 499),
        ((BLINK, 200), False, 799),
    ],
)
def test_the_fixation_gate(middle, summed, held_at_ms):
    gaze = looking((AWAY, 100), (CENTRE, 200), middle, (CENTRE, 2000))
    fixation = play(lambda rig: rig.fixate(hold_ms=300, summed=summed), gaze).result
    assert fixation.rt_ms == pytest.approx(held_at_ms - FIRST_FLIP_MS)


def test_a_gate_that_never_opens_asks_for_a_calibration():
    with pytest.raises(Interruption) as raised:
        play(lambda rig: rig.fixate(timeout_ms=500), looking((AWAY, 2000)))
    assert raised.value.remedy == "calibrate"


EDGE_X_DEG = SCREEN.point_deg(left.area(SCREEN).right, 0)[0]
LINGERING = {
    "still": [(LEFT, 2000)],
    "jitter at the edge": [((EDGE_X_DEG + 0.1, 0), 150), ((EDGE_X_DEG - 0.1, 0), 600)] * 2,
    "a blink's sweep": [(LEFT, 300), (AWAY, 30), (BLINK, 200), (AWAY, 40), (LEFT, 1000)],
    "opening in a blink": [(AWAY, 30), (BLINK, 200), (AWAY, 40), (LEFT, 1000)],
}


@pytest.mark.parametrize("lingering", LINGERING)
def test_gaze_left_on_an_option_never_chooses_it(lingering):
    gaze = looking(*LINGERING[lingering], (RIGHT, 1000))
    assert play(lambda rig: rig.choose_by_gaze([left, right]), gaze).result.value is right


def test_looking_away_and_back_does_choose_and_is_timed_from_the_flip():
    gaze = looking((LEFT, 500), (CENTRE, 200), (LEFT, 1000))
    choice = play(lambda rig: rig.choose_by_gaze([left, right], hold_ms=400), gaze).result
    assert (choice.value, choice.rt_ms) == (left, pytest.approx(1099 - FIRST_FLIP_MS))


@pytest.mark.parametrize("kind", [iter, np.array, lambda both: dict(enumerate(both)).values()])
def test_stimuli_come_in_any_collection(kind):
    async def phases(rig):
        shown = await rig.show(kind([left, right]), 10)
        return len(shown.dwell), (await rig.choose_by_gaze(kind([left, right]))).value

    assert play(phases, looking((CENTRE, 500), (RIGHT, 1000))).result == (2, right)


def test_a_key_from_the_phase_before_or_between_two_gives_no_rating():
    async def phases(rig):
        await rig.choose_by_key({"right": 1})
        return await rig.rate_by_key(scale, lockout_ms=0)

    keys = press("right", 505, 1000) + press("down", 520, 1000) + press("down", 2000)
    rating = play(phases, events=keys).result
    assert (rating.value, rating.rt_ms) == (50, pytest.approx(2000 - 1600 / 3))


def test_a_release_that_is_reported_late_leaves_the_marker_at_the_end():
    rig = ByHand(lambda rig: rig.rate_by_key(scale, speed_per_s=1))
    rig.flip(0)
    rig.take(Key("right", True, 300 * MS))
    rig.wait_until(2000)
    rig.take(Key("right", False, 1980 * MS), Key("down", True, 2100 * MS))
    rig.flip(211, closed=True)
    rig.wait_until(3000)
    assert rig.result.value == 100


def test_keys_in_the_lock_out_are_ignored_and_time_runs_from_its_end():
    keys = press("f", 300) + press("j", 1000)
    choice = play(lambda rig: rig.choose_by_key({"F": 1, "J": 2}, 700), events=keys).result
    assert (choice.value, choice.rt_ms) == (2, pytest.approx(300 - FIRST_FLIP_MS))


def test_a_rating_by_gaze_is_where_the_marker_last_rested():
    stays = (on_scale(0.1), 2000), (CENTRE, 300), (on_scale(0.3), 400), (on_scale(0.8), 1000)
    journal = play(lambda rig: rig.rate_by_gaze(scale), looking(*stays))
    assert journal.result.value == 80
    width_px = scale.line_px(SCREEN).width
    marker_at = [show.offsets_px[0][1] / width_px for show in journal.all(Show)]
    assert marker_at == pytest.approx([0.3, 0.8])


@pytest.mark.parametrize(("held_ms", "rating"), [(250, 80), (2000, 100)])
def test_a_held_key_moves_the_marker_by_its_time_down(held_ms, rating):
    keys = press("down", 100) + press("right", 500, held_ms) + press("down", 3000)
    assert (
        play(lambda rig: rig.rate_by_key(scale, speed_per_s=1.2), events=keys).result.value
        == rating
    )


@given(st.integers(0, 200), st.integers(0, 1000))
def test_a_patch_has_its_count_of_dots_apart_and_inside(count, seed):
    patch = DotPatch.scatter(count, CENTRE, 5, np.random.default_rng(seed), dot_deg=0.35)
    (dots,), disc = patch.marks(SCREEN), patch.area(SCREEN)
    assert len(dots.centers) == count
    assert all(math.dist(a, b) > dots.diameter_px for a, b in combinations(dots.centers, 2))
    reach_px = disc.radius_x - dots.diameter_px / 2 + 0.1
    assert all(math.dist(at, (disc.x, disc.y)) <= reach_px for at in dots.centers)


def test_dots_that_cannot_fit_are_refused_unless_they_may_overlap():
    with pytest.raises(ValueError, match="do not fit"):
        DotPatch.scatter(2000, CENTRE, 5, np.random.default_rng(0))
    assert DotPatch.scatter(2000, CENTRE, 5, np.random.default_rng(0), overlap=True).count == 2000


@pytest.mark.parametrize(
    ("rules", "answers", "levels"),
    [
        ({}, "1101110", [5, 4, 5, 5, 4, 4, 5]),
        ({"minimum": 4}, "1111", [5, 4, 4, 4]),
        ({"quick_start": True, "steps": (2, 1)}, "11011", [3, 1, 2, 2, 1]),
    ],
)
def test_the_staircase(rules, answers, levels):
    staircase = Staircase(level=5, **rules)
    assert [staircase.update(answer == "1") or staircase.level for answer in answers] == levels
