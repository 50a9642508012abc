"""Kernels that turn lines of text into numbers.

They share one file because numba's cache does not notice a change to a callee in another.
Every chunk ends in a line feed, which stops each inner loop.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from replay.parts import ROWS_BEFORE_SKIMMING

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _DOT, _ZERO, _NINE, _E = b'\t\n\r "+,-.09e'
_POWERS = 10.0 ** np.arange(309)
_LOWER_CASE = 0x20
_NAN = int.from_bytes(b"nan", "big")
_INTERPOLATED = ord("i")  # Pupil-only tracking has a status of one character: a dot, or this.
_SAMPLES, _RATE = (int.from_bytes(word, "big") for word in (b"SAM", b"RATE"))
_BLOCK_EDGES = int.from_bytes(b"STA", "big"), int.from_bytes(b"END", "big")
_EVENTS = tuple(int.from_bytes(a + b, "big") for a in (b"S", b"E") for b in (b"FI", b"SA", b"BL"))

_F = TypeVar("_F")


def _helper(function: _F) -> _F:
    """Without reference counts and checks for division by zero, a row takes under half as long."""
    options: Any = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
    return cast(_F, njit(cache=True, **options)(function))


@_helper
def _byte(text: Bytes, at: int) -> int:
    """An unsigned index spares the test for a negative one."""
    byte: int = text[np.uintp(at)]
    return byte


@_helper
def _number(text: Bytes, at: int, decimal: int, other_decimal: int) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends: at `at` if there is none."""
    start, sign = at, 1.0
    if _byte(text, at) == _MINUS or _byte(text, at) == _PLUS:
        sign = -1.0 if _byte(text, at) == _MINUS else 1.0
        at += 1
    value, digits, exponent = 0.0, 0, 0
    while _ZERO <= _byte(text, at) <= _NINE:
        value = value * 10 + (_byte(text, at) - _ZERO)
        digits += 1
        at += 1
    if _byte(text, at) == decimal or _byte(text, at) == other_decimal:
        at += 1
        while _ZERO <= _byte(text, at) <= _NINE:
            value = value * 10 + (_byte(text, at) - _ZERO)
            digits += 1
            exponent -= 1
            at += 1
    if digits == 0:
        return np.nan, start
    if _byte(text, at) | _LOWER_CASE == _E:
        end = at + 2 if _byte(text, at + 1) == _MINUS or _byte(text, at + 1) == _PLUS else at + 1
        direction, power = -1 if _byte(text, at + 1) == _MINUS else 1, 0
        while _ZERO <= _byte(text, end) <= _NINE and power < 1000:
            power = power * 10 + (_byte(text, end) - _ZERO)
            end += 1
            at = end
        exponent += direction * power
    scale = _POWERS[min(abs(exponent), 308)]
    return sign * (value / scale if exponent < 0 else value * scale), at


@_helper
def _count_lines(text: Bytes) -> int:
    """A count that fits a byte lets the processor take on 32 bytes at once."""
    count, whole = 0, len(text) - len(text) % 128
    for start in range(0, whole, 128):
        part = np.uint8(0)
        for at in range(128):
            part = np.uint8(part + np.uint8(_byte(text, start + at) == _LF))
        count += int(part)
    for at in range(whole, len(text)):
        count += _byte(text, at) == _LF
    return count


@_helper
def _line_end(text: Bytes, at: int) -> int:
    while _byte(text, at) != _LF:
        at += 1
    return at


@_helper
def _word(text: Bytes, at: int, length: int) -> int:
    """Up to eight bytes as one number, which sorts as the text does."""
    word: Any = 0
    if at + length <= len(text):
        for index in range(length):
            word = word << 8 | np.int64(_byte(text, at + index))
    return int(word)


@_helper
def _declared_rate_hz(text: Bytes, start: int, end: int) -> float:
    for at in range(start, end - 5):
        if _word(text, at, 4) == _RATE:
            return _number(text, at + 5 + (_byte(text, at + 5) == _SPACE), _DOT, _COMMA)[0]
    return 0.0


