"""Saccade onset and end by velocity, sample by sample."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeserver.kernels.compiling import kernel
from protocol.clock import MS
from protocol.geometry import Screen

NOTHING, BEGAN, ENDED, SPOILT = range(4)

_ONSET_DEG_PER_S = 60.0
_END_DEG_PER_S = 30.0
_SPAN_NS = 4 * MS  # Speed is taken over this long, so that noise counts alike at every rate.
_AFTER_LOSS_NS = 60 * MS  # The opening lid drags reported gaze along.
_HISTORY = 64

_DETECTOR = np.dtype(
    [(name, "f8") for name in ("center_x_px", "center_y_px", "distance_px")]
    + [(name, "f8") for name in ("start_x_px", "start_y_px")]
    + [(name, "i8") for name in ("count", "trusted_from_ns", "start_ns", "in_flight")]
    + [(name, "f8", _HISTORY) for name in ("x_px", "y_px")]
    + [("time_ns", "i8", _HISTORY)]
)


def new_detector(screen: Screen) -> NDArray[Any]:
    detector = np.zeros(1, _DETECTOR)
    detector["center_x_px"], detector["center_y_px"] = screen.point_px(0, 0)
    detector["distance_px"] = screen.distance_px
    return detector


@kernel
def _angle_deg(detector: Any, x1: float, y1: float, x2: float, y2: float) -> float:
    """Between two lines of sight, by their cross product: exact enough below 10 degrees."""
    x1, x2 = x1 - detector.center_x_px, x2 - detector.center_x_px
    y1, y2 = y1 - detector.center_y_px, y2 - detector.center_y_px
    z2 = detector.distance_px**2
    cross2 = z2 * ((x2 - x1) ** 2 + (y2 - y1) ** 2) + (x1 * y2 - x2 * y1) ** 2
    return math.degrees(math.sqrt(cross2 / ((x1**2 + y1**2 + z2) * (x2**2 + y2**2 + z2))))


@kernel
def track_saccade(detector: Any, sample: Any) -> int:
    """Take the next sample. SPOILT ends a movement that ran into lost gaze: a lid, not an eye."""
    was_in_flight = detector.in_flight
    newest = (detector.count - 1) % _HISTORY
    gap = detector.count > 0 and sample.time_ns - detector.time_ns[newest] > 5 * sample.period_ns
    if math.isnan(sample.x_px) or gap:
        detector.count = detector.in_flight = 0
        detector.trusted_from_ns = sample.time_ns + _AFTER_LOSS_NS
        return SPOILT if was_in_flight else NOTHING

    slot = detector.count % _HISTORY
    detector.x_px[slot], detector.y_px[slot] = sample.x_px, sample.y_px
    detector.time_ns[slot] = sample.time_ns
    detector.count += 1
    lag = min(_HISTORY - 1, max(1, round(_SPAN_NS / sample.period_ns)))
    if detector.count <= lag or sample.time_ns < detector.trusted_from_ns:
        return NOTHING

    then = (slot - lag) % _HISTORY
    then_x, then_y = detector.x_px[then], detector.y_px[then]
    angle_deg = _angle_deg(detector, then_x, then_y, sample.x_px, sample.y_px)
    speed_deg_per_s = angle_deg * 1e9 / (lag * sample.period_ns)
    if was_in_flight:
        detector.in_flight = speed_deg_per_s >= _END_DEG_PER_S
        return NOTHING if detector.in_flight else ENDED
    if speed_deg_per_s < _ONSET_DEG_PER_S:
        return NOTHING
    detector.in_flight = True
    detector.start_ns = detector.time_ns[then]
    detector.start_x_px, detector.start_y_px = then_x, then_y
    return BEGAN
