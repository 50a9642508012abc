"""What gaze must do for stimuli to be swapped, or for a phase to end. Each fires at most once."""

from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PlainValidator

from gazeserver.paradigm.stimuli import Name, Stimuli, Stimulus, listed, stimulus
from gazeserver.paradigm.words import Word
from protocol.geometry import Rect, Screen, Shape, bounds
from protocol.serving import ONSET_DEG, TriggerEvent

Direction = Literal["left", "right", "up", "down"]
_HEADINGS_PX = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1), None: (0, 0)}
_OneOrMore = Annotated[Stimuli, PlainValidator(listed)]


def everywhere(screen: Screen) -> Rect:
    """With room for gaze beside the screen."""
    return Rect(-screen.width_px, -screen.height_px, 2 * screen.width_px, 2 * screen.height_px)


@stimulus
class Trigger:
    event: ClassVar[TriggerEvent]
    _: KW_ONLY
    show: _OneOrMore = ()  # These appear,
    hide: _OneOrMore = ()  # and these vanish, on the same frame.
    ends: bool = False  # End the phase.
    after: Stimulus | None = None  # Armed only from the flip that first shows this.
    name: Name = ""
    marker: Annotated[int, Field(ge=0, le=255)] = 0  # A code for EEG, dated to the change's flip.

    @property
    def label(self) -> str:
        return self.name or self.event

    def terms(self, screen: Screen) -> tuple[Stimulus | Shape, dict[str, Any]]:
        """Its area, and what else the kernel's trigger needs."""
        raise NotImplementedError


@stimulus
class Crossing(Trigger):
    """Gaze crosses an invisible line: the near edge of a stimulus, or at so many degrees."""

    event = "crossing"
    line: Stimulus | Annotated[float, Field(gt=-90, lt=90)]
    direction: Direction = "right"

    def terms(self, screen: Screen) -> tuple[Shape, dict[str, Any]]:
        line, area, heading = self.line, everywhere(screen), _HEADINGS_PX[self.direction]
        if isinstance(line, Stimulus):
            if any(line.velocity_deg_per_s):
                raise ValueError("The line of a Crossing cannot move. Use Entry for a moving AOI.")
            box = bounds(line.area(screen))
        else:
            box = Rect(*screen.point_px(line, line) * 2)
        edge_px = {"right": box.left, "left": box.right, "down": box.top, "up": box.bottom}
        line_px = edge_px[self.direction]
        if not 0 < line_px < (screen.width_px if heading[0] else screen.height_px):
            raise ValueError(f"The line of {self.label!r} lies off the screen.")
        # Reading the lines above or below a word must not cross its boundary.
        if isinstance(line, Word) and heading[0]:
            area = area if line.on_top_line else replace(area, top=box.top)
            area = area if line.on_bottom_line else replace(area, bottom=box.bottom)
        return area, {"heading": heading, "line_px": line_px * sum(heading)}


@stimulus
class _Saccade(Trigger):
    area: Stimulus | None = None
    direction: Direction | None = None  # To within 45°.
    min_deg: NonNegativeFloat = 1.0  # Below this lie the small saccades within a fixation.

    def terms(self, screen: Screen) -> tuple[Stimulus | Shape, dict[str, Any]]:
        terms = {"heading": _HEADINGS_PX[self.direction], "min_deg": self.min_deg}
        return self.area or everywhere(screen), terms


@stimulus
class SaccadeStart(_Saccade):
    """A saccade has gone `min_deg`. With `area`, only one that started there."""

    event = "saccade_start"
    min_deg: NonNegativeFloat = ONSET_DEG


@stimulus
class SaccadeEnd(_Saccade):
    """A saccade of at least `min_deg` has landed. With `area`, only one that landed there."""

    event = "saccade_end"


@stimulus
class Entry(Trigger):
    """Gaze has been in the area for `dwell_ms` without a break."""

    event: ClassVar[TriggerEvent] = "entry"
    area: Stimulus
    dwell_ms: NonNegativeFloat = 0.0

    def terms(self, screen: Screen) -> tuple[Stimulus, dict[str, Any]]:
        return self.area, {"dwell_ms": self.dwell_ms}


@stimulus
class Exit(Entry):
    """Gaze has been outside the area for `dwell_ms`, which a closing lid's sweep does not last."""

    event = "exit"
    dwell_ms: NonNegativeFloat = 50.0
