"""Reads image files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from protocol.errors import InputError
from protocol.limits import MAX_SIDE_PX
from protocol.marks import Mark, Picture

_SCALED = "PNG", "PPM"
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
                raise InputError(f"The image {path} has 32-bit levels. Save it with 8 or 16.")
            yield stored
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"The image {path} cannot be read ({cause}). Check its name, or save it again as PNG."
        ) from None


def read_image(path: Path) -> Image.Image:
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # Pillow's conversion would clip these levels to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA")


def check_images(marks: Iterable[Mark], folder: str) -> None:
    """For displays that draw nothing: a pilot must find the missing file before a session does."""
    for path in {mark.path for mark in marks if type(mark) is Picture}:
        with _opened(Path(folder, path)):
            pass
