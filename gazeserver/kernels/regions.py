"""Hit tests, with a grid that keeps their cost flat however many AOIs there are."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeserver.kernels.compiling import kernel
from protocol.geometry import Aoi, Ellipse, Polygon, bounds

_RECT, _ELLIPSE, _POLYGON = range(3)
_MOST_CELLS_A_SIDE = 32
_REGION = np.dtype(
    [(name, "f8") for name in ("left", "top", "right", "bottom", "x", "y", "rx", "ry", "vx", "vy")]
    + [(name, "i8") for name in ("kind", "first_corner", "end_corner")]
)


class Regions(NamedTuple):
    table: NDArray[Any]
    corners: NDArray[np.float64]
    # Cell c holds the regions members[cell_starts[c] : cell_starts[c + 1]].
    cell_starts: NDArray[np.int64]
    members: NDArray[np.int64]
    cells_a_side: int
    left_px: float
    top_px: float
    cells_per_px_x: float
    cells_per_px_y: float


@lru_cache(maxsize=16)
def pack_regions(aois: tuple[Aoi, ...]) -> Regions:
    rows = []
    corners: list[tuple[float, float]] = []
    for aoi in aois:
        shape, box, first = aoi.shape, bounds(aoi.shape), len(corners)
        kind, ellipse = _RECT, (0.0, 0.0, 0.0, 0.0)
        if isinstance(shape, Ellipse):
            kind, ellipse = _ELLIPSE, (shape.x, shape.y, shape.radius_x, shape.radius_y)
        elif isinstance(shape, Polygon):
            kind = _POLYGON
            corners += shape.corners
        edges = box.left, box.top, box.right, box.bottom
        rows.append((*edges, *ellipse, *aoi.velocity_px_per_s, kind, first, len(corners)))
    table = np.array(rows, _REGION)

    side = min(_MOST_CELLS_A_SIDE, int(math.sqrt(len(aois))) + 1)
    left_px, per_px_x, in_column = _cells_along(table["left"], table["right"], side)
    top_px, per_px_y, in_row = _cells_along(table["top"], table["bottom"], side)
    moving = (table["vx"] != 0) | (table["vy"] != 0)
    cells, members = np.nonzero(
        ((in_row[:, None] & in_column) | moving).reshape(side**2, len(aois))
    )
    return Regions(
        table,
        np.array(corners, np.float64).reshape(-1, 2),
        np.searchsorted(cells, np.arange(side**2 + 1)).astype(np.int64),
        np.ascontiguousarray(members, np.int64),
        side,
        left_px,
        top_px,
        per_px_x,
        per_px_y,
    )


def _cells_along(
    low_px: NDArray[np.float64], high_px: NDArray[np.float64], side: int
) -> tuple[float, float, NDArray[np.bool_]]:
    """The grid's origin and scale on one axis, and which regions touch each of its strips."""
    origin_px = float(low_px.min()) if len(low_px) else 0.0
    per_px = side / max(1.0, float(high_px.max(initial=origin_px)) - origin_px)
    # A hair wider, since a point on an ellipse's outline can round to just outside its bounds.
    first = np.clip(np.floor((low_px - origin_px) * per_px - 1e-6), 0, side - 1)
    last = np.clip(np.floor((high_px - origin_px) * per_px + 1e-6), 0, side - 1)
    strips = np.arange(side)[:, None]
    return origin_px, per_px, (first <= strips) & (strips <= last)


@kernel
def nearby(regions: Regions, x_px: float, y_px: float) -> tuple[int, int]:
    """The stretch of `members` with every region that could contain the point, and few others."""
    last = regions.cells_a_side - 1.0
    column = int(min(max((x_px - regions.left_px) * regions.cells_per_px_x, 0.0), last))
    row = int(min(max((y_px - regions.top_px) * regions.cells_per_px_y, 0.0), last))
    cell = row * regions.cells_a_side + column
    return regions.cell_starts[cell], regions.cell_starts[cell + 1]


@kernel
def contains(
    regions: Regions, index: int, x_px: float, y_px: float, elapsed_ns: int, grow_px: float
) -> bool:
    """Whether a region, grown on all sides and moved for `elapsed_ns`, contains the point."""
    region = regions.table[index]
    x_px -= region.vx * elapsed_ns * 1e-9
    y_px -= region.vy * elapsed_ns * 1e-9
    if region.kind == _ELLIPSE:
        rx, ry = region.rx + grow_px, region.ry + grow_px
        return bool(((x_px - region.x) * ry) ** 2 + ((y_px - region.y) * rx) ** 2 <= (rx * ry) ** 2)
    if not (
        region.left - grow_px <= x_px < region.right + grow_px
        and region.top - grow_px <= y_px < region.bottom + grow_px
    ):
        return False
    if region.kind == _RECT:
        return True
    return _in_polygon(
        regions.corners[region.first_corner : region.end_corner], x_px, y_px, grow_px
    )


@kernel
def _in_polygon(corners: NDArray[np.float64], x_px: float, y_px: float, grow_px: float) -> bool:
    inside = False
    for i in range(len(corners)):
        from_x, from_y = corners[i - 1, 0], corners[i - 1, 1]
        edge_x, edge_y = corners[i, 0] - from_x, corners[i, 1] - from_y
        x, y = x_px - from_x, y_px - from_y
        if (from_y > y_px) != (corners[i, 1] > y_px):
            inside ^= (x * edge_y - y * edge_x) * edge_y < 0
        if grow_px > 0:
            along = min(max((x * edge_x + y * edge_y) / (edge_x**2 + edge_y**2 + 1e-12), 0.0), 1.0)
            if math.hypot(x - along * edge_x, y - along * edge_y) <= grow_px:
                return True
    return inside
