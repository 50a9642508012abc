"""EyeLink ASC: the text that SR Research's edf2asc makes."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from protocol.clock import MS
from protocol.errors import InputError
from replay.formats.eyelink import Messages
from replay.formats.scan import Floats, Ints, scan_asc
from replay.formats.text import Place, chunks
from replay.parts import MAX_TIME_NS, Event, Eyes, Flaw, Part, Rows, Stride

NO_SAMPLES_HINT = "Convert the EDF again without edf2asc's -e or -ns (events only)."

_SIGNS = re.compile(
    rb"^(\*\* (CONVERTED FROM|TYPE: EDF)|(MSG|START|INPUT)[ \t]+\d[\d.,]*\s"
    rb"|SAMPLES\s+(GAZE|HREF|PUPIL)|[SE](FIX|SACC) [LR] )",
    re.MULTILINE,
)
# Without a header: a first row that ends in a status, or that is padded as edf2asc pads it.
_BARE_ROW = re.compile(
    rb"\s*\d+([.,]\d)?(([ \t]+[-\d.,]+){3,20}[ \t]+[.ICR]{3,5}|(\t +[-\d.,]+){2}\t *[\d.,]+)\s"
)
_NOT_PIXELS = {"HREF": "head-referenced units (HREF)", "PUPIL": "raw camera units (PUPIL)"}
# Each kind's count of values, and how many of them are kept.
_EVENTS = {"EFIX": ("fixation", 3, 3), "ESACC": ("saccade", 6, 4), "EBLINK": ("blink", 0, 0)}
_SKIPPED = {"SFIX", "SSACC", "SBLINK", "EVENTS", "PUPIL", "VPRESCALER", "**"}
_ROWS_TO_JUDGE = 32
_ONE_EYE_SHAPE, _TWO_EYES_SHAPE = 400, 700  # The least of each; see `scan_asc`.


def is_asc(head: bytes) -> bool:
    return bool(_SIGNS.search(head) or _BARE_ROW.match(head))


def read_asc(path: Path, stride: Stride) -> Iterator[Part | None]:
    parser, place = stride.recall("asc", lambda: (_Parser(path), Place()))
    for chunk in chunks(path, stride, place):
        if isinstance(chunk, Flaw):
            yield chunk
            break
        values, shapes, lines, others, place.line = scan_asc(
            np.frombuffer(chunk, np.uint8), place.line, stride.skims, parser.rate_hz or 0.0
        )
        taken = 0
        for start, end, number, rows_before in others.tolist():
            text = chunk[start:end].decode(errors="replace")
            word, rest = [*text.split(None, 1), "", ""][:2]
            if rows_before > taken and (word in ("START", "END", "SAMPLES") or not parser.shape):
                rows, taken = slice(taken, rows_before), rows_before
                parser.add_rows(values[rows], shapes[rows], lines[rows])
            if word and word not in _SKIPPED:
                parser.add_line(word, rest, number)
        if taken < len(lines):
            parser.add_rows(values[taken:], shapes[taken:], lines[taken:])
        yield from parser.take_parts()
        yield None
    parser.close_block()
    yield from parser.take_parts()


class _Parser:
    """Follows the blocks. A row counts only if it has the shape of most of its block's first rows.

    The flags on the SAMPLES line promise columns that real files lack, so they cannot say what a
    whole row looks like.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._parts: list[Part] = []
        self._messages = Messages()
        self._calibrating = False
        self._reset()

    def _reset(self) -> None:
        self.shape = 0  # Of the open block's rows, once it is known.
        self._start_line = 0
        self._eyes: Eyes = ""
        self.rate_hz: float | None = None
        self._prescaler = 1.0
        self._held: list[tuple[Floats, Ints, Ints]] = []

    def take_parts(self) -> list[Part]:
        parts, self._parts = self._parts, []
        return parts

    def add_line(self, word: str, rest: str, line: int) -> None:
        try:
            if word == "MSG":
                stamp, text = [*rest.split(None, 1), "", ""][:2]
                self._calibrating = text.startswith("!CAL")
                self._parts.append(self._messages.read(_stamp_ns(stamp), text.rstrip()))
            elif not self._add_fields(word, rest.split(), line) and not self._calibrating:
                raise ValueError
        except (ValueError, IndexError):
            self._parts.append(Flaw("Lines that cannot be read were skipped", line))

    def _add_fields(self, word: str, fields: list[str], line: int) -> bool:
        if word in _EVENTS:
            kind, count, kept = _EVENTS[word]
            # Under EVENTS HREF all values stand twice, gaze second. RES adds just two, at the end.
            first = 4 + count if len(fields) >= 4 + 2 * count else 4
            values = tuple([_value(fields[first + index]) for index in range(kept)])
            start_ns, end_ns = _stamp_ns(fields[1]), _stamp_ns(fields[2])
            self._parts.append(Event(kind, fields[0], start_ns, end_ns, values))
        elif word in ("INPUT", "BUTTON"):
            time_ns, values = _stamp_ns(fields[0]), tuple(map(_value, fields[1:]))
            self._parts.append(Event(word.lower(), "", time_ns, time_ns, values))
        elif word == "START":
            self.close_block()
            self._start_line, self._eyes = line, _named_eyes(fields)
        elif word == "SAMPLES":
            self._declare(fields, line)
        elif word == "PRESCALER":
            self._prescaler = float(max(1, min(int(fields[0]), 10_000)))
        elif word == "END":
            self.close_block(ended=True)
            self._messages.end_block()
        else:  # Between blocks stands the tracker's calibration report, in no fixed form.
            return not (self._start_line or self.shape)
        return True

    def _declare(self, flags: list[str], line: int) -> None:
        if units := _NOT_PIXELS.get(flags[0]):
            raise InputError(
                f"{self._path}, line {line}: the samples are in {units}, not screen pixels. "
                "Convert the EDF again with edf2asc -sg (Gaze, in the Visual EDF2ASC preferences)."
            )
        if self.shape or self._held:
            self.close_block()
        self._start_line = self._start_line or line
        eyes = _named_eyes(flags) or self._eyes
        if self._eyes and eyes != self._eyes:
            self._parts.append(
                Flaw("START and SAMPLES name different eyes; SAMPLES was used", line)
            )
        self._eyes = eyes
        self.rate_hz = _value(flags[flags.index("RATE") + 1]) if "RATE" in flags else None

    def add_rows(self, values: Floats, shapes: Ints, lines: Ints) -> None:
        if not self.shape:
            self._held.append((values, shapes, lines))
            if sum(len(held[1]) for held in self._held) >= _ROWS_TO_JUDGE:
                self._open_block()
            return
        if self._start_line:
            self._take_rows(values, shapes, lines)
        else:
            self._follow_shapes(values, shapes, lines)

    def _follow_shapes(self, values: Floats, shapes: Ints, lines: Ints) -> None:
        """Without a header, enough rows of another shape in a row start a block."""
        if self._held or (shapes != self.shape).any():
            held, self._held = [*self._held, (values, shapes, lines)], []
            values, shapes, lines = map(np.concatenate, zip(*held, strict=True))
        start = 0
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(shapes)) + 1, len(shapes)]):
            if shapes[first] == self.shape or shapes[first] < _ONE_EYE_SHAPE:
                continue
            if stop - first >= _ROWS_TO_JUDGE or stop == len(shapes):
                self._take_rows(values[start:first], shapes[start:first], lines[start:first])
                start = first
            if stop - first >= _ROWS_TO_JUDGE:
                self._eyes = ""
                self._declare_shape(int(shapes[first]), int(lines[first]))
            elif stop == len(shapes):  # The next rows will tell.
                self._held = [(values[first:], shapes[first:], lines[first:])]
                return
        self._take_rows(values[start:], shapes[start:], lines[start:])

    def _take_rows(self, values: Floats, shapes: Ints, lines: Ints) -> None:
        sound = (shapes == self.shape) & (values[:, 0] < MAX_TIME_NS / MS)
        if not sound.all():
            self._report_dropped(lines[~sound])
            values, lines = values[sound], lines[sound]
        time_ns = (values[:, 0] * MS + 0.5).astype(np.int64)
        self._parts.append(Rows(time_ns, np.ascontiguousarray(values[:, 1:]), lines))

    def _report_dropped(self, lines: Ints) -> None:
        text = "Sample rows with missing, extra or unreadable fields were dropped"
        self._parts.append(Flaw(text, int(lines[0]), len(lines)))

    def _open_block(self) -> None:
        held, self._held = self._held, []
        first = [shape for run in held for shape in run[1][:_ROWS_TO_JUDGE].tolist()]
        least = _TWO_EYES_SHAPE if self._eyes == "LR" else _ONE_EYE_SHAPE
        shapes = Counter(shape for shape in first[:_ROWS_TO_JUDGE] if shape >= least)
        shape, count = (shapes.most_common(1) or [(0, 0)])[0]
        if count < (1 if self._start_line else 2):
            for run in held:
                self._report_dropped(run[2])
            return
        self._declare_shape(shape, int(held[0][2][0]))
        for run in held:
            self.add_rows(*run)

    def _declare_shape(self, shape: int, line: int) -> None:
        leading, status = divmod(shape, 100)
        if not self._eyes:
            self._eyes = "LR" if leading >= 7 and status != 3 else ""
            eyes = "two eyes" if self._eyes else "one eye"
            text = f"A block has no header; {eyes} and the rate were inferred from its rows"
            self._parts.append(Flaw(text, line))
        self.shape = shape
        layout = self._messages.layout(self._eyes, self.rate_hz, self._prescaler)
        # Labs have edf2asc's -miss write 0 or -1 for the dot. The first EyeLink, whose rows have
        # no status, itself reports 0, 0 after a blink, outside its own count of the blink.
        if status > 0 and layout.offset_px == (0, 0):
            layout = replace(layout, origin_is_lost="without a pupil")
        self._parts.append(layout)

    def close_block(self, ended: bool = False) -> None:
        if self._held and not self.shape:
            self._open_block()
        for run in self._held:
            self._report_dropped(run[2])
        if self._start_line and not self.shape:
            self._parts.append(self._messages.layout(self._eyes, self.rate_hz))
        if self._start_line and not ended:
            self._parts.append(Flaw("A block has no END; it may be cut short", self._start_line))
        self._reset()


def _named_eyes(flags: list[str]) -> Eyes:
    if "LEFT" in flags:
        return "LR" if "RIGHT" in flags else "L"
    return "R" if "RIGHT" in flags else ""


def _value(field: str) -> float:
    return math.nan if field == "." else float(field.replace(",", "."))


def _stamp_ns(field: str) -> int:
    if not abs(stamp_ns := _value(field) * MS) < MAX_TIME_NS:
        raise ValueError
    return round(stamp_ns)
