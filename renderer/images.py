"""Reads image files."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from protocol.errors import InputError
from protocol.limits import MAX_SIDE_PX
from protocol.marks import Mark, Picture

_SCALED = "PNG", "PPM"
_WHITE_IS_ZERO = 0
Image.MAX_IMAGE_PIXELS = None  # The limit on a side is stricter, and has the better message.


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as stored:
            if max(stored.size) > MAX_SIDE_PX:
                raise InputError(
                    f"The image {path} has a side of over {MAX_SIDE_PX} pixels. Scale it down."
                )
            # Pillow scales a deep PNG or PGM to 16 bits. Others do not say which level is white.
            if stored.mode in ("I", "F") and not (stored.mode == "I" and stored.format in _SCALED):
                raise InputError(
                    f"The image {path} has signed or 32-bit levels. Save it with 8 or 16, unsigned."
                )
            yield stored
    except (OSError, SyntaxError, ValueError) as error:  # Pillow raises each for damage.
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"The image {path} cannot be read ({cause}). Check its name, or save it again as PNG."
        ) from None


def read_image(path: Path) -> Image.Image:
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):
            image = _from_deep_grey(image, getattr(stored, "tag_v2", {}))
    return image.convert("RGBA")


def _from_deep_grey(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """Pillow would clip these levels to white, and it leaves a TIFF's as they are stored."""
    levels, bits = np.asarray(image), tiff_tags.get(Tag.BitsPerSample, [16])[0]
    grey = Image.fromarray((levels >> bits - 8).astype(np.uint8))
    if tiff_tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        grey = ImageOps.invert(grey)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


def check_images(marks: Iterable[Mark], folder: str) -> None:
    """For displays that draw nothing: a pilot must find the missing file before a session does."""
    for path in {mark.path for mark in marks if type(mark) is Picture}:
        with _opened(Path(folder, path)):
            pass
