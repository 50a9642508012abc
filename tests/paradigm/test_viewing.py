from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver import Cross, Entry, Group, Rectangle, Settings
from protocol.clock import MS
from protocol.codec import encode
from protocol.display import Flip, Show
from protocol.records import Change, Marker, PhaseEnded
from tests.scenario import BLINK, SCREEN, ByHand, looking, play, press, samples_at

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


@pytest.mark.parametrize("rate_hz", [60, 120, 300, 1000])
def test_single_absent_rows_are_time_without_gaze_at_any_rate(rate_hz):
    gaze = samples_at([SCREEN.point_px(*LEFT)] * 3 * rate_hz, 1000 / rate_hz, start_ms=0.5)
    ledger = reveal(np.delete(gaze, slice(9, None, 10))).result
    assert (ledger[left].looked_ms, ledger.no_gaze_ms) == pytest.approx((1800, 200), abs=0.01)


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


def test_a_stimulus_that_never_left_the_screen_sends_no_second_marker():
    async def phases(rig):
        rig.backdrop = [replace(left, marker=1)]
        await rig.show(None, 100)
        await rig.show(Group([replace(right, marker=2)]), 100)

    assert [marker.code for marker in play(phases).all(Marker)] == [1, 2]


def test_a_group_sends_its_markers_though_one_part_was_on_screen_already():
    cross, target = Cross(marker=1), replace(right, marker=2)

    async def phases(rig):
        await rig.fixate(cross)
        await rig.play([(Group([cross, target], marker=3), 100), (cross, 100), (target, 100)])

    markers = play(phases, looking((CENTRE, 1000))).all(Marker)
    assert [marker.code for marker in markers] == [1, 3, 2, 2]


def test_a_stimulus_is_shown_in_every_group_that_holds_it_and_alone():
    schedule = [(Group([left, right]), 100), (right, 100), (left, 100), (Group([left]), 100)]
    ledger = play(lambda rig: rig.play(schedule), looking((LEFT, 1000))).result
    assert (ledger[left].shown_ms, ledger[left].seen_ms) == pytest.approx((300, 300))
    assert (ledger.onset_ms(left), ledger[right].shown_ms) == (0, pytest.approx(200))


def test_a_trigger_is_armed_by_the_first_group_that_shows_its_stimulus():
    schedule, entry = [(Group([left]), 200), (left, 200)], Entry(right, after=left)
    phase = lambda rig: rig.present(schedule=schedule, triggers=entry)  # noqa: E731
    assert play(phase, looking((RIGHT, 150), (CENTRE, 900))).result.fired(entry)


def test_the_aoi_of_a_part_moves_with_its_group():
    group = Group([left], velocity_deg_per_s=(10, 0))
    ledger = play(lambda rig: rig.play([(group, 1000)], watch=left), looking((LEFT, 2000))).result
    assert ledger[left].looked_ms == ledger[group].looked_ms == pytest.approx(300, abs=1)


@pytest.mark.parametrize(
    "phase",
    [
        lambda rig: rig.show([left, right], 100),
        lambda rig: rig.play([(left, 100), (right, 100)]),
        lambda rig: rig.present(triggers=Entry(right, hide=iter([left])), duration_ms=100),
    ],
)
def test_the_backdrop_never_flickers(phase):
    async def phases(rig):
        rig.backdrop = iter([left])
        await phase(rig)
        await rig.show(None, 100)

    journal = play(phases, looking((CENTRE, 1000)))
    assert all(0 in flip.visible for flip in journal.all(Flip))


def test_the_key_that_ends_a_reveal_is_in_its_ledger():
    gaze, keys = looking((LEFT, 900)), press("space", 500)
    ledger = play(lambda rig: rig.reveal_on_gaze(left, until_key="space"), gaze, keys).result
    assert (ledger.key, ledger.key_ms) == ("space", pytest.approx(500 - 1000 / 60))


@pytest.mark.parametrize("lag_ms", [-8, 0, 3, 15])
def test_the_ledger_is_the_same_when_samples_and_flips_come_out_of_step(lag_ms):
    rig = ByHand(lambda rig: rig.play([(left, 300), (right, 300)]))
    flips = {100: ((0,), 0), 400: ((1,), 1), 700: ((), -1)}
    gaze = looking((LEFT, 450), (RIGHT, 500))
    for at_ms in range(len(gaze)):
        if flip := flips.get(at_ms + lag_ms):
            rig.flip((at_ms + lag_ms) // 10, *flip, closed=flip[1] < 0)
        rig.engine.on_samples(gaze[at_ms : at_ms + 1])
    times_ms = [(each.looked_ms, each.shown_ms, each.seen_ms) for each in rig.result.dwell]
    assert (times_ms, rig.result.no_gaze_ms) == ([(350, 300, 300), (250, 300, 250)], 0)


def test_a_missed_refresh_on_a_boundary_is_stored_with_the_true_durations():
    rig = ByHand(lambda rig: rig.play([(left, 100), (right, 100)]))
    rig.flip(0, (0,), step=0)
    rig.flip(11, (1,), step=1, missed=1)
    rig.flip(20, closed=True)
    rig.wait_until(1000)
    (ended,) = rig.all(PhaseEnded)
    assert [step.actual_ms for step in ended.steps] == [110, 90]
    assert (ended.missed_frames, ended.flagged_steps) == (1, [0, 1])


@pytest.mark.parametrize(("frame", "late"), [(2, False), (3, True)])
def test_late_means_after_the_first_refresh_beyond_the_margin(frame, late):
    rig = ByHand(lambda rig: rig.reveal_on_gaze(left, 1000))
    rig.flip(0)
    gaze = samples_at([SCREEN.point_px(*LEFT)], start_ms=9.5)  # Within the margin of frame 1.
    rig.engine.on_samples(gaze)
    rig.flip(frame, (0,), seq=1)
    assert [change.late for change in rig.all(Change)] == [late]


def test_where_keys_reveal_a_switch_is_by_key_wherever_gaze_goes():
    gaze = looking(*[(LEFT, 300), (RIGHT, 300)] * 4)
    keys = press("right", 505) + press("right", 700) + press("left", 1505)
    phase = lambda rig: rig.reveal_on_key({"left": left, "right": right}, 2000)  # noqa: E731
    ledger = play(phase, gaze, keys).result
    assert (ledger.switches, len(ledger.visits)) == (1, 7)
