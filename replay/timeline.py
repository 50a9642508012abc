"""From any reader's rows to samples: the true period, sound stamps and one position."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.clock import MS, SECOND
from protocol.errors import InputError
from protocol.limits import MAX_SAMPLE_RATE_HZ
from protocol.samples import SAMPLE, Eye, Samples
from replay.parts import Event, Flaw, Layout, Message, Part, Rows, join_rows

_ROWS_FOR_RATE = 500
_LOOKAHEAD = 2  # Rows that must follow a stamp before it can be told from a stray one.
_NO_STAMP = -(2**62)
_EYELINK_NO_DATA = -32768.0
_FAR_PX = 1e7  # EyeLink writes 1e8 for a lost position.


@dataclass(frozen=True)
class Block:
    number: int  # From 1, in file order.
    layout: Layout
    period_ns: float  # NaN for a block without samples.


class Piece(NamedTuple):
    """Consecutive samples of one block. Their `time_ns` and `received_ns` are `tracker_ns`."""

    block: Block
    samples: Samples
    trial: int  # The block's number or, where spans between messages are chosen, the span's.


Item = Block | Piece | Message | Event | Flaw


def assemble(parts: Iterable[Part | None], eye: Eye, path: Path) -> Iterator[Item | None]:
    timeline = _Timeline(eye, path)
    for part in parts:
        if isinstance(part, Rows):
            yield from timeline.add(part)
        elif isinstance(part, Layout):
            yield from timeline.close_block()
            timeline.layout = part
        else:
            yield part
    yield from timeline.close_block()


class _Timeline:
    def __init__(self, eye: Eye, path: Path) -> None:
        self.layout: Layout | None = None
        self._eye, self._path = eye, path
        self._held: list[Rows] = []
        self._held_rows = 0
        self._block: Block | None = None
        self._blocks = 0
        self._period_ns, self._tick_ns = np.nan, 0
        self._last = np.array([_NO_STAMP, 0])  # The last sound stamp, and how often it repeated.

    def add(self, rows: Rows) -> Iterator[Item | None]:
        self._held.append(rows)
        self._held_rows += len(rows.lines)
        if self._held_rows > (_LOOKAHEAD if self._block else _ROWS_FOR_RATE):
            yield from self._release(keep=_LOOKAHEAD)

    def close_block(self) -> Iterator[Item | None]:
        if self._held_rows:
            yield from self._release(keep=0)
        elif self.layout and not self._block:
            self._blocks += 1
            yield Block(self._blocks, self.layout, np.nan)
        self._block, self._held = None, []

    def _release(self, keep: int) -> Iterator[Item | None]:
        assert self.layout
        time_ns, gaze, lines = join_rows(self._held)
        eyes, scale, offset_px = self.layout.eyes, self.layout.scale, self.layout.offset_px
        use = (self._eye != "right" or not eyes, self._eye != "left")
        at, stop = 0, len(lines) - keep
        while at < stop:
            if not self._block:
                yield from self._open_block(time_ns[at : at + _ROWS_FOR_RATE], int(lines[at]))
            assert self._block
            samples = np.empty(stop - at, SAMPLE)
            at, count, strays, first_stray = _fill(
                samples, time_ns, gaze, at, self._last, self._period_ns, self._tick_ns,
                (eyes != "R", "R" in eyes), use, (*scale, *offset_px),
            )  # fmt: skip
            if strays:
                text = "Rows whose time is out of order or repeated were dropped"
                yield Flaw(text, int(lines[first_stray]), strays)
            if count:
                yield Piece(self._block, samples[:count], self._blocks)
            if at < stop:
                self._block = None
        self._held, self._held_rows = [Rows(time_ns[stop:], gaze[stop:], lines[stop:])], keep

    def _open_block(self, time_ns: NDArray[np.int64], line: int) -> Iterator[Item | None]:
        assert self.layout
        yield None
        declared_hz = self.layout.rate_hz or 0.0
        declared_ns = SECOND / declared_hz if 0 < declared_hz <= MAX_SAMPLE_RATE_HZ else np.nan
        period_ns, self._tick_ns = measure_period(time_ns, declared_ns)
        if period_ns > 0:
            self._period_ns = period_ns
        if not self._period_ns >= SECOND / MAX_SAMPLE_RATE_HZ:
            cause = "do not advance, so they give no rate"
            if self._period_ns > 0:
                cause = f"give {SECOND / self._period_ns:.0f} Hz, more than any tracker"
            raise InputError(
                f"{self._path}, line {line}: the time stamps {cause}. "
                "Check the time column and its unit."
            )
        if abs(period_ns - declared_ns) > 0:
            text = f"{declared_hz:g} Hz is declared, but the stamps give {SECOND / period_ns:g} Hz"
            yield Flaw(f"{text}, which was used", line)
        if time_ns[0] < self._last[0]:
            yield Flaw("A block starts before the last one ended; file order was kept", line)
        self._last[:] = _NO_STAMP, 0
        self._blocks += 1
        self._block = Block(self._blocks, self.layout, self._period_ns)
        yield self._block


@njit(cache=True)
def measure_period(time_ns: NDArray[np.int64], declared_ns: float) -> tuple[float, int]:
    """The period, and the tick of the stamps: their usual step, which is longer if they repeat.

    The period is NaN if nothing gives one.
    """
    # The median step is found by counting, since numba takes seconds to compile a sort.
    tick_ns, lead, forward, declared = 0, -1, 0, 0
    for i in range(1, len(time_ns)):
        forward += time_ns[i] > time_ns[i - 1]
        declared += abs(time_ns[i] - time_ns[i - 1] - declared_ns) < 0.01 * declared_ns
    low, high = 0, 3600 * SECOND
    while forward and low < high:
        tick_ns, lead = (low + high) // 2, 0
        for i in range(1, len(time_ns)):
            lead += 0 < time_ns[i] - time_ns[i - 1] <= tick_ns
        low, high = (low, tick_ns) if 2 * lead >= forward else (tick_ns + 1, high)
    tick_ns = low
    if forward == 0:
        return declared_ns, MS
    # Rows may be missing, so a tenth of the steps is enough to bear out the declared rate.
    if 10 * declared > forward > 0.9 * (len(time_ns) - 1) and tick_ns > 0.99 * declared_ns:
        return declared_ns, 0
    # Pauses are left out. Repeats count, but only between two steps, where their run is whole.
    total_ns, squares, steps, repeats, count = 0.0, 0.0, 0, 0, 0
    for i in range(1, len(time_ns)):
        step_ns = time_ns[i] - time_ns[i - 1]
        if step_ns == 0:
            repeats += 1
            continue
        if 0 < step_ns < 1.75 * tick_ns:
            total_ns += step_ns
            squares += (step_ns - tick_ns) ** 2.0
            steps += 1
            count += 1 + repeats
        repeats = 0
    if steps == 0:
        return declared_ns, 0
    if count < 1.1 * steps:  # So few repeats are doubled rows, not a coarse clock.
        count, tick_ns = steps, 0
    period_ns = total_ns / count
    doubt = 0.001 + (2 * (squares / steps) ** 0.5 + tick_ns) / total_ns
    if abs(period_ns / declared_ns - 1) < 0.01 + doubt:
        return declared_ns, tick_ns
    for grain_hz in (50.0, 10.0, 1.0):
        round_hz = np.rint(SECOND / period_ns / grain_hz) * grain_hz
        if abs(round_hz * period_ns / SECOND - 1) < min(doubt, 0.01):
            return SECOND / round_hz, tick_ns
    return period_ns, tick_ns


@njit(cache=True)
def _fill(
    samples: Samples,
    time_ns: NDArray[np.int64],
    gaze: NDArray[np.float64],
    start: int,
    last: NDArray[np.int64],
    period_ns: float,
    tick_ns: int,
    recorded: tuple[bool, bool],
    used: tuple[bool, bool],
    to_pixels: tuple[float, float, float, float],
) -> tuple[int, int, int, int]:
    """Fill `samples` from row `start` on, until they are used up or the clock starts again.

    Returns the next row, the count of samples, the count of stray rows and the first of those.
    """
    count = strays = first_stray = 0
    for row in range(start, start + len(samples)):
        stamp = time_ns[row]
        ahead = len(time_ns) - 1 - row
        second, third = time_ns[row + min(ahead, 1)], time_ns[row + min(ahead, 2)]
        if stamp < last[0] and ahead >= 2 and stamp <= second <= third < last[0] and stamp < third:
            return row, count, strays, first_stray
        repeats = last[1] + 1 if stamp == last[0] else 0
        too_early = stamp < last[0] or (repeats > 0 and repeats * period_ns > tick_ns - 1)
        too_late = last[0] <= second < stamp and last[0] < third < stamp
        if too_early or too_late:
            first_stray = first_stray if strays else row
            strays += 1
            continue
        last[0], last[1] = stamp, repeats
        sample = samples[count]
        count += 1
        stamp += round(repeats * period_ns)
        sample["time_ns"] = sample["tracker_ns"] = sample["received_ns"] = stamp
        sample["period_ns"] = period_ns
        sum_x = sum_y = 0.0
        valid = column = 0
        for side in range(2):
            x = y = pupil = np.nan
            if recorded[side]:
                x, y, pupil = gaze[row, column], gaze[row, column + 1], gaze[row, column + 2]
                column += 3
            if abs(x) < _FAR_PX and abs(y) < _FAR_PX and x != _EYELINK_NO_DATA:
                x, y = x * to_pixels[0] + to_pixels[2], y * to_pixels[1] + to_pixels[3]
                if used[side]:
                    sum_x, sum_y, valid = sum_x + x, sum_y + y, valid + 1
            else:
                x = y = pupil = np.nan
            triple = sample["right"] if side else sample["left"]
            triple[0], triple[1], triple[2] = x, y, pupil if pupil > 0 else np.nan
        sample["x_px"] = sum_x / valid if valid else np.nan
        sample["y_px"] = sum_y / valid if valid else np.nan
    return start + len(samples), count, strays, first_stray
