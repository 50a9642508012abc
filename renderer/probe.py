"""Times a display's swaps at start, since what a driver says of vertical sync cannot be trusted."""

from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from protocol.clock import MS, SECOND, now_ns, wait_until
from protocol.display import Scene
from renderer.display import Display
from renderer.pacing import SyncedRefresh, synced_period_ns
from renderer.stage import View

_BLANK = View(Scene(0))
_SETTLING_SWAPS = 10
_TRIES_PER_LEAD = 8


@dataclass(frozen=True)
class Timing:
    flips_ns: tuple[int, ...]  # When back-to-back swaps returned; empty without vertical sync.
    period_ns: float | None  # None without vertical sync.
    draw_ns: int  # A typical draw and swap of the whole window, any wait for the refresh aside.
    swap_lead_ns: int = 0  # How long before a refresh the driver must have the swap.


class _Frame(NamedTuple):
    draw_ns: int
    swap_ns: int
    flip_ns: int


def _frame(display: Display, pause_ns: int = 0, swap_at_ns: int = 0) -> _Frame:
    display.pump()
    start_ns = now_ns()
    display.draw(_BLANK)
    drawn_ns = now_ns()
    wait_until(max(drawn_ns + pause_ns, swap_at_ns))
    called_ns = now_ns()
    display.swap()
    flip_ns = now_ns()
    return _Frame(drawn_ns - start_ns, flip_ns - called_ns, flip_ns)


def _slip_after_pause(display: Display) -> float:
    """How far, in intervals, a pause of half an interval puts the next swap off the beat.

    A slow swap is as regular as a synced one, but only a synced one keeps its beat.
    """
    first_ns, second_ns = _frame(display).flip_ns, _frame(display).flip_ns
    interval_ns = second_ns - first_ns
    intervals = (_frame(display, interval_ns // 2).flip_ns - second_ns) / interval_ns
    return abs(intervals - round(intervals))


def time_swaps(display: Display, count: int = 120) -> Timing:
    if not display.has_window:
        return Timing((), None, 0)
    frames = [_frame(display) for _ in range(2 * _SETTLING_SWAPS)][_SETTLING_SWAPS:]
    draw_ns = median_low(frame.draw_ns for frame in frames)
    swap_ns = median_low(frame.swap_ns for frame in frames)
    if median_low(_slip_after_pause(display) for _ in range(15)) < 0.1:
        flips_ns = tuple(_frame(display).flip_ns for _ in range(count))
        if period_ns := synced_period_ns(flips_ns):
            lead_ns = _swap_lead_ns(display, SyncedRefresh(period_ns, flips_ns[-1]))
            return Timing(flips_ns, period_ns, draw_ns + lead_ns, lead_ns)
    return Timing((), None, draw_ns + swap_ns)


def _swap_lead_ns(display: Display, refresh: SyncedRefresh) -> int:
    """Swap ever earlier until every try makes its refresh. A compositor may need milliseconds."""
    lead_ns = MS // 4
    while lead_ns < 0.7 * SECOND / refresh.hz:
        frame = refresh.land(_frame(display).flip_ns)[0]
        for due in range(frame + 1, frame + 1 + _TRIES_PER_LEAD):
            tried = _frame(display, swap_at_ns=refresh.time_ns(due) - lead_ns)
            if refresh.land(tried.flip_ns)[0] != due:
                break
        else:
            break
        lead_ns = round(lead_ns * 1.4)
    return lead_ns
