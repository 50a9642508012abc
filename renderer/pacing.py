"""When refreshes fall, and how long before one to latch. No I/O and no clock."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import linear_regression, median

from protocol.clock import MS, SECOND
from renderer.stage import frame_after, refresh_ns

_FASTEST_MONITOR_HZ = 600
_MEMORY_NS = 2 * SECOND
_MISS_PRICE_PERIODS = 12  # At 60 Hz, one more frame in a hundred on time is worth 2 ms of lead.
_PENALTY_HALF_LIFE_NS = 60 * SECOND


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


class Lead:
    """How long before a refresh to latch: the time that nearly every frame has lately needed."""

    def __init__(self, refresh_hz: float, swap_lead_ns: int = 0) -> None:
        """`swap_lead_ns` is how long before the refresh the graphics driver must have the swap."""
        self._period_ns = SECOND / refresh_hz
        self._swap_lead_ns = swap_lead_ns
        self._penalty_ns = 0.0
        self._penalty_kept: float = 0.5 ** (self._period_ns / _PENALTY_HALF_LIFE_NS)
        frames = math.ceil(_MEMORY_NS / self._period_ns)
        self._costs_ns: deque[int] = deque(maxlen=frames)
        self._miss_price_ns = _MISS_PRICE_PERIODS * self._period_ns / frames
        self._draws_ns = deque([MS] * 3, maxlen=8)  # A guess, until changes have been timed.
        self.ns = self._limited(2 * MS)

    def note_draw(self, duration_ns: int) -> None:
        """A change was drawn. Most are drawn early, but the next may arrive just at the latch."""
        self._draws_ns.append(duration_ns)

    def note_frame(self, cost_ns: int, made_refresh: bool = True) -> None:
        """`cost_ns` ran from when the latch was due until the frame was handed over."""
        self._penalty_ns *= self._penalty_kept
        if not made_refresh and cost_ns + self._swap_lead_ns + self._penalty_ns < self.ns:
            # The driver needed more time than it did at start, and does not say how much.
            self._penalty_ns = min(self._penalty_ns + self.ns / 8, self._period_ns)
        self._costs_ns.append(cost_ns)
        costs_ns = sorted(self._costs_ns, reverse=True)
        middle = len(costs_ns) // 2
        # Waiting for a rare stall would delay every change, so the slowest frames may be given up.
        given_up = min(range(middle // 4 + 1), key=lambda n: costs_ns[n] + n * self._miss_price_ns)
        stalling_ns = min(_with_headroom(costs_ns[given_up]), self._period_ns / 2)
        drawing_ns = _with_headroom(costs_ns[middle] + sorted(self._draws_ns)[-3])
        self.ns = self._limited(max(stalling_ns, drawing_ns))

    def _limited(self, needed_ns: float) -> int:
        return round(min(self._swap_lead_ns + self._penalty_ns + needed_ns, 0.9 * self._period_ns))


def _with_headroom(cost_ns: int) -> float:
    return 1.25 * cost_ns + MS / 5
