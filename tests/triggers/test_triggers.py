import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gazeserver import Circle, Crossing, Entry, Exit, Rectangle, SaccadeEnd, SaccadeStart
from protocol.clock import MS
from protocol.display import Flip, Scene
from protocol.records import Change, Marker, PhaseEnded, Sent
from tests.scenario import SCREEN, play, press
from tests.triggers.eye import FRAME_MS, Gaze

old, new = Circle((8, 0), 1, name="old"), Circle((8, 3), 1, name="new")


def present(gaze, trigger, events=(), **terms):
    """Returns what the trigger did, the ledger and the journal."""
    terms = terms if "schedule" in terms else {"duration_ms": 1000, **terms}
    journal = play(lambda rig: rig.present(triggers=trigger, **terms), gaze.samples(), events)
    first = trigger[0] if isinstance(trigger, list) else trigger
    return journal.result.fired(first), journal.result, journal


def screens(journal):
    """The names of what was drawn, each time that it changed."""
    (scene,), seen = journal.all(Scene), []
    for flip in journal.all(Flip):
        names = {scene.layers[i].name for i in flip.visible}
        seen += [names] if seen[-1:] != [names] else []
    return seen


def test_a_boundary_swaps_on_one_frame_and_stores_its_times():
    gaze = Gaze().until(300).move(8).rest(200).move(0).rest(200).move(8)
    fired, _, journal = present(gaze, Crossing(1.1, hide=old, show=new, marker=7))
    assert screens(journal) == [{"old"}, {"new"}, set()]
    assert fired.sample_ms + FRAME_MS == approx(305)
    assert fired.flip_ms + FRAME_MS == approx(19 * FRAME_MS)
    assert fired.saccade_start_ms + FRAME_MS == approx(300, abs=4)
    assert fired.saccade_end_ms + FRAME_MS == approx(340, abs=2)
    assert (*fired.from_deg, *fired.to_deg) == approx((0, 0, 8, 0), abs=0.01)
    assert (fired.in_flight, fired.blink, fired.fell_back) == (True, False, False)
    assert [each.seq for each in journal.all(Change) + journal.all(Sent)] == [fired.seq] * 3
    assert journal.all(Marker) == [Marker("crossing", journal.all(Change)[0].flip_ns, 7)]
    (ended,) = journal.all(PhaseEnded)
    assert ended.saccade_at(305 * MS).end_ms == fired.saccade_end_ms
    assert ended.saccade_at(400 * MS) is ended.saccade_at(100 * MS) is None


@pytest.mark.parametrize(
    "gaze", [Gaze().until(300).move(8), Gaze(7.5).move(8.5, ms=900)], ids=["late", "drift"]
)
def test_a_change_shown_to_a_resting_eye_is_not_in_flight(gaze):
    fired, _, _ = present(gaze, Crossing(7.7, hide=old, show=new))
    assert fired.flip_ms and fired.in_flight is False


@pytest.mark.parametrize("heading", ["left", "right", "up", "down"])
def test_a_boundary_is_crossed_only_in_its_direction(heading):
    ways = {"left": (-4, 0), "right": (4, 0), "up": (0, 4), "down": (0, -4)}
    for way, (x, y) in ways.items():
        fired, _, _ = present(Gaze(-x, -y).until(300).move(x, y), Crossing(0.5, heading))
        assert bool(fired) == (way == heading)


def test_gaze_that_starts_beyond_the_boundary_has_not_crossed_it():
    assert present(Gaze(5).until(300).move(9), Crossing(2))[0] is None


def test_a_saccade_that_overshoots_the_boundary_is_flagged():
    fired, _, _ = present(Gaze().until(300).move(4.2, ms=25).move(3.7, ms=6), Crossing(4))
    assert fired.fell_back


@pytest.mark.parametrize(
    "gaze, boundary",
    [
        (Gaze().until(300).lose(100).move(8, ms=1), Crossing(4, show=new)),
        (Gaze().until(300).move(5, ms=20).lose(100), Crossing(4, show=new)),
        (Gaze().until(300).blink(), Crossing(-3, "down", show=new)),
    ],
    ids=["while shut", "just before", "by the lid"],
)
def test_a_crossing_made_in_a_blink_swaps_but_is_flagged(gaze, boundary):
    fired, _, _ = present(gaze, boundary)
    assert fired.flip_ms and (fired.blink, fired.in_flight) == (True, None)


def test_a_blink_after_the_landing_is_not_flagged():
    assert not present(Gaze().until(300).move(8).rest(25).blink(), Crossing(7))[0].blink


@pytest.mark.parametrize(
    "trigger", [SaccadeStart(min_deg=0), SaccadeEnd(), Exit(Circle((0, 0), 2))]
)
def test_a_blink_fires_nothing_but_the_saccade_after_it_does(trigger):
    fired, _, _ = present(Gaze().until(200).blink().until(600).move(0, -8), trigger)
    assert 600 < fired.sample_ms + FRAME_MS < 670 and not fired.blink


