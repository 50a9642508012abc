"""How much of each pixel a shape covers. Pixel (0, 0) spans from 0 to 1 on both axes.

Every shape becomes directed edges, and one scan fills them: exactly along each of sixteen lines
per pixel row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from protocol.geometry import Ellipse, Polygon, Rect, Shape

Floats = NDArray[np.float64]  # Points have the shape (n, 2); edges (n, 4), start and then end.

_LINES_PER_PX = 16
_MOST_CROSSINGS = 4_000_000  # Past this, fewer lines bound the memory.
_CHORD_ERROR_PX = 0.01


def _edges(loops: Floats) -> Floats:
    """Of closed loops with the shape (..., corners, 2)."""
    return np.concatenate([loops, np.roll(loops, -1, axis=-2)], axis=-1).reshape(-1, 4)


def _oval(radius_x: float, radius_y: float, x: float = 0.0, y: float = 0.0) -> Floats:
    corners = 4 * math.ceil(math.sqrt(max(radius_x, radius_y, 0.1) / _CHORD_ERROR_PX / 3))
    step = 2 * math.pi / corners
    angles = np.arange(corners) * step
    same_area = math.sqrt(step / math.sin(step))
    radius_x, radius_y = radius_x * same_area, radius_y * same_area
    return np.column_stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)])


def _corners(shape: Shape, grown_px: float = 0.0) -> Floats:
    match shape:
        case Rect(left, top, right, bottom):
            left, right = left - grown_px, right + grown_px
            top, bottom = top - grown_px, bottom + grown_px
            return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
        case Ellipse(x, y, radius_x, radius_y):
            return _oval(radius_x + grown_px, radius_y + grown_px, x, y)
        case Polygon(corners):
            return np.array(corners, float).reshape(-1, 2)


def disc_edges(centers: Floats, diameter_px: float) -> Floats:
    return _edges(centers[:, None] + _oval(diameter_px / 2, diameter_px / 2))


def line_edges(points: Floats, line_px: float, closed: bool = False) -> Floats:
    """A line with round joints, cut square at its ends."""
    segments = _edges(points)[: None if closed else -1]
    segments = segments[(segments[:, :2] != segments[:, 2:]).any(axis=1)]
    starts, ends = segments[:, :2], segments[:, 2:]
    along = ends - starts
    aside = along[:, ::-1] * (1, -1) * line_px / 2 / np.hypot(*along.T)[:, None]
    strips = np.stack([starts + aside, ends + aside, ends - aside, starts - aside], axis=1)
    return np.concatenate([_edges(strips), disc_edges(starts[0 if closed else 1 :], line_px)])


def shape_edges(shape: Shape, line_px: float = 0.0) -> Floats:
    """Of the filled shape or, with `line_px`, of its outline."""
    if not line_px:
        return _edges(_corners(shape))
    if isinstance(shape, Rect):
        across_px = min(shape.width, shape.height)
    elif isinstance(shape, Ellipse) and shape.radius_x == shape.radius_y:
        across_px = 2 * shape.radius_x
    else:
        return line_edges(_corners(shape), line_px, closed=True)
    outer = _edges(_corners(shape, line_px / 2))
    if across_px <= line_px:
        return outer
    return np.concatenate([outer, _edges(_corners(shape, -line_px / 2)[::-1])])


def fill(edges: Floats, width: int, height: int, even_odd: bool = False) -> NDArray[np.uint8]:
    """Coverage from 0 to 255. Overlapping loops unite, or cancel by the even-odd rule."""
    ys = edges[:, 1::2].clip(0, height)
    rows_crossed = np.abs(ys[:, 1] - ys[:, 0]).sum()
    lines_per_px = int(np.clip(_MOST_CROSSINGS / (rows_crossed + 1), 1, _LINES_PER_PX))
    from_line, to_line = np.ceil(ys * lines_per_px - 0.5).astype(np.int64).T
    counts = np.abs(to_line - from_line)

    edge = np.repeat(np.arange(len(edges)), counts)
    line = np.arange(len(edge)) + (np.minimum(from_line, to_line) + counts - counts.cumsum())[edge]
    x0, y0, x1, y1 = edges[edge].T
    x = (x0 + ((line + 0.5) / lines_per_px - y0) * (x1 - x0) / (y1 - y0)).clip(0, width)
    order = np.argsort(line * (width + 1.0) + x)
    # Loops are closed, so the winding is back at zero at the end of each line.
    winding = np.where(y1 > y0, 1, -1)[order].cumsum()
    inside = winding & 1 if even_odd else winding != 0
    entering = np.diff(inside.astype(np.float32), prepend=np.float32(0)) * (255 / lines_per_px)

    x, column = x[order], x[order].astype(np.int64)
    pixel = line[order] // lines_per_px * (width + 2) + column
    spill = entering * (x - column).astype(np.float32)
    steps = np.zeros((height, width + 2), np.float32)
    np.add.at(steps.reshape(-1), pixel, entering - spill)
    np.add.at(steps.reshape(-1), pixel + 1, spill)
    steps[:, 0] += 0.5  # Rounds what follows.
    return steps.cumsum(axis=1, out=steps)[:, :width].astype(np.uint8)
