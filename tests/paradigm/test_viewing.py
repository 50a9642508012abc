from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver import Rectangle, Settings
from gazeserver.engine.core import Engine
from gazeserver.engine.plan import PhasePlan, TimedStep
from gazeserver.kernels.rule import Rule
from protocol.clock import MS
from protocol.codec import encode
from protocol.display import Flip, Ready, Show
from protocol.geometry import Aoi, Rect
from protocol.marks import Layer
from protocol.records import Change, Finished, Marker, PhaseEnded, Started, Tick
from tests.scenario import BLINK, SCREEN, looking, play, press, samples_at

LEFT, RIGHT, CENTRE = (-10, 0), (10, 0), (0, 0)
left, right = Rectangle(LEFT, 6, 6, name="left"), Rectangle(RIGHT, 6, 6, name="right")


def reveal(gaze, duration_ms=2000, **options):
    return play(lambda rig: rig.reveal_on_gaze([left, right], duration_ms), gaze, **options)


def test_looked_shown_and_seen_follow_the_samples_and_the_flips():
    # Gaze enters at 505 ms and leaves at 1005; the refreshes after those are at 516.7 and 1016.7.
    ledger = reveal(looking((CENTRE, 505), (LEFT, 500), (CENTRE, 2000))).result
    assert (ledger[left].looked_ms, ledger[left].seen_ms, ledger[left].visits) == (500, 488, 1)
    assert ledger[left].shown_ms == pytest.approx(500)
    assert ledger[left].first_entry_ms == pytest.approx(505 - 1000 / 60)
    assert (ledger["right"].looked_ms, ledger["right"].shown_ms) == (0, 0)
    assert (ledger.duration_ms, ledger.no_gaze_ms) == (pytest.approx(2000), 0)


def test_a_short_blink_is_shown_but_neither_looked_nor_seen():
    ledger = reveal(looking((LEFT, 500), (BLINK, 150), (LEFT, 2000))).result
    assert ledger[left].shown_ms == pytest.approx(2000)
    assert ledger[left].looked_ms == ledger[left].seen_ms == 1850
    assert (ledger[left].visits, ledger.no_gaze_ms) == (1, 150)


@pytest.mark.parametrize("how", ["missing samples", "a pause", "silence"])
def test_a_patch_goes_when_the_blink_grace_ends(how):
    gaze = looking((LEFT, 500), (BLINK, 600), (LEFT, 2000))
    gaze = {"a pause": np.delete(gaze, slice(500, 1100)), "silence": gaze[:500]}.get(how, gaze)
    gone = reveal(gaze).all(Change)[0]
    assert (gone.visible, gone.cause, gone.sample_ns, gone.late) == (False, "loss", 650 * MS, False)


def test_the_blink_grace_is_a_setting():
    gaze = looking((LEFT, 500), (BLINK, 100), (LEFT, 2000))
    assert reveal(gaze, settings=Settings(blink_grace_ms=40)).all(Change)[0].sample_ns == 540 * MS


def test_a_change_undone_before_the_latch_is_superseded():
    journal = reveal(looking((CENTRE, 502), (LEFT, 5), (CENTRE, 2000)))
    assert [change.flip_ns for change in journal.all(Change)] == [None, None]
    assert (journal.result[left].looked_ms, journal.result[left].shown_ms) == (5, 0)


stays = st.tuples(st.sampled_from([LEFT, RIGHT, CENTRE, BLINK]), st.integers(1, 250))


@given(st.lists(stays, min_size=1, max_size=15), st.integers(1, 300))
def test_batching_changes_nothing_and_both_patches_are_never_up(path, batch):
    gaze = looking(*path)
    whole, parts = reveal(gaze, 1200), reveal(gaze, 1200, batch=batch)
    decided = Show | Change | PhaseEnded
    assert list(map(encode, whole.all(decided))) == list(map(encode, parts.all(decided)))
    assert all(len(flip.visible) < 2 for flip in whole.all(Flip))
    assert not any(change.late for change in whole.all(Change))