@_helper
def _leap(text: Bytes, at: int, most_repeats: int) -> tuple[int, int]:
    """From a row, over events and over rows of its length whose stamps keep rising.

    Returns where the fourth stamp from their end starts, and how many lines further down. The
    last few are needed to tell a stray stamp from a clock that starts again.
    """
    length, width = _line_end(text, at) + 1 - at, 0
    while _byte(text, at + width) > _SPACE:
        width += 1
    if length < 16 or not 0 < width < 15:
        return at, 0
    # The stamp and the blank after it, in two overlapping halves.
    spare, low_at = 8 * max(0, 7 - width), max(0, width - 7)
    high, low = _word(text, at, 8) >> spare, _word(text, at + low_at, 8) >> spare
    last = second = third = fourth = at, 0
    lines, repeats, at = 1, 0, at + length
    while at + length <= len(text):
        if _ZERO <= _byte(text, at) <= _NINE:
            last_high, last_low = high, low
            high, low = _word(text, at, 8) >> spare, _word(text, at + low_at, 8) >> spare
            is_alike = _byte(text, at + length - 1) == _LF and low & 0xFF == last_low & 0xFF
            repeats = repeats + 1 if high == last_high and low == last_low else 0
            falls = high < last_high or (high == last_high and low < last_low)
            if falls or repeats > most_repeats or not is_alike:
                break
            if repeats == 0:
                last, second, third, fourth = (at, lines), last, second, third
            at += length
        elif _word(text, at, 3) in _EVENTS:
            at = _line_end(text, at) + 1
        else:
            break
        lines += 1
    return fourth


@njit(cache=True, error_model="numpy")
def scan_asc(
    text: Bytes, first_line: int, skims: bool, rate_hz: float
) -> tuple[Floats, Ints, Ints, Ints, int]:
    """Split an ASC chunk into sample rows and other lines.

    Returns each row's first seven values, its shape and its line; for each other line its start,
    end, line and the count of rows before it; and the next chunk's first line.
    A shape is 100 times the count of leading values, plus the length of the status that follows
    them (99 if more follows than a remote target explains), or -1 if the row cannot be read.

    Skimming leaves out most rows of a block that declares its rate, since only a falling stamp can
    split such a block. `rate_hz` is that of the block in which the chunk starts, or 0.
    """
    capacity = _count_lines(text)
    values, others = np.empty((capacity, 7)), np.empty((capacity, 4), np.int64)
    shapes, lines = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    at = rows = other = steady = 0
    line = first_line
    while line < first_line + capacity:
        if at == len(text):  # A line feed lay inside what was leapt over as one row.
            at, rows, other, line, skims = 0, 0, 0, first_line, False
        if not _ZERO <= _byte(text, at) <= _NINE:
            end = _line_end(text, at)
            others[other, 0], others[other, 1] = at, end
            others[other, 2], others[other, 3] = line, rows
            start = _word(text, at, 3)
            if start == _SAMPLES:
                rate_hz, steady = _declared_rate_hz(text, at, end), 0
            elif start in _BLOCK_EDGES:
                rate_hz = 0.0
            other, line, at = other + 1, line + 1, end + 1
            continue
        row_at = at
        leading = trailing = status = 0
        readable = True
        while _byte(text, at) != _LF:
            # edf2asc writes decimal commas under some locales.
            value, end = _number(text, at, _DOT, _COMMA)
            is_value = end > at and _byte(text, end) <= _SPACE
            if not is_value:
                value, end, word, has_digit = np.nan, at, 0, False
                while _byte(text, end) > _SPACE:
                    word = word << 8 | _byte(text, end) | _LOWER_CASE
                    has_digit |= _ZERO <= _byte(text, end) <= _NINE
                    end += 1
                is_value = word in (_DOT, _NAN, _INTERPOLATED)
                readable &= not has_digit or trailing > 0
            if is_value and trailing == 0:
                if leading < 7:
                    values[rows, leading] = value
                leading += 1
            else:
                status = status or min(end - at, 98)
                trailing += 1
            at = end
            while _byte(text, at) <= _SPACE and _byte(text, at) != _LF:
                readable &= (
                    _byte(text, at) == _SPACE or _byte(text, at) == _TAB or _byte(text, at) == _CR
                )
                at += 1
        for column in range(leading, 7):
            values[rows, column] = np.nan
        shapes[rows] = leading * 100 + (99 if trailing > 5 else status) if readable else -1
        lines[rows] = line
        step_ms = values[rows, 0] - values[rows - 1, 0] if rows > 0 and shapes[rows] > 0 else -1.0
        steady = steady + 1 if step_ms >= 0 else 0
        rows, line, at = rows + 1, line + 1, at + 1
        if skims and rate_hz > 0 and step_ms > 0 and steady > ROWS_BEFORE_SKIMMING:
            row_at, passed = _leap(text, row_at, int(rate_hz > 1000 and step_ms <= 1))
            if passed:
                line, at = line + passed - 1, row_at
    return values[:rows], shapes[:rows], lines[:rows], others[:other], first_line + capacity


