"""From any reader's rows to samples: the true period, sound stamps and one position."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.clock import NEVER_NS, SECOND
from protocol.errors import InputError
from protocol.limits import MAX_SAMPLE_RATE_HZ, MAX_SIDE_PX
from protocol.samples import SAMPLE, Samples
from replay.options import ReadOptions
from replay.parts import Event, Flaw, Layout, Message, Part, Rows, Stride, join_rows
from replay.period import PAUSE_NS, ROWS_FOR_NEW_RATE, measure_period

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


def assemble(
    parts: Iterable[Part | Item | None], options: ReadOptions, path: Path, stride: Stride
) -> Iterator[Item | None]:
    timeline = stride.recall("timeline", lambda: _Timeline(options, path))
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
    """Holds rows back until it can judge them, so that no result depends on the stride."""

    def __init__(self, options: ReadOptions, path: Path) -> None:
        self.layout: Layout | None = None
        self._eye, self._path = options.eye, path
        self._lost = np.nan if options.lost_value is None else float(options.lost_value)
        self._held: list[Rows] = []
        self._held_rows = 0
        self._block: Block | None = None
        self._blocks = 0
        self._screen_px: tuple[int, int] | None = None
        self._needs_rate = True
        self._period_ns, self._tick_ns = np.nan, 0
        self._last = np.array([_NO_STAMP, 0])  # The last sound stamp, and how often it repeated.

    def add(self, rows: Rows) -> Iterator[Item | None]:
        self._held.append(rows)
        self._held_rows += len(rows.lines)
        if self._held_rows > (_ROWS_FOR_RATE if self._needs_rate else _LOOKAHEAD):
            yield from self._release(keep=_LOOKAHEAD)

    def close_block(self) -> Iterator[Item | None]:
        if self._held_rows:
            yield from self._release(keep=0)
        elif self.layout and not self._block:
            self._blocks += 1
            yield Block(self._blocks, self.layout, np.nan)
        self._block, self._needs_rate, self._held = None, True, []

    def _release(self, keep: int) -> Iterator[Item | None]:
        layout = self.layout
        assert layout
        time_ns, gaze, lines = join_rows(self._held)
        recorded = (layout.eyes != "R", "R" in layout.eyes)
        used = (self._eye != "right" or not layout.eyes, self._eye != "left")
        origin_is_lost = layout.origin_is_lost != "never", layout.origin_is_lost == "always"
        # Without a header for each block, a new rate can only be found out after a pause.
        pause_ns = NEVER_NS if layout.rate_hz else PAUSE_NS
        at, stop = 0, len(lines) - keep
        samples = np.empty(stop, SAMPLE)
        while at < stop:
            if self._needs_rate:
                if keep and len(lines) - at < _ROWS_FOR_RATE:
                    break
                yield None
                yield from self._settle_rate(time_ns[at : at + _ROWS_FOR_RATE], int(lines[at]))
            assert self._block
            start = at
            at, count, strays, first_stray = _fill(
                samples[at:], time_ns, gaze, at, self._last,
                self._period_ns, self._tick_ns, pause_ns,
                recorded, used, (*layout.scale, *layout.offset_px), self._lost, origin_is_lost,
            )  # fmt: skip
            if strays:
                text = "Rows whose time is out of order or repeated were dropped"
                yield Flaw(text, int(lines[first_stray]), strays)
            if count:
                yield Piece(self._block, samples[start : start + count], self._blocks)
            self._needs_rate = at < stop
        self._held, self._held_rows = [Rows(time_ns[at:], gaze[at:], lines[at:])], len(lines) - at

    def _settle_rate(self, time_ns: NDArray[np.int64], line: int) -> Iterator[Item]:
        """At a block's start, after a pause, or where the clock starts again."""
        assert self.layout
        self._needs_rate = False
        stated_hz = self.layout.rate_hz or 0.0
        stated_ns = SECOND / stated_hz if 1 <= stated_hz <= MAX_SAMPLE_RATE_HZ else np.nan
        runs_back, self._last[:] = time_ns[0] < self._last[0], (_NO_STAMP, 0)
        period_ns, tick_ns, rows = measure_period(
            time_ns, stated_ns if stated_ns > 0 else self._period_ns
        )
        if self._block and not runs_back:
            if rows < ROWS_FOR_NEW_RATE or not abs(period_ns / self._period_ns - 1) > 0.15:
                return
            yield Flaw("The rate changes after a pause, so a new block starts", line)
        self._period_ns = period_ns if period_ns > 0 else self.layout.likely_period_ns
        self._tick_ns = tick_ns
        if not self._period_ns >= SECOND / MAX_SAMPLE_RATE_HZ:
            cause = "do not advance, so they give no rate"
            if self._period_ns > 0:
                cause = f"give {SECOND / self._period_ns:.0f} Hz, more than any tracker"
            raise InputError(
                f"{self._path}, line {line}: the time stamps {cause}. "
                "Check the time column and its unit."
            )
        if abs(period_ns - stated_ns) > 0:
            text = f"{stated_hz:g} Hz is declared, but the stamps give {SECOND / period_ns:g} Hz"
            yield Flaw(f"{text}, which was used", line)
        if runs_back:
            yield Flaw("A block starts before the last one ended; file order was kept", line)
        yield from (Flaw(text, line) for text in self._remarks(self.layout))
        self._blocks += 1
        self._block = Block(self._blocks, self.layout, self._period_ns)
        yield self._block

    def _remarks(self, layout: Layout) -> Iterator[str]:
        self._screen_px = self._screen_px or layout.screen_px
        if layout.screen_px != self._screen_px:
            yield "The screen's size changes between blocks; the first was kept"
        if layout.scale != (1, 1) or layout.offset_px != (0, 0):
            yield "Positions were converted to pixels from the top left"
        if self._eye != "both" and layout.eyes and self._eye[0].upper() not in layout.eyes:
            yield f"A block lacks the {self._eye} eye, so its samples count as missing"


@njit(cache=True)
def _fill(
    samples: Samples,
    time_ns: NDArray[np.int64],
    gaze: NDArray[np.float64],
    start: int,
    last: NDArray[np.int64],
    period_ns: float,
    tick_ns: int,
    pause_ns: int,
    recorded: tuple[bool, bool],
    used: tuple[bool, bool],
    to_pixels: tuple[float, float, float, float],
    lost_mark: float,
    origin_is_lost: tuple[bool, bool],  # Without a pupil, and with one.
) -> tuple[int, int, int, int]:
    """Fill `samples` from row `start` on, until they are used up, or up to a pause or a new clock.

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
        if last[0] != _NO_STAMP and stamp - last[0] > pause_ns + period_ns:
            return row, count, strays, first_stray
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
            marked = x == _EYELINK_NO_DATA
            if x == y:
                is_origin = round(x, 3) in (0.0, -1.0, -999.0)  # Some labs write 0.0001 for 0.
                marked = x == lost_mark or abs(x) > MAX_SIDE_PX  # As 9999 is.
                marked |= is_origin and origin_is_lost[int(pupil > 0)]
            if abs(x) < _FAR_PX and abs(y) < _FAR_PX and not marked:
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