@pytest.mark.parametrize(("hz", "frames"), [(60, [45, 135]), (120, [90, 270]), (144, [108, 324])])
def test_a_schedule_is_exact_to_the_frame_with_no_gap(hz, frames):
    ledger = play(lambda rig: rig.play([(left, 750), (right, 2250)]), refresh_hz=hz).result
    assert [step.actual_frames for step in ledger.steps] == frames
    first, second = ledger.exposures
    assert (first.start_ms, first.end_ms) == (0, second.start_ms)
    assert (ledger[left].looked_ms, ledger[left].seen_ms, ledger.no_gaze_ms) == (None, None, None)


def test_a_duration_between_frames_keeps_what_was_planned_and_what_happened():
    (step,) = play(lambda rig: rig.show(left, 700), refresh_hz=144).result.steps
    assert (step.planned_ms, step.planned_frames, step.flagged) == (700, 101, False)
    assert step.actual_ms == pytest.approx(701.389, abs=0.001)


def test_gated_steps_need_both_their_turn_and_gaze():
    gaze = looking((RIGHT, 1500), (CENTRE, 1000))
    ledger = play(lambda rig: rig.play([(left, 1000), (right, 1000)], True), gaze).result
    assert (ledger[left].shown_ms, ledger[right].shown_ms) == (0, pytest.approx(500))


def test_a_key_shows_its_patch_until_the_other_key():
    keys = press("right", 505) + press("x", 700) + press("left", 1505)
    phase = lambda rig: rig.reveal_on_key({"left": left, "right": right}, 4000)  # noqa: E731
    ledger = play(phase, events=keys).result
    assert (ledger[right].shown_ms, ledger[left].shown_ms) == pytest.approx((1000, 2500))
    assert ledger.switches == 1


def test_markers_are_dated_to_their_flips():
    async def phases(rig):
        rig.mark("go", 3)
        await rig.play([(left, 100), (replace(right, marker=7), 100)])

    markers = [(m.text, m.code, round(m.time_ns / MS)) for m in play(phases).all(Marker)]
    assert markers == [("go", 3, 17), ("right", 7, 117)]


def by_hand(plan):
    """An engine in a phase whose flips, at 100 Hz, the test reports itself."""
    emitted = []

    async def program(engine):
        phase = engine.open(plan)
        while phase.end_ns is None:
            await engine.wait()
        await engine.close()
        return Finished("", {})

    rig = Started(0, Ready(1920, 1080, 100, True, 100), SCREEN, True)
    engine = Engine(program, rig, emitted.append)

    def flip(frame, visible, step=-1, seq=0, closed=False, missed=0):
        engine.on_message(Flip(1, frame, frame * 10 * MS, seq, visible, step, closed, MS, missed))

    return engine, flip, emitted


def test_a_missed_refresh_on_a_boundary_is_stored_with_the_true_durations():
    steps = TimedStep(100, (0,)), TimedStep(100, (1,))
    engine, flip, emitted = by_hand(PhasePlan(name="", layers=(Layer(()),) * 2, steps=steps))
    flip(0, (0,), step=0)
    flip(11, (1,), step=1, missed=1)
    flip(20, (), closed=True)
    engine.on_message(Tick(1000 * MS))
    ended = emitted[-2]
    assert [(s.actual_ms, s.flagged) for s in ended.steps] == [(110, True), (90, True)]
    assert ended.missed_frames == 1


@pytest.mark.parametrize(("frame", "late"), [(2, False), (3, True)])
def test_late_means_after_the_first_refresh_beyond_the_margin(frame, late):
    rule = Rule(Aoi("a", Rect(0, 0, 9, 9)), shows=(0,))
    engine, flip, emitted = by_hand(PhasePlan(name="", layers=(Layer(()),), rules=(rule,)))
    flip(0, ())
    engine.on_samples(samples_at([(1, 1)], start_ms=9.5))  # Within the margin of frame 1.
    flip(frame, (0,), seq=1)
    assert emitted[-1].late is late