@pytest.mark.parametrize("left_eye_to_ms, saccades", [(300, 0), (1500, 1)])
def test_losing_one_of_two_eyes_is_no_saccade(left_eye_to_ms, saccades):
    samples = Gaze().until(300).move(2, ms=1).samples()
    samples["left"][:left_eye_to_ms] = samples["right"][:left_eye_to_ms]
    assert len(play(lambda rig: rig.show(old, 1000), samples).result.saccades) == saccades


def test_saccades_are_picked_by_size_direction_and_place():
    gaze = Gaze().until(100).move(1.5, ms=10).until(300).move(-6).until(500).move(8)
    gaze.until(700).move(0)
    expected_ms = {
        SaccadeStart(name="any"): 100,
        SaccadeStart(name="large", min_deg=3): 300,
        SaccadeStart(name="large, right", min_deg=3, direction="right"): 500,
        SaccadeStart(old, name="from"): 700,
        SaccadeEnd(old, name="onto"): 500,
        SaccadeEnd(name="left", direction="left"): 300,
    }
    _, ledger, _ = present(gaze, list(expected_ms))
    for trigger, start_ms in expected_ms.items():
        assert ledger.fired(trigger).saccade_start_ms + FRAME_MS == approx(start_ms, abs=4)


def test_a_trigger_waits_for_its_step_and_leaves_the_schedule_exact():
    # The second saccade is already under way when the step begins.
    gaze = Gaze().until(100).move(4).until(505).move(-4).until(700).move(8)
    step = SaccadeStart(after=old, hide=old, show=new)
    fired, ledger, journal = present(gaze, step, schedule=[(None, 500), ([old, new], 500)])
    assert screens(journal) == [set(), {"old"}, {"new"}, set()]
    assert fired.in_flight and ledger.onset_ms(new) == fired.flip_ms == approx(700)
    assert [each.actual_frames for each in ledger.steps] == [30, 30]


def test_one_trigger_can_undo_another():
    blanking = [SaccadeStart(hide=old, show=new), SaccadeEnd(show=old, hide=new)]
    _, _, journal = present(Gaze().until(300).move(8), blanking)
    assert screens(journal) == [{"old"}, {"new"}, {"old"}, set()]


def test_a_trigger_ends_a_schedule_on_the_next_frame():
    onset = SaccadeStart(ends=True, show=new)
    fired, ledger, journal = present(Gaze().until(300).move(8), onset, schedule=[(old, 1000)])
    assert ledger.duration_ms == fired.flip_ms == approx(300)
    assert screens(journal) == [{"old"}, {"new"}]
    assert fired.in_flight and fired.saccade_end_ms is None and ledger.steps[0].flagged


def test_an_end_has_a_decision_time_too():
    fired, ledger, journal = present(Gaze().until(300).move(8), Entry(old, 100, ends=True))
    assert fired.sample_ms + FRAME_MS == approx(434, abs=1)
    assert fired.flip_ms == ledger.duration_ms and fired.in_flight is False
    assert [each.seq for each in journal.all(Sent)] == [fired.seq]


def test_a_key_ends_the_phase_and_is_timed():
    _, ledger, _ = present(Gaze(), Crossing(3), press("j", 400), until_key=["f", "j"])
    assert (ledger.key, ledger.key_ms) == ("j", approx(400 - FRAME_MS))


def test_a_moving_aoi_holds_a_pursuing_eye_and_leaves_a_still_one_behind():
    target = Circle((0, 0), 1, velocity_deg_per_s=(5, 0))
    fired, ledger, _ = present(Gaze().move(5, ms=1000), Exit(target), stimuli=target)
    assert fired is None and ledger[target].seen_ms == approx(1000, abs=1)
    fired, ledger, _ = present(Gaze(), Exit(target), stimuli=target)
    assert (ledger[target].seen_ms, fired.sample_ms) == approx((200, 250), abs=1)


@pytest.mark.parametrize(
    "terms, message",
    [
        ({"triggers": [Crossing(1), Crossing(2)]}, "its own name"),
        ({"triggers": Crossing(50)}, "off the screen"),
        ({"triggers": Entry(Circle((60, 0), 1))}, "off the screen"),
        ({"triggers": Crossing(1, show=old, hide=[old])}, "shows and hides"),
        ({"triggers": SaccadeStart(after=old)}, "never draws 'old'"),
        ({"triggers": [old]}, "Expected a trigger"),
        ({"schedule": [(old, 100)]}, "Leave out duration_ms"),
        ({"task": "antisaccade"}, "look_away"),
    ],
)
def test_mistakes_are_named(terms, message):
    with pytest.raises((ValueError, TypeError), match=message):
        play(lambda rig: rig.present(duration_ms=100, **terms), Gaze().samples())


