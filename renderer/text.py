"""Lays out text in any script: ICU breaks lines and words, HarfBuzz shapes and fills glyphs.

Drawing and measuring share one layout, and neither needs OpenGL.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import uharfbuzz as hb
from bidi import get_display
from icu4py.breakers import CharacterBreaker, LineBreaker, WordBreaker
from numpy.typing import NDArray

from protocol.display import Words
from protocol.errors import InputError
from protocol.geometry import Rect, enclosing
from protocol.marks import Lettering
from renderer.fonts import Font, find_font, font_for

_LOCALE = "und"
_NO_SCRIPT = (None, "Zyyy", "Zinh", "Zzzz")
_RIGHT_TO_LEFT = {"R", "AL", "RLE", "RLO", "RLI"}


class _Glyph(NamedTuple):
    font: Font
    number: int
    character: int  # The index in its paragraph of the first character that it stands for.
    advance_px: float
    right_px: float  # From the pen.
    up_px: float


class _Line(NamedTuple):
    paragraph: "_Paragraph"
    start: int
    end: int
    glyphs: list[_Glyph]  # From left to right.
    pens_px: list[float]  # Before each glyph, and after the last.
    middle_px: float


def _spans(pieces: Iterable[str], start: int = 0) -> Iterator[tuple[int, int]]:
    """The start and end of each. ICU's own offsets count an emoji as two characters."""
    return pairwise(accumulate(map(len, pieces), initial=start))


@cache
def _script(character: str) -> str:
    buffer = hb.Buffer()
    buffer.add_str(character)
    buffer.guess_segment_properties()
    return "" if buffer.script in _NO_SCRIPT else str(buffer.script)


def _levels(text: str) -> list[int]:
    """Each character's depth in the Unicode bidirectional algorithm: odd runs right to left."""
    if _RIGHT_TO_LEFT.isdisjoint(map(unicodedata.bidirectional, text)):
        return [0] * len(text)
    # The library's full algorithm gives its levels, one for each byte, only in this account.
    account = str(get_display(text, debug=True)).rpartition("levels: [")[2]
    by_byte = re.findall(r"Level\(\s*(\d+)", account)
    ends = accumulate(len(character.encode()) for character in text)
    return [int(by_byte[end - 1]) for end in ends]


class _Paragraph:
    def __init__(self, text: str, wanted: Font, size_px: float) -> None:
        self.text, self._size_px = text, size_px
        self._codes = [ord(character) for character in text]
        self._levels = _levels(text)
        self._fonts: list[Font] = []
        self.word_starts: set[int] = set()
        # A word comes from one font if any has all of it, or its letters would not join.
        for start, end in _spans(WordBreaker(text, _LOCALE)):
            self.word_starts.add(start)
            word = text[start:end]
            for part in [word] if font_for(word, wanted) else CharacterBreaker(word, _LOCALE):
                self._fonts += [font_for(part, wanted) or _refuse(part)] * len(part)
        # Spaces, digits and punctuation go with the script before them.
        self._scripts = [_script(character) for character in text]
        for i in range(1, len(text)):
            self._scripts[i] = self._scripts[i] or self._scripts[i - 1]

    def shape(self, start: int, end: int) -> list[_Glyph]:
        """The glyphs of one line, from left to right."""
        runs = []
        for (level, font, _), members in groupby(
            range(start, end), lambda i: (self._levels[i], self._fonts[i], self._scripts[i])
        ):
            indices = list(members)
            runs.append((level, self._shape_run(indices[0], len(indices), font, level)))
        for depth in range(max((level for level, _ in runs), default=0), 0, -1):
            groups = groupby([(run[0] >= depth, run) for run in runs], itemgetter(0))
            runs = [run for deep, group in groups for _, run in list(group)[:: -1 if deep else 1]]
        return [glyph for _, glyphs in runs for glyph in glyphs]

    def _shape_run(self, start: int, length: int, font: Font, level: int) -> list[_Glyph]:
        buffer = hb.Buffer()
        buffer.add_codepoints(self._codes[start : start + length])
        buffer.direction = "rtl" if level % 2 else "ltr"
        buffer.guess_segment_properties()
        # Joining "fi" into one glyph would shift the letters of a monospaced text.
        hb.shape(font.shaper, buffer, {"liga": buffer.script != "Latn"})
        px = self._size_px / font.face.upem
        return [
            _Glyph(
                font,
                info.codepoint,
                start + info.cluster,
                place.x_advance * px,
                place.x_offset * px,
                place.y_offset * px,
            )
            for info, place in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True)
        ]

    def wrap(self, width_px: float) -> Iterator[tuple[int, int]]:
        """The start and end of each line, without the spaces that end it."""
        advances_px = [0.0] * len(self.text)
        for glyph in self.shape(0, len(self.text)):
            advances_px[glyph.character] += glyph.advance_px
        reach_px = [0.0, *accumulate(advances_px)]

        def trimmed(start: int, end: int) -> tuple[int, int]:
            return start, start + len(self.text[start:end].rstrip())

        def fits(start: int, end: int) -> bool:
            return reach_px[trimmed(start, end)[1]] - reach_px[start] <= width_px + 1e-6

        line_start = 0
        for start, end in _spans(LineBreaker(self.text, _LOCALE)):
            pieces = [(start, end)]
            if not fits(start, end):  # A word wider than the block breaks between letters.
                pieces = list(_spans(CharacterBreaker(self.text[start:end], _LOCALE), start))
            for before, after in pieces:
                if before > line_start and not fits(line_start, after):
                    yield trimmed(line_start, before)
                    line_start = before
        yield trimmed(line_start, len(self.text))


