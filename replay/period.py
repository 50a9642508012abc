"""The true sampling period, from time stamps that may jitter, repeat or jump."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.clock import MS, SECOND

GAP_PERIODS = 1.75  # A longer step means that rows are absent.
PAUSE_NS = SECOND  # A longer silence is a pause in the recording.
ROWS_FOR_NEW_RATE = 50


@njit(cache=True)
def measure_period(time_ns: NDArray[np.int64], expected_ns: float) -> tuple[float, int, int]:
    """The period: the expected one, which may be NaN, unless the stamps speak against it.

    Also returns the tick of a clock so coarse that stamps repeat, else 0, and the rows used.
    """
    rows, rising, as_expected = 1, 0, 0
    while rows < len(time_ns):
        step_ns = time_ns[rows] - time_ns[rows - 1]
        if abs(step_ns) > PAUSE_NS and rows >= ROWS_FOR_NEW_RATE:
            break
        rising += step_ns > 0
        as_expected += abs(step_ns - expected_ns) < 0.01 * expected_ns
        rows += 1
    if rising == 0:
        return expected_ns, MS, rows
    tick_ns = _median_rise_ns(time_ns[:rows], rising)
    # Rows may be absent, so a tenth of the steps is enough to bear the expected period out.
    if 10 * as_expected > rising > 0.9 * (rows - 1) and tick_ns > 0.99 * expected_ns:
        return expected_ns, 0, rows
    total_ns = squares = 0.0
    steps = repeats = periods = 0
    for row in range(1, rows):
        step_ns = time_ns[row] - time_ns[row - 1]
        if 0 < step_ns < GAP_PERIODS * tick_ns:
            total_ns += step_ns
            squares += (step_ns - tick_ns) ** 2.0
            steps += 1
            periods += 1 + repeats
        repeats = repeats + 1 if step_ns == 0 else 0
    if steps == 0:
        return expected_ns, 0, rows
    if periods < 1.1 * steps:  # So few repeats are doubled rows, not a coarse clock.
        periods, tick_ns = steps, 0
    period_ns = total_ns / periods
    doubt = 0.001 + (2 * (squares / steps) ** 0.5 + tick_ns) / total_ns
    if abs(period_ns / expected_ns - 1) < 0.01 + doubt:
        return expected_ns, tick_ns, rows
    for grain_hz in (50.0, 10.0, 1.0):
        round_hz = np.rint(SECOND / period_ns / grain_hz) * grain_hz
        if abs(round_hz * period_ns / SECOND - 1) < min(doubt, 0.01):
            return SECOND / round_hz, tick_ns, rows
    return period_ns, tick_ns, rows


@njit(cache=True)
def _median_rise_ns(time_ns: NDArray[np.int64], rising: int) -> int:
    """By bisection, since numba takes seconds to compile a sort."""
    low_ns, high_ns = 0, 3600 * SECOND
    while low_ns < high_ns:
        middle_ns, below = (low_ns + high_ns) // 2, 0
        for row in range(1, len(time_ns)):
            below += 0 < time_ns[row] - time_ns[row - 1] <= middle_ns
        low_ns, high_ns = (low_ns, middle_ns) if 2 * below >= rising else (middle_ns + 1, high_ns)
    return low_ns