_DEGREES = st.integers(-24, 24).map(lambda quarters: quarters / 4)
_ACTS = st.lists(
    st.tuples(st.just("move"), _DEGREES, _DEGREES.map(lambda y: y / 2), st.integers(1, 60))
    | st.tuples(st.sampled_from(["rest", "lose", "blink"]), st.integers(1, 200)),
    min_size=4,
    max_size=14,
)


def acted(acts):
    gaze = Gaze().rest(40)
    for name, *arguments in acts:
        getattr(gaze, name)(*arguments)
    return gaze.samples()


@settings(max_examples=30)
@given(_ACTS, st.integers(1, 97))
def test_nothing_depends_on_how_samples_are_batched(acts, batch):
    near = Circle((0, 0), 3, velocity_deg_per_s=(1, 0))
    triggers = [
        Crossing(2, hide=old, show=new),
        SaccadeStart(after=new, show=old),
        SaccadeEnd(direction="left", hide=new),
        Exit(near),
        Entry(Rectangle((-4, 0), 3, 9), 150, ends=True),
    ]

    def outputs(batch):
        journal = play(
            lambda rig: rig.present(triggers=triggers, duration_ms=900), acted(acts), batch=batch
        )
        return journal.entries

    assert outputs(batch) == outputs(10**6)


@given(_ACTS, st.sampled_from([0, 30]), st.sampled_from([0.3, 1, 3]))
def test_disjoint_aois_are_never_revealed_at_once(acts, dwell_ms, hysteresis_deg):
    cells = [Rectangle((x, y), 2.9, 2.9) for x in (-3, 0, 3) for y in (-1.5, 1.5)]
    journal = play(
        lambda rig: rig.reveal_on_gaze(cells, 1200, (), dwell_ms, hysteresis_deg), acted(acts)
    )
    assert max(len(flip.visible) for flip in journal.all(Flip)) <= 1


def test_hysteresis_holds_a_shared_edge_until_gaze_is_clear_of_it():
    left, right = Rectangle((-2, 0), 4, 4, name="left"), Rectangle((2, 0), 4, 4, name="right")
    gaze = Gaze(-1).rest(100)
    for _ in range(5):
        gaze.move(0.3, ms=1).rest(40).move(-0.3, ms=1).rest(40)
    samples = gaze.until(700).move(1, ms=1).samples()
    ledger = play(lambda rig: rig.reveal_on_gaze([left, right], 1000, (), 0, 0.5), samples).result
    assert [(each.name, round(each.start_ms)) for each in ledger.exposures] == [
        ("left", 0),
        ("right", 700),
    ]


def test_a_passing_saccade_opens_no_cell():
    cells = [Rectangle((x, 0), 3.9, 4, name=str(x)) for x in (0, 4, 8)]
    samples = Gaze().until(300).move(8).samples()
    ledger = play(lambda rig: rig.reveal_on_gaze(cells, 1000, dwell_ms=60), samples).result
    assert [each.name for each in ledger.exposures] == ["0", "8"]


def test_a_trigger_that_only_measures_sends_its_marker_dated_to_its_sample():
    triggers = [SaccadeEnd(marker=9), SaccadeStart(), Crossing(-5, "left", marker=3)]
    fired, ledger, journal = present(Gaze().until(300).move(8), triggers)
    sample_ns = ledger.start_ns + round(fired.sample_ms * MS)
    assert journal.all(Marker) == [Marker("saccade_end", sample_ns, 9)]


@pytest.mark.parametrize("noise_deg", [0.2, 0.4])
def test_noise_that_hides_saccades_delays_no_entry_or_exit(noise_deg):
    samples = Gaze().until(300).move(8, ms=1).samples()
    noise_px = np.random.default_rng(1).normal(0, SCREEN.size_px(noise_deg), (2, len(samples)))
    samples["x_px"] += noise_px[0]
    samples["y_px"] += noise_px[1]
    both = Entry(Circle((8, 0), 3), dwell_ms=50), Exit(Circle((0, 0), 3))
    ledger = play(lambda rig: rig.present(triggers=both, duration_ms=1000), samples).result
    assert [ledger.fired(each).sample_ms + FRAME_MS for each in both] == approx([349, 349])


def test_a_saccade_that_runs_into_fast_pursuit_does_not_restart_a_dwell():
    gaze = Gaze(-12).until(300).move(-8, ms=10).move(8, ms=500)
    fired, _, _ = present(gaze, Entry(Rectangle((0, 0), 18, 4), dwell_ms=300))
    assert fired.sample_ms + FRAME_MS == approx(606, abs=1)
