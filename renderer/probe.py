"""Times a display's swaps at start, since what a driver says of vertical sync cannot be trusted."""

from dataclasses import dataclass
from statistics import median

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


def _frame(display: Display, swap_at_ns: int = 0) -> tuple[int, int]:
    """Draw and swap a blank frame. Returns how long the draw took and when the swap returned."""
    display.pump()
    start_ns = now_ns()
    display.draw(_BLANK)
    draw_ns = now_ns() - start_ns
    wait_until(swap_at_ns)
    display.swap()
    return draw_ns, now_ns()


def time_swaps(display: Display, count: int = 120) -> Timing:
    if not display.has_window:
        return Timing((), None, 0)
    frames = [_frame(display) for _ in range(_SETTLING_SWAPS + 10)][_SETTLING_SWAPS:]
    interval_ns = round(median(b[1] - a[1] for a, b in zip(frames, frames[1:], strict=False)))
    # A slow swap is as regular as a synced one, but a pause before it postpones its return.
    paused_ns = []
    for _ in range(15):
        last_ns = _frame(display)[1]
        paused_ns.append(_frame(display, now_ns() + interval_ns // 2)[1] - last_ns)
    if abs(median(paused_ns) / interval_ns - 1) < 0.15:
        frames = [_frame(display) for _ in range(count)]
        flips_ns = tuple(flip_ns for _, flip_ns in frames)
        if period_ns := synced_period_ns(flips_ns):
            lead_ns = _swap_lead_ns(display, SyncedRefresh(period_ns, flips_ns[-1]))
            draw_ns = round(median(draw_ns for draw_ns, _ in frames))
            return Timing(flips_ns, period_ns, draw_ns + lead_ns, lead_ns)
    return Timing((), None, interval_ns)


def _swap_lead_ns(display: Display, refresh: SyncedRefresh) -> int:
    """Swap ever earlier until every try makes its refresh. A compositor may need milliseconds."""
    lead_ns = MS // 4
    while lead_ns < 0.7 * SECOND / refresh.hz:
        frame = refresh.land(_frame(display)[1])[0]
        for due in range(frame + 1, frame + 1 + _TRIES_PER_LEAD):
            if refresh.land(_frame(display, refresh.time_ns(due) - lead_ns)[1])[0] != due:
                break
        else:
            break
        lead_ns = round(lead_ns * 1.4)
    return lead_ns
