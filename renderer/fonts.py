"""Finds a font by family or file, and another for characters that it lacks."""

import os
import unicodedata
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path

import uharfbuzz as hb

from protocol.errors import InputError

_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    "%WINDIR%/Fonts",
    "%LOCALAPPDATA%/Microsoft/Windows/Fonts",
)
_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
_DEFAULTS = ("DejaVu Sans", "Arial", "Liberation Sans", "Helvetica", "Noto Sans")
_FAMILY_NAME, _STYLE_NAME, _FULL_NAME = 1, 2, 4


@dataclass(eq=False)
class Font:
    face: hb.Face

    @cached_property
    def shaper(self) -> hb.Font:
        return hb.Font(self.face)

    def name(self, which: int = _FAMILY_NAME) -> str:
        return self.face.get_name(which, "en") or ""

    def covers(self, characters: str) -> bool:
        # Joiners, direction marks and variation selectors need no glyph.
        return all(
            self.shaper.get_nominal_glyph(ord(each))
            for each in unicodedata.normalize("NFC", characters)
            if unicodedata.category(each) not in ("Cf", "Zs")
            and "VARIATION SELECTOR" not in unicodedata.name(each, "")
        )


def _read(path: Path) -> list[Font]:
    """Those fonts of a file that have outlines."""
    try:
        blob = hb.Blob.from_file_path(str(path))
    except hb.HarfBuzzError:
        return []
    faces = [hb.Face(blob, index) for index in range(hb.Face(blob).count)]
    return [
        Font(face)
        for face in faces
        if {"glyf", "CFF ", "CFF2"} & {*face.table_tags}
        and not (face.has_color_png or face.has_color_svg)
    ]


@cache
def _installed() -> list[Font]:
    """The system's fonts, best fallback first: upright, of normal weight and without serifs."""

    def rank(font: Font) -> tuple[bool, int, bool, str]:
        family = font.name()
        return (
            font.name(_STYLE_NAME) not in ("Regular", "Book", "Normal", "Roman"),
            _DEFAULTS.index(family) if family in _DEFAULTS else len(_DEFAULTS),
            "Sans" not in family,
            family,
        )

    folders = [Path(os.path.expandvars(folder)).expanduser() for folder in _FOLDERS]
    paths = [path for folder in folders if folder.is_absolute() for path in folder.rglob("*")]
    fonts = [
        font for path in sorted(paths) if path.suffix.lower() in _SUFFIXES for font in _read(path)
    ]
    # macOS hides fonts behind a dot, among them one that has a box for every character.
    return sorted((font for font in fonts if not font.name().startswith(".")), key=rank)


@cache
def find_font(name: str, folder: str) -> Font:
    """By family ("Arial"), full name ("Arial Bold") or file; the default for an empty name."""
    if name.lower().endswith(_SUFFIXES):
        if fonts := _read(Path(folder, name)):
            return fonts[0]
        raise InputError(
            f"The font file {Path(folder, name)} is missing or holds no outline font. "
            "Give the path of a .ttf or .otf file."
        )
    if not _installed():
        raise InputError("No font is installed. Install one (on Debian: fonts-dejavu-core).")
    for font in _installed():
        if name.casefold() in ("", font.name().casefold(), font.name(_FULL_NAME).casefold()):
            return font
    similar = get_close_matches(name, {font.name() for font in _installed()}, cutoff=0)
    raise InputError(
        f"The font {name!r} is not installed. Install it, give the path of its file, "
        f"or choose another, such as {', '.join(similar)}."
    )


@cache
def font_for(characters: str, wanted: Font) -> Font | None:
    """The wanted font if it has all these characters, or else the best one that does."""
    if wanted.covers(characters):
        return wanted
    return next((font for font in _installed() if font.covers(characters)), None)