def _refuse(characters: str) -> Font:
    names = " + ".join(
        f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in characters
    )
    raise InputError(
        f"No installed font has {characters!r} ({names}). Install a font for this script "
        "(on Debian: fonts-noto), or give the path of a font file that has it."
    )


def _lay_out(lettering: Lettering, folder: str) -> list[_Line]:
    font = find_font(lettering.font, folder)
    spans = [
        (paragraph, start, end)
        for text in lettering.text.expandtabs(4).splitlines()
        for paragraph in [_Paragraph(text, font, lettering.size_px)]
        for start, end in paragraph.wrap(lettering.width_px)
    ]
    x_px, y_px = lettering.center
    share_left = {"left": 0.0, "center": 0.5, "right": 1.0}[lettering.align]
    lines = []
    for row, (paragraph, start, end) in enumerate(spans):
        glyphs = paragraph.shape(start, end)
        advances_px = [glyph.advance_px for glyph in glyphs]
        spare_px = lettering.width_px - sum(advances_px)
        left_px = x_px - lettering.width_px / 2 + spare_px * share_left
        middle_px = y_px + (row - (len(spans) - 1) / 2) * lettering.line_spacing * lettering.size_px
        pens_px = list(accumulate(advances_px, initial=left_px))
        lines.append(_Line(paragraph, start, end, glyphs, pens_px, middle_px))
    return lines


def _word_spans(line: _Line) -> Iterator[tuple[int, int]]:
    """Words with their punctuation: between spaces, and by dictionary in scripts without them."""
    text, word_starts = line.paragraph.text, line.paragraph.word_starts
    for match in re.compile(r"\S+").finditer(text, line.start, line.end):
        start, end = match.span()
        may_break = {i for i, _ in _spans(LineBreaker(match[0], _LOCALE), start)}
        inner = [
            i
            for i in range(start + 1, end)
            if i in word_starts
            and i in may_break
            and unicodedata.category(text[i - 1]) != "Pd"
            and text[i - 1] != "/"
        ]
        yield from pairwise([start, *inner, end])


def measure_words(lettering: Lettering, folder: str) -> Words:
    """Each word's box is as wide as its letters' advances and as high as its line."""
    half_px = lettering.line_spacing * lettering.size_px / 2
    words, boxes = [], []
    for line in _lay_out(lettering, folder):
        top, bottom = line.middle_px - half_px, line.middle_px + half_px
        by_character: dict[int, list[Rect]] = {}
        for glyph, (left, right) in zip(line.glyphs, pairwise(line.pens_px), strict=True):
            by_character.setdefault(glyph.character, []).append(Rect(left, top, right, bottom))
        for start, end in _word_spans(line):
            if parts := [box for i in range(start, end) for box in by_character.get(i, ())]:
                words.append(line.paragraph.text[start:end])
                boxes.append(enclosing(parts))
    return Words(tuple(words), tuple(boxes))


class Ink:
    """A lettering's glyphs at `scale` times their size."""

    def __init__(self, lettering: Lettering, folder: str, scale: float) -> None:
        first = find_font(lettering.font, folder)
        extents = first.shaper.get_font_extents("ltr")
        drop_px = (extents.ascender + extents.descender) / 2 * lettering.size_px / first.face.upem
        self._size_px = lettering.size_px * scale
        # A baseline on a whole pixel keeps horizontal strokes alike from line to line.
        self._placed = [
            (
                glyph,
                (pen_px + glyph.right_px) * scale,
                round((line.middle_px + drop_px) * scale) - glyph.up_px * scale,
            )
            for line in _lay_out(lettering, folder)
            for glyph, pen_px in zip(line.glyphs, line.pens_px, strict=False)
        ]
        self.box = enclosing([self._outline(*each) for each in self._placed] or [Rect(0, 0, 0, 0)])

    def _outline(self, glyph: _Glyph, x_px: float, y_px: float) -> Rect:
        px = self._size_px / glyph.font.face.upem
        left, top, width, height = glyph.font.shaper.get_glyph_extents(glyph.number)
        return Rect(
            x_px + left * px,
            y_px - top * px,
            x_px + (left + width) * px,
            y_px - (top + height) * px,
        )

    def coverage(self, left: int, top: int, width: int, height: int) -> NDArray[np.uint8]:
        raster = hb.RasterDraw()
        raster.extents = hb.RasterExtents(left, top, width, height, width)
        for glyph, x_px, y_px in self._placed:
            px = self._size_px / glyph.font.face.upem
            raster.transform = (px, 0, 0, -px, x_px, y_px)
            raster.draw_glyph(glyph.font.shaper, glyph.number)
        return np.frombuffer(raster.render().buffer, np.uint8).reshape(height, width)
