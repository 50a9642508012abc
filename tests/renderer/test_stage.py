import math
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from protocol.clock import MS
from protocol.display import Close, Gaze, Scene, Show, Step
from protocol.marks import Layer
from renderer.stage import SILENCE_NS, Stage, frame_after, refresh_ns

RATES_HZ = st.sampled_from([59.94, 60.0, 120.0, 143.86, 240.0, 1000.0])
SUBSETS = st.sets(st.integers(0, 3)).map(lambda chosen: tuple(sorted(chosen)))


def flip(stage, frame, now_ns=None):
    view = stage.compose(frame, now_ns)
    return view, stage.flipped(view, frame, frame * MS, 0)


def staged(scene):
    stage = Stage(60)
    stage.receive(scene, 0)
    return stage


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.sets(st.integers(1, 100)))
def test_each_refresh_shows_its_own_step_whichever_are_missed(lengths, missed):
    steps = tuple(Step(frames, (i,)) for i, frames in enumerate(lengths))
    stage = staged(Scene(1, (Layer((), timed=True),) * len(steps), steps))
    planned = [step.layers for step in steps for _ in range(step.frames)] + [()] * 110
    for elapsed in sorted(set(range(110)) - missed):
        view, _ = flip(stage, 1000 + elapsed)
        assert view.visible == planned[elapsed]
        assert view.closed == (elapsed >= sum(lengths))


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5))
def test_skipping_to_the_next_frame_finds_every_boundary(lengths):
    stage = staged(Scene(1, schedule=tuple(map(Step, lengths))))
    frames, frame = [], 7
    while (frame := stage.next_frame(frame)) is not None:
        frames.append(flip(stage, frame)[1].frame)
        frame += 1
    assert [after - before for before, after in pairwise(frames)] == lengths


@given(st.lists(st.lists(SUBSETS, max_size=3), max_size=12))
def test_the_newest_show_wins_and_is_reported_once(shows_by_frame):
    stage, seq, newest = staged(Scene(1, (Layer((), ruled=True),) * 4)), 0, ()
    flip(stage, 0)
    for frame, shows in enumerate(shows_by_frame, 1):
        for newest in shows:
            seq += 1
            stage.receive(Show(1, seq, newest), frame)
        stage.receive(Show(0, 99, (0, 1, 2, 3)), frame)  # Of a scene that is over.
        view, report = flip(stage, frame)
        assert view.visible == newest
        assert (report.seq, report.visible) == (seq, newest) if shows else report is None


@given(SUBSETS, SUBSETS)
def test_a_ruled_and_timed_layer_needs_both(ruled, timed):
    layers = (Layer((), ruled=True, timed=True),) * 4
    stage = staged(Scene(1, layers, (Step(5, timed),), visible=ruled))
    assert set(stage.compose(0).visible) == set(ruled) & set(timed)


def test_a_scene_closed_at_once_is_still_shown_once():
    stage = staged(Scene(1, (Layer(()), Layer((), stays=True))))
    stage.receive(Close(1), 0)
    reports = [flip(stage, frame)[1] for frame in (0, 1)]
    assert [(each.visible, each.closed) for each in reports] == [((0, 1), False), ((1,), True)]


def test_lost_gaze_is_never_a_position():
    stage = staged(Scene(1, (Layer((), follows_gaze=True),)))
    stage.receive(Gaze(1, math.nan, math.nan), 1)
    assert stage.compose(0).visible == ()
    stage.receive(Gaze(2, 30, 40), 2)
    stage.receive(Gaze(3, math.nan, math.nan), 3)
    assert stage.compose(0).offsets_px == ((0, (30, 40)),)
    assert stage.compose(0).gaze_ns == 2


@given(st.booleans(), st.integers(0, 2 * SILENCE_NS))
def test_silence_blanks_only_guarded_rules(guarded, silent_ns):
    stage = staged(Scene(1, (Layer(()), Layer((), ruled=True)), visible=(1,), guarded=guarded))
    blanked = guarded and silent_ns > SILENCE_NS
    assert stage.compose(0, silent_ns).visible == ((0,) if blanked else (0, 1))


@given(RATES_HZ, st.integers(1, 10**9), st.integers(-2, 2))
def test_the_grid_gives_the_first_refresh_after_a_time(hz, frame, off_ns):
    time_ns = refresh_ns(frame, hz) + off_ns
    assert frame_after(time_ns, hz) == (frame if off_ns < 0 else frame + 1)
