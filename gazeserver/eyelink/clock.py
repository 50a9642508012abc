"""Maps the tracker's clock to the host's."""

from collections import deque
from collections.abc import Callable
from statistics import linear_regression

from protocol.clock import MS, SECOND
from protocol.tracker import TrackerEvent

_BRACKETS = 5
_READINGS_FITTED = 60
_SHORTEST_FIT_NS = 5 * SECOND  # Over less, the slope is mostly noise.
_JUMP_NS = MS
# A wider bracket was interrupted, and says little.
_WIDEST_BRACKET_NS = MS // 2


class ClockMap:
    """A line through the last minute's readings: host time less tracker time, by tracker time."""

    def __init__(self, read_tracker_us: Callable[[], float], now_ns: Callable[[], int]) -> None:
        self._read_tracker_us, self._now_ns = read_tracker_us, now_ns
        self._readings: deque[tuple[int, int]] = deque(maxlen=_READINGS_FITTED)
        self._from_ns = self._offset_ns = 0
        self._drift = 0.0

    def host_ns(self, tracker_ns: int) -> int:
        return tracker_ns + self._offset_ns + round(self._drift * (tracker_ns - self._from_ns))

    def _bracket(self) -> tuple[int, int, int]:
        before_ns = self._now_ns()
        tracker_ns = round(self._read_tracker_us() * 1000)
        width_ns = self._now_ns() - before_ns
        return width_ns, tracker_ns, before_ns + width_ns // 2

    def sync(self) -> TrackerEvent:
        """Take a reading, which needs no round trip. Returns the map, for the record."""
        width_ns, tracker_ns, host_ns = min(self._bracket() for _ in range(_BRACKETS))
        jump_ns = 0
        if width_ns < _WIDEST_BRACKET_NS or not self._readings:
            if self._readings and abs(error_ns := host_ns - self.host_ns(tracker_ns)) > _JUMP_NS:
                jump_ns = error_ns
                self._readings.clear()
            self._fit(tracker_ns, host_ns - tracker_ns)
        return TrackerEvent(
            "clock",
            host_ns,
            {
                "tracker_ns": self._from_ns,
                "offset_ns": self._offset_ns,
                "drift_ppm": round(self._drift * 1e6, 3),
                "bracket_ns": width_ns,
                "jump_ns": jump_ns,
            },
        )

    def _fit(self, tracker_ns: int, offset_ns: int) -> None:
        self._readings.append((tracker_ns, offset_ns))
        self._from_ns, self._offset_ns = tracker_ns, offset_ns
        if tracker_ns - self._readings[0][0] >= _SHORTEST_FIT_NS:
            self._drift, intercept_ns = linear_regression(
                [at_ns - tracker_ns for at_ns, _ in self._readings],
                [each_ns - offset_ns for _, each_ns in self._readings],
            )
            self._offset_ns += round(intercept_ns)
