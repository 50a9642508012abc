"""A rule on gaze: declared by a paradigm, evaluated on every sample by the kernel."""

from dataclasses import dataclass

from protocol.geometry import Aoi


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
    hysteresis_px: float = 0.0  # Gaze has left only when it is this far outside.
    steady_px: float = 0.0  # The dwell starts anew when gaze strays this far from where it rests.
    saccade: bool = False  # Only samples within a saccade count as inside.
