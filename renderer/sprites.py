"""Each mark as a block of pixels at a whole position. No OpenGL, so any thread may build one."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from protocol.geometry import Polygon, Rect
from protocol.limits import MAX_SIDE_PX
from protocol.marks import Color, Dots, Figure, Lettering, Mark, Picture, Pixels, Stroke
from renderer import coverage, text
from renderer.images import read_image

WHITE: Color = (255, 255, 255)
# A vast mark keeps what a gaze-locked move could bring into view: this many screens each way.
_REACH = 1.25
_TILE_PX = 8


class Sprite(NamedTuple):
    left: int
    top: int
    pixels: NDArray[np.uint8]  # Coverage, or RGBA with colour multiplied by alpha. Top row first.
    color: Color
    # Corners of triangles, from the sprite's top left, that cover all that is not clear. Most of
    # a patch of dots or an outline is, and a draw takes time for each pixel that it touches.
    triangles: NDArray[np.float32]


def rasterize(mark: Mark, screen_px: tuple[int, int], scale: float, folder: str) -> Sprite:
    match mark:
        case Figure(shape, color, line_px):
            edges = coverage.shape_edges(shape, line_px) * scale
            even_odd = isinstance(shape, Polygon) and not line_px
            return framed(*_mask(edges, screen_px, even_odd), color)
        case Stroke(points, color, line_px):
            edges = coverage.line_edges(np.array(points, float).reshape(-1, 2), line_px)
            return framed(*_mask(edges * scale, screen_px), color)
        case Dots(centers, diameter_px, color):
            edges = coverage.disc_edges(np.array(centers, float).reshape(-1, 2), diameter_px)
            return framed(*_mask(edges * scale, screen_px), color)
        case Lettering():
            ink = text.Ink(mark, folder, scale)
            left, top, width, height = _cropped(ink.box, screen_px)
            return framed(left, top, ink.coverage(left, top, width, height), mark.color)
        case Picture(path, box):
            image = read_image(Path(folder, path))
            fit = min(box.width / image.width, box.height / image.height)
            (x, y), half_x, half_y = box.center, image.width * fit / 2, image.height * fit / 2
            fitted = Rect(x - half_x, y - half_y, x + half_x, y + half_y)
            return _placed(image, fitted, screen_px, scale, Image.Resampling.LANCZOS)
        case Pixels(width, height, rgb, box):
            image = Image.frombytes("RGB", (width, height), rgb).convert("RGBA")
            return _placed(image, box, screen_px, scale, Image.Resampling.BILINEAR)


def _cropped(box: Rect, screen_px: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, width and height of the whole pixels worth keeping."""
    # A strip that takes no more memory stays whole, since all of it may scroll into view.
    is_vast = (
        box.width * box.height > (2 * _REACH) ** 2 * math.prod(screen_px)
        or max(box.width, box.height) > MAX_SIDE_PX
    )

    def span(low: float, high: float, screen: int) -> tuple[int, int]:
        if is_vast and high - low > 2 * _REACH * screen:
            low, high = max(low, -_REACH * screen), min(high, _REACH * screen)
        return math.floor(low), max(1, math.ceil(high) - math.floor(low))

    left, width = span(box.left, box.right, screen_px[0])
    top, height = span(box.top, box.bottom, screen_px[1])
    return left, top, width, height


def _mask(
    edges: coverage.Floats, screen_px: tuple[int, int], even_odd: bool = False
) -> tuple[int, int, NDArray[np.uint8]]:
    xs, ys = edges[:, 0], edges[:, 1]
    box = Rect(xs.min(), ys.min(), xs.max(), ys.max()) if len(edges) else Rect(0, 0, 0, 0)
    left, top, width, height = _cropped(box, screen_px)
    return left, top, coverage.fill(edges - np.tile([left, top], 2), width, height, even_odd)


def _inked_triangles(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Two for each run of tiles that hold ink, or would after a move by part of a pixel."""
    inked = (pixels if pixels.ndim == 2 else pixels[..., 3]) > 0
    for _ in "yx":
        padded = np.zeros((-(-len(inked) // _TILE_PX) * _TILE_PX + 2, inked.shape[1]), bool)
        padded[1 : len(inked) + 1] = inked
        near = padded[:-2] | padded[1:-1] | padded[2:]
        inked = np.transpose(near.reshape(-1, _TILE_PX, inked.shape[1]).any(axis=1))
    rows, columns = np.diff(inked, prepend=False, append=False).nonzero()
    runs = np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1]) * _TILE_PX
    runs = np.minimum(runs, pixels.shape[1::-1] * 2)
    return np.ascontiguousarray(runs[:, [0, 1, 2, 1, 0, 3, 2, 1, 2, 3, 0, 3]], np.float32).reshape(
        -1, 2
    )


def framed(left: int, top: int, pixels: NDArray[np.uint8], color: Color = WHITE) -> Sprite:
    """Add a clear border, so that a move by part of a pixel keeps the edges.

    Sides become odd: a driver may compile another shader for a side that is a power of two.
    """
    height, width = pixels.shape[:2]
    bordered = np.zeros((height + 2 | 1, width + 2 | 1, *pixels.shape[2:]), np.uint8)
    bordered[1 : height + 1, 1 : width + 1] = pixels
    return Sprite(left - 1, top - 1, bordered, color, _inked_triangles(bordered))


def _placed(
    image: Image.Image,
    box: Rect,
    screen_px: tuple[int, int],
    scale: float,
    resampling: Image.Resampling,
) -> Sprite:
    """An image's edges go to whole pixels, so one shown at its own size is never resampled."""
    x, y = (math.floor(edge * scale + 0.5) for edge in (box.left, box.top))
    across, down = (max(1, round(side * scale)) for side in (box.width, box.height))
    left, top, width, height = _cropped(Rect(x, y, x + across, y + down), screen_px)
    part = np.array([left - x, top - y, left - x + width, top - y + height]).reshape(2, 2)
    part = np.minimum(part * image.size / (across, down), image.size)
    resized = image.convert("RGBa").resize((width, height), resampling, tuple(part.flat))
    return framed(left, top, np.asarray(resized))