@njit(cache=True, error_model="numpy")
def word_code(text: Bytes, start: int, end: int) -> float:
    """A hash that ignores letter case and that a float holds exactly."""
    code = 0
    for at in range(start, end):
        code = (code * 1_000_003 + (_byte(text, at) | _LOWER_CASE)) & (2**52 - 1)
    return float(code)


@_helper
def _cell(text: Bytes, at: int, separator: int) -> tuple[int, int, int]:
    """Where a cell's content starts and ends, and where its separator or the line feed stands."""
    blanks_separate = separator == _SPACE
    while _byte(text, at) == _SPACE or (_byte(text, at) == _TAB and separator != _TAB):
        at += 1
    start, quoted, inside = at, _byte(text, at) == _QUOTE, False
    while _byte(text, at) != _LF:
        inside ^= quoted and _byte(text, at) == _QUOTE
        if not inside and (
            _byte(text, at) == separator or (blanks_separate and _byte(text, at) == _TAB)
        ):
            break
        at += 1
    end = at
    while end > start and _byte(text, end - 1) <= _SPACE:
        end -= 1
    if quoted and end - start > 1 and _byte(text, end - 1) == _QUOTE:
        return start + 1, end - 1, at
    return start, end, at


@njit(cache=True, error_model="numpy")
def scan_table(
    text: Bytes,
    first_line: int,
    separator: int,
    decimals: tuple[int, int],
    slots: Ints,
    label_slot: int,
    words: Floats,
) -> tuple[Floats, Ints, int]:
    """Read the rows of a table that hold anything. `slots` sends each column to a value, or is -1.

    `words` pairs the codes of known words with their values; the label's value is its code.
    Returns the values, with the label's last; for each row its line, start, end, count of cells,
    count up to its last filled cell, and 1 if it holds an unknown word; and the next first line.
    """
    capacity = _count_lines(text)
    values, shapes = np.empty((capacity, label_slot + 1)), np.empty((capacity, 6), np.int64)
    at = rows = 0
    for line in range(first_line, first_line + capacity):
        for slot in range(label_slot + 1):
            values[rows, slot] = np.nan
        shapes[rows, 0], shapes[rows, 1], shapes[rows, 5] = line, at, 0
        cells = filled = 0
        while True:
            start, end, at = _cell(text, at, separator)
            slot = slots[cells] if cells < len(slots) else -1
            cells += 1
            if end > start:
                filled = cells
            if end > start and slot >= 0:
                value, number_end = _number(text, start, decimals[0], decimals[1])
                if number_end != end or slot == label_slot:
                    value, unknown = word_code(text, start, end), slot != label_slot
                    for word in range(len(words)):
                        if unknown and value == words[word, 0]:
                            value, unknown = words[word, 1], False
                    shapes[rows, 5] |= unknown
                values[rows, slot] = value
            if _byte(text, at) == _LF:
                break
            at += 1
        shapes[rows, 2], shapes[rows, 4] = at, filled
        shapes[rows, 3] = filled if separator == _SPACE else cells
        rows += filled > 0
        at += 1
    return values[:rows], shapes[:rows], first_line + capacity
