"""A rule on gaze: declared by a paradigm, evaluated on every sample by the kernel."""

from dataclasses import dataclass

from protocol.geometry import Aoi, Point
from protocol.serving import TriggerEvent


@dataclass(frozen=True, slots=True)
class Rule:
    """On once gaze has dwelt in the AOI; off when it leaves, or is lost past the blink grace."""

    aoi: Aoi
    shows: tuple[int, ...] = ()  # Layers drawn while it is on,
    hides: tuple[int, ...] = ()  # and while it is off.
    reports: bool = False  # Wake the paradigm whenever it comes on.
    dwell_ms: float = 0.0
    summed: bool = False  # Leaving does not reset the dwell.
    sticky: bool = False  # Once on, it stays on.
    from_first_flip: bool = False
    # Gaze must enter from outside. If it started inside or was lost, it must first stay away
    # this long and this far.
    away_ms: float | None = None
    away_px: float = 0.0
    # Gaze has left only when it is this far outside. Until then no other rule comes on.
    hysteresis_px: float = 0.0
    steady_px: float = 0.0  # The dwell starts anew when gaze strays this far from where it rests.


@dataclass(frozen=True, slots=True)
class Trigger(Rule):
    """Comes on once, and stays on. Of a rule's terms it uses the layers, `reports` and the dwell.

    Its AOI is where gaze must be after a crossing, or where a saccade must start or end.
    """

    event: TriggerEvent = "entry"
    heading: Point = (0.0, 0.0)  # A unit vector. A saccade must keep within 45° of it, if given.
    line_px: float = 0.0  # How far along the heading lies the line to cross.
    min_deg: float = 0.0  # How far a saccade must have gone.
    after_layer: int = -1  # Armed by the flip that first shows this or, for -1, by the first flip.
    marker: int = 0
