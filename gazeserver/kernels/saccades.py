"""Saccade onset and end by velocity, sample by sample. docs/triggers.md gives the method."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeserver.kernels.compiling import kernel
from protocol.clock import MS
from protocol.geometry import Screen

NOTHING, ENDED, SPOILT = range(3)

_SPAN_NS = 4 * MS  # Speed is taken over this long, so that noise counts alike at every rate.
_ONSET_DEG_PER_S = 95.0
_ONSET_NOISES = 1.5  # On a noisy tracker, onset needs this many times the peak speed at rest.
_NOISE_NS = 200 * MS  # How fast that peak is forgotten.
_SPIKE_SHARE = 0.1  # Of a movement, which must have shown a sample earlier.
_END_DEG_PER_S = 20.0
_CONFIRM_NS = 12 * MS  # Speed can dip in mid-flight, so an end counts only after this long.
WOBBLE_NS = 40 * MS  # The pupil swings about for this long after a saccade.
_LONGEST_NS = 200 * MS
_STILL_NS = 10 * MS  # The opening lid drags reported gaze along, until it comes to rest.
_AFTER_BLINK_NS = 50 * MS
# The closing lid drags gaze down and shrinks the pupil, by 1 to 3% a degree on an EyeLink.
_LID_SHRINKS_PER_DEG = 0.007
_LID_CLEAR_DEG = 1.5  # Until gaze has moved this far, pupil noise hides that.
_LID_HAS_SHRUNK = 0.05  # A movement that stops with the pupil this much smaller was no saccade.
# Without pupil sizes, only its course tells a saccade from the lid, whose sweep is over too soon.
_SLOWED_TO = 0.8  # Of the peak speed.
_SLOWS_AFTER_NS, _SLOWS_AFTER_NS_PER_DEG = 6 * MS, 2.2 * MS
_HISTORY = 128

DETECTOR = np.dtype(
    [(name, "f8") for name in ("center_x_px", "center_y_px", "distance_px")]
    + [("noise_deg_per_s", "f8"), ("peak_deg_per_s", "f8")]
    + [(name, "i8") for name in ("count", "eyes", "trusted", "trusted_from_ns")]
    # The present or last saccade. It is credible while no lid could account for it.
    + [(name, "f8") for name in ("start_x_px", "start_y_px", "start_pupil", "size_deg")]
    + [(name, "i8") for name in ("start_ns", "end_ns", "in_flight", "moving", "credible")]
    + [(name, "f8", _HISTORY) for name in ("x_px", "y_px", "pupil", "rest_deg_per_s")]
    + [("time_ns", "i8", _HISTORY)]
)


def new_detector(screen: Screen) -> NDArray[Any]:
    detector = np.zeros(1, DETECTOR)
    detector["center_x_px"], detector["center_y_px"] = screen.point_px(0, 0)
    detector["distance_px"], detector["end_ns"] = screen.distance_px, -WOBBLE_NS
    return detector


@kernel
def _angle_deg(detector: Any, x1: float, y1: float, x2: float, y2: float) -> float:
    """Between the lines of sight to two points on the screen."""
    x1, x2 = x1 - detector.center_x_px, x2 - detector.center_x_px
    y1, y2 = y1 - detector.center_y_px, y2 - detector.center_y_px
    z2 = detector.distance_px**2
    cross = math.sqrt(z2 * ((x2 - x1) ** 2 + (y2 - y1) ** 2) + (x1 * y2 - x2 * y1) ** 2)
    return math.degrees(math.atan2(cross, x1 * x2 + y1 * y2 + z2))


@kernel
def _distrust(detector: Any, until_ns: int) -> int:
    was_in_flight = detector.in_flight
    detector.in_flight = detector.moving = detector.trusted = False
    detector.trusted_from_ns = max(detector.trusted_from_ns, until_ns)
    return SPOILT if was_in_flight else NOTHING


@kernel
def _remember(detector: Any, sample: Any) -> int:
    """Keep a valid sample. Returns for how long gaze was interrupted before it, if at all."""
    left, right = sample.left[2], sample.right[2]
    # When one of two eyes is lost or found, their mean jumps though neither has moved.
    eyes = (not math.isnan(sample.left[0])) + 2 * (not math.isnan(sample.right[0]))
    since_ns = sample.time_ns - detector.time_ns[(detector.count - 1) % _HISTORY]
    broken = detector.count > 0 and (eyes != detector.eyes or since_ns > 5 * sample.period_ns)
    if broken:
        detector.count = 0
        detector.rest_deg_per_s[:] = 0.0
    slot = detector.count % _HISTORY
    detector.x_px[slot], detector.y_px[slot] = sample.x_px, sample.y_px
    detector.pupil[slot] = (left if left > 0 else 0.0) + (right if right > 0 else 0.0)
    detector.time_ns[slot], detector.eyes = sample.time_ns, eyes
    detector.rest_deg_per_s[slot] = 0.0
    detector.count += 1
    return max(1, since_ns) if broken else 0


@kernel
def _is_spike(detector: Any, then: int) -> bool:
    """Whether the movement since `then` rests on one sample: a sample earlier, it hardly showed."""
    xs, ys, now = detector.x_px, detector.y_px, (detector.count - 1) % _HISTORY
    last, before = (now - 1) % _HISTORY, (then - 1) % _HISTORY
    way_x, way_y = xs[now] - xs[then], ys[now] - ys[then]
    earlier = (xs[last] - xs[before]) * way_x + (ys[last] - ys[before]) * way_y
    return bool(earlier < _SPIKE_SHARE * (way_x**2 + way_y**2))


@kernel
def _fly(detector: Any, sample: Any, then: int, speed_deg_per_s: float) -> int:
    """A saccade ends when it stops making headway, which is before the pupil stops swinging."""
    x, y, time_ns = sample.x_px, sample.y_px, sample.time_ns
    step_x, step_y = x - detector.x_px[then], y - detector.y_px[then]
    way_x, way_y = x - detector.start_x_px, y - detector.start_y_px
    size_deg = detector.size_deg = _angle_deg(detector, x - way_x, y - way_y, x, y)
    shrunk, detector.credible = 0.0, True
    detector.peak_deg_per_s = max(detector.peak_deg_per_s, speed_deg_per_s)
    if way_y > abs(way_x) and detector.start_pupil > 0:
        shrunk = 1 - detector.pupil[(detector.count - 1) % _HISTORY] / detector.start_pupil
        detector.credible = size_deg >= _LID_CLEAR_DEG and shrunk < _LID_SHRINKS_PER_DEG * size_deg
    elif way_y > abs(way_x):
        due_ns = detector.start_ns + _SLOWS_AFTER_NS + _SLOWS_AFTER_NS_PER_DEG * size_deg
        has_slowed = speed_deg_per_s < _SLOWED_TO * detector.peak_deg_per_s
        detector.credible = has_slowed and time_ns >= due_ns

    lengths = math.hypot(step_x, step_y) * math.hypot(way_x, way_y)
    detector.moving = speed_deg_per_s * (step_x * way_x + step_y * way_y) > _END_DEG_PER_S * lengths
    if detector.moving:
        detector.end_ns = (time_ns + detector.time_ns[then]) // 2
    has_stopped = time_ns - detector.end_ns >= _CONFIRM_NS
    is_lid = shrunk > _LID_HAS_SHRUNK and not detector.credible
    if (has_stopped and is_lid) or time_ns - detector.start_ns > _LONGEST_NS:
        return _distrust(detector, time_ns + _AFTER_BLINK_NS)
    if has_stopped:
        detector.in_flight = False
        return ENDED
    return NOTHING


@kernel
def track_saccade(detector: Any, sample: Any) -> int:
    """Take the next sample. SPOILT ends a movement that turned out to be a lid's, not an eye's."""
    time_ns, period_ns = sample.time_ns, sample.period_ns
    if math.isnan(sample.x_px):
        detector.eyes = -1
        return _distrust(detector, time_ns)
    broken_ns = _remember(detector, sample)
    if broken_ns > 0:
        return _distrust(detector, time_ns + max(_STILL_NS, min(broken_ns, _AFTER_BLINK_NS)))
    lag = min(_HISTORY // 2 - 1, max(1, round(_SPAN_NS / period_ns)))
    if detector.count <= lag + 1:
        return NOTHING

    then, span_ns = (detector.count - 1 - lag) % _HISTORY, lag * period_ns
    then_x, then_y = detector.x_px[then], detector.y_px[then]
    speed_deg_per_s = _angle_deg(detector, then_x, then_y, sample.x_px, sample.y_px) * 1e9 / span_ns
    if detector.in_flight:
        return _fly(detector, sample, then, speed_deg_per_s)
    if time_ns - detector.end_ns < WOBBLE_NS:
        return NOTHING
    # Noise comes in bursts, so its peak counts: that of two spans ago, before any saccade's rise.
    earlier_deg_per_s = detector.rest_deg_per_s[(detector.count - 1 - 2 * lag) % _HISTORY]
    fading = 1 - period_ns / _NOISE_NS
    detector.noise_deg_per_s = max(fading * detector.noise_deg_per_s, earlier_deg_per_s)
    onset_deg_per_s = max(_ONSET_DEG_PER_S, _ONSET_NOISES * detector.noise_deg_per_s)
    if detector.trusted:
        detector.rest_deg_per_s[(detector.count - 1) % _HISTORY] = min(
            speed_deg_per_s, onset_deg_per_s
        )
    if speed_deg_per_s < onset_deg_per_s:
        detector.trusted = time_ns >= detector.trusted_from_ns
        return NOTHING
    if not detector.trusted:
        return _distrust(detector, time_ns + _STILL_NS)
    if lag > 1 and _is_spike(detector, then):
        return NOTHING
    detector.in_flight = True
    detector.start_ns, detector.end_ns = detector.time_ns[then], time_ns
    detector.start_x_px, detector.start_y_px = then_x, then_y
    detector.start_pupil, detector.peak_deg_per_s = detector.pupil[then], 0.0
    return _fly(detector, sample, then, speed_deg_per_s)
