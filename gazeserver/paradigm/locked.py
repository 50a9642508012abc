"""Stimuli that the renderer puts at the newest gaze on every frame: windows and masks."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, astuple
from typing import Literal

from gazeserver.paradigm.stimuli import Group, Stimulus, marks_of, stimulus
from protocol.geometry import Point, Rect, Screen, Shape
from protocol.marks import Mark


class _AroundGaze(Screen):
    """Puts 0°, 0° at pixel 0, 0, which the renderer moves to the gaze."""

    def point_px(self, x_deg: float, y_deg: float) -> Point:
        x_px, y_px = super().point_px(x_deg, y_deg)
        return x_px - self.width_px / 2, y_px - self.height_px / 2


def whole(screen: Screen) -> Rect:
    return Rect(0, 0, screen.width_px, screen.height_px)


@stimulus
class Locked(Stimulus):
    content: Stimulus
    _: KW_ONLY
    # Past the blink grace, blank the whole screen until gaze is back, or stay where it was last.
    when_lost: Literal["blank", "hold"] = "blank"

    def outline(self, screen: Screen) -> Shape:
        return whole(screen)


@stimulus
class GazeMask(Locked):
    """Moves with gaze. The content's position is counted from the point of gaze."""

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return marks_of(self.content, _AroundGaze(*astuple(screen)))


@stimulus
class GazeWindow(Locked):
    """The content stays put. It shows, in place of what lies below, through a moving opening."""

    opening: Stimulus  # A shape, whose position is counted from the point of gaze.

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return marks_of(self.content, screen)

    def aperture(self, screen: Screen) -> Shape:
        return self.opening.outline(_AroundGaze(*astuple(screen)))


def parts_of(outer: Stimulus) -> Iterator[Stimulus]:
    """All that is drawn as part of a stimulus, at any depth."""
    inner = outer.parts if isinstance(outer, Group) else ()
    for part in (outer.content,) if isinstance(outer, Locked) else inner:
        yield part
        yield from parts_of(part)
