"""Word AOIs, and windows and masks locked to gaze."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from gazeserver import Circle, Crossing, GazeMask, GazeWindow, Group, Rectangle, Text
from gazeserver.paradigm.draft import Draft
from protocol.display import Gaze as Newest
from protocol.geometry import Screen
from protocol.records import Change
from tests.renderer.harness import Renderer
from tests.scenario import SCREEN, play
from tests.triggers.eye import Gaze

page = Text("one two three\nfour five six\nseven eight nine", line_spacing=3)
hole = Circle((0, 0), 2)


def words_of(text):
    return play(lambda rig: rig.words(text)).result


def middle_deg(word):
    return SCREEN.point_deg(*word.box_px.center)


@pytest.mark.parametrize("text", ["The cat, it sat.", "שלום עולם טוב", "see שלום עולם now"])
def test_words_tile_their_line_in_reading_order(text):
    words = words_of(Text(text))
    assert [word.name for word in words] == [f"{i} {w}" for i, w in enumerate(text.split(), 1)]
    boxes = sorted((word.box_px for word in words), key=lambda box: box.left)
    assert all(left.right == right.left for left, right in pairwise(boxes))


@pytest.mark.parametrize("text", ["aa aa", "אא אא"])
def test_a_word_takes_the_space_before_it(text):
    first, second = words_of(Text(text))
    assert second.box_px.width > first.box_px.width + 5


def test_words_are_seen_while_their_text_is_shown():
    words = words_of(page)
    gaze = Gaze(*middle_deg(words[0])).until(300).move(*middle_deg(words[4]), ms=1).samples()
    schedule = [(Group([page]), 500), (None, 500)]
    ledger = play(lambda rig: rig.present(schedule=schedule, watch=words), gaze).result
    assert [row.name for row in ledger.dwell if row.visits] == ["1 one", "5 five"]
    five = ledger["5 five"]
    assert (five.looked_ms, five.shown_ms, five.seen_ms) == approx((717, 500, 217), abs=1)


@pytest.mark.parametrize("line, crosses", [(0, False), (1, True), (2, False)])
def test_a_boundary_before_a_word_spans_only_its_line(line, crosses):
    words = words_of(page)
    y_deg, boundary = middle_deg(words[3 * line])[1], Crossing(words[4])
    gaze = Gaze(-5, y_deg).until(300).move(5, y_deg).samples()
    ledger = play(lambda rig: rig.present(page, triggers=boundary, duration_ms=600), gaze).result
    assert bool(ledger.fired(boundary)) == crosses


@pytest.mark.parametrize(
    "locked, blanked_ms",
    [
        (GazeWindow(page, hole), [750, 900]),
        (GazeMask(hole), [750, 900]),
        (GazeMask(hole, when_lost="hold"), []),
    ],
)
def test_the_screen_is_blank_while_gaze_is_lost_for_longer_than_a_blink(locked, blanked_ms):
    gaze = Gaze().until(200).lose(100).until(600).lose(300).samples()
    journal = play(lambda rig: rig.show(locked, 1200), gaze)
    changes = journal.all(Change)
    assert [change.sample_ns / 1e6 for change in changes] == blanked_ms
    assert [change.visible for change in changes] == [True, False][: len(changes)]
    blank_ms = (changes[1].flip_ns - changes[0].flip_ns) / 1e6 if changes else 0
    assert journal.result[locked].shown_ms == approx(1200 - blank_ms)


def test_a_mask_is_shown_from_the_first_gaze_on():
    mask = GazeMask(hole, when_lost="hold")
    ledger = play(lambda rig: rig.show(mask, 1200), Gaze().lose(310).samples()).result
    assert ledger.onset_ms(mask) == approx(300) and ledger[mask].shown_ms == approx(900)


def test_a_locked_stimulus_needs_gaze_and_a_layer_of_its_own():
    with pytest.raises(ValueError, match="needs gaze"):
        play(lambda rig: rig.show(GazeMask(hole, when_lost="hold"), 100))
    with pytest.raises(ValueError, match="cannot be part of another"):
        play(lambda rig: rig.show(Group([GazeMask(hole)]), 100), Gaze().samples())


def test_a_real_window_draws_window_and_mask_round_the_gaze(xvfb):
    screen = Screen(640, 480, 64, 57.29)  # 10 pixels a degree.
    draft = Draft("locked", screen, (0, 0, 0))
    draft.draw(Rectangle((0, 0), 80, 80, color="red"))
    inside = Rectangle((0, 0), 80, 4, color="lime")
    draft.draw(GazeWindow(inside, Rectangle((2, 0), 8, 10), when_lost="hold"))
    draft.draw(GazeMask(Circle((0, 1), 0.5, color="blue"), when_lost="hold"))
    with Renderer() as renderer:
        renderer.open(*draft.plan(150, 50).layers)
        renderer.send(Newest(1, 200, 240))
        renderer.next(object, lambda flip: getattr(flip, "gaze_ns", 0))
        pixels = renderer.pixels()
    red, green, blue = (pixels > 127).transpose(2, 0, 1)
    assert [(each.min(), each.max()) for each in np.nonzero(~red)] == [(190, 289), (180, 259)]
    assert [(each.min(), each.max()) for each in np.nonzero(green)] == [(220, 259), (180, 259)]
    assert np.mean(np.nonzero(blue), axis=1) == approx((229.5, 199.5), abs=0.1)


def test_a_swap_that_would_change_nothing_on_screen_is_refused():
    def swap(stimuli, **terms):
        crossing, gaze = Crossing(2, **terms), Gaze().until(100).move(8).samples(400)
        return play(lambda rig: rig.present(stimuli, triggers=crossing, duration_ms=300), gaze)

    text = Text("one two")
    group = Group([text, Circle((0, 3), 1)])
    with pytest.raises(ValueError, match="draws nothing"):
        swap(text, hide=words_of(text)[1])
    for whole in group, GazeWindow(text, Circle((0, 0), 2)):
        with pytest.raises(ValueError, match="hides a part"):
            swap(whole, hide=text)
    assert len(swap(group, hide=group, show=text).all(Change)) == 2
    assert len(swap(None, hide=text, show=group).all(Change)) == 2
