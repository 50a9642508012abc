"""When refreshes fall, and how long before one to latch. No I/O and no clock."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import linear_regression, median

from protocol.clock import MS, SECOND
from renderer.stage import frame_after, refresh_ns

_FASTEST_MONITOR_HZ = 600
_HEADROOM = 1.25
_SAFETY_NS = 200_000
_PENALTY_HALF_LIFE_NS = 60 * SECOND
_MEMORY_NS = 10 * SECOND
_RECENT_NS = 2 * SECOND


class PacedRefresh:
    """A timer's stand-in for vertical sync."""

    def __init__(self, hz: float) -> None:
        self.hz = hz

    def time_ns(self, frame: int) -> int:
        return refresh_ns(frame, self.hz)

    def frame_after(self, time_ns: int) -> int:
        return frame_after(time_ns, self.hz)

    def land(self, swapped_ns: int) -> tuple[int, int]:
        """The number and time of the refresh that shows a swap which returned then."""
        frame = self.frame_after(swapped_ns)
        return frame, self.time_ns(frame)


class SyncedRefresh:
    """A monitor's refresh, followed through the times at which swaps return."""

    def __init__(self, period_ns: float, flip_ns: int) -> None:
        self.hz = SECOND / period_ns
        self._period_ns = period_ns
        self._frame, self._frame_ns = 0, float(flip_ns)

    def time_ns(self, frame: int) -> int:
        return round(self._frame_ns + (frame - self._frame) * self._period_ns)

    def frame_after(self, time_ns: int) -> int:
        return self._frame + int((time_ns - self._frame_ns) // self._period_ns) + 1

    def land(self, swapped_ns: int) -> tuple[int, int]:
        # A swap may return long after its refresh but never before it. So it counts for the
        # refresh before it, and the estimate follows the earliest returns.
        frame = max(self._frame + 1, self.frame_after(swapped_ns + round(self._period_ns / 5)) - 1)
        expected_ns = self.time_ns(frame)
        error_ns = swapped_ns - expected_ns
        correction_ns = error_ns / 2 if error_ns < 0 else min(error_ns, MS / 4) / 10
        self._frame, self._frame_ns = frame, expected_ns + correction_ns
        self._period_ns += max(-MS / 20, correction_ns) / 100
        return frame, swapped_ns


def synced_period_ns(flips_ns: Sequence[int]) -> float | None:
    """The refresh period, if back-to-back swaps that returned at these times kept to one."""
    intervals_ns = [after - before for before, after in pairwise(flips_ns)]
    typical_ns = median(intervals_ns)
    if typical_ns < SECOND / _FASTEST_MONITOR_HZ:
        return None
    frames = list(accumulate((round(each / typical_ns) for each in intervals_ns), initial=0))
    period_ns, start_ns = linear_regression(frames, [t - flips_ns[0] for t in flips_ns])
    errors_ns = [
        abs(flip_ns - flips_ns[0] - start_ns - frame * period_ns)
        for frame, flip_ns in zip(frames, flips_ns, strict=True)
    ]
    return period_ns if median(errors_ns) < period_ns / 10 else None


class _History:
    """The last few durations, in order of size."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._by_age: deque[int] = deque()
        self._by_size: list[int] = []

    def add(self, duration_ns: int) -> None:
        self._by_age.append(duration_ns)
        insort(self._by_size, duration_ns)
        if len(self._by_age) > self._length:
            del self._by_size[bisect_left(self._by_size, self._by_age.popleft())]

    def exceeded_by(self, share: float, at_least: int = 0) -> int:
        """The duration that only this share of them exceeds."""
        count = len(self._by_size)
        skipped = min(max(int(count * share), at_least), count - 1)
        return self._by_size[-1 - skipped] if count else 0


class Lead:
    """How long before a refresh to latch: the time that nearly every frame has lately needed."""

    def __init__(self, refresh_hz: float, swap_lead_ns: int = 0) -> None:
        """`swap_lead_ns` is how long before the refresh the graphics driver must have the swap."""
        self._swap_lead_ns = swap_lead_ns
        self._penalty_ns = 0.0
        self._penalty_kept = 0.5 ** (SECOND / refresh_hz / _PENALTY_HALF_LIFE_NS)
        self._limit_ns = round(0.9 * SECOND / refresh_hz)
        self._costs = _History(round(_MEMORY_NS * refresh_hz / SECOND))
        self._recent_costs = _History(round(_RECENT_NS * refresh_hz / SECOND))
        self._draws = _History(32)
        for _ in range(2):  # A guess, until changes have been timed.
            self._draws.add(MS)
        self.ns = min(swap_lead_ns + 2 * MS, self._limit_ns)

    def note_draw(self, duration_ns: int) -> None:
        """A change was drawn. Most are drawn early, but the next may arrive just at the latch."""
        self._draws.add(duration_ns)

    def note_frame(self, cost_ns: int, made_refresh: bool = True) -> None:
        """`cost_ns` ran from when the latch was due until the frame was handed over."""
        self._penalty_ns *= self._penalty_kept
        if not made_refresh and cost_ns + self._swap_lead_ns + self._penalty_ns < self.ns:
            # The driver needed more time than it did at start, and does not say how much.
            self._penalty_ns = min(self._penalty_ns + self.ns / 8, self._limit_ns)
        self._costs.add(cost_ns)
        self._recent_costs.add(cost_ns)
        # One stall is not a trend, and a load that has gone for a while is forgotten early.
        slow_ns = min(
            self._costs.exceeded_by(0.004, at_least=1), 2 * self._recent_costs.exceeded_by(0)
        )
        drawing_ns = self._recent_costs.exceeded_by(0.5) + self._draws.exceeded_by(0.25, 1)
        needed_ns = max(slow_ns, drawing_ns) * _HEADROOM + _SAFETY_NS
        self.ns = min(round(self._swap_lead_ns + self._penalty_ns + needed_ns), self._limit_ns)
