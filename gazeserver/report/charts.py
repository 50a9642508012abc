"""The geometry of small charts. The templates draw them as SVG."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    from_px: float
    to_px: float
    whole: bool = False  # It counts, so its ticks are whole numbers.

    def px(self, values: ArrayLike) -> Any:
        share = (np.asarray(values, float) - self.low) / ((self.high - self.low) or 1)
        return self.from_px + share * (self.to_px - self.from_px)

    def ticks(self, most: int = 6) -> list[tuple[float, str]]:
        """Round values: the position and the text of each."""
        least = max(((self.high - self.low) or 1) / most, self.whole)
        decade = 10 ** math.floor(math.log10(least))
        step = next(decade * each for each in (1, 2, 5, 10) if decade * each >= least)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(round(float(self.px(i * step)), 1), f"{i * step:g}") for i in steps]


def line(x_px: ArrayLike, y_px: ArrayLike) -> str:
    """An SVG path through the points, lifted at each NaN."""
    parts, command = [], "M"
    for x, y in zip(np.ravel(x_px).tolist(), np.ravel(y_px).tolist(), strict=True):
        if x != x or y != y:
            command = "M"
        else:
            parts.append(f"{command}{round(x, 1):g} {round(y, 1):g}")
            command = " "
    return "".join(parts)


def dots(x_px: ArrayLike, y_px: ArrayLike) -> str:
    """Strokes of no length, which round caps turn into dots."""
    points = zip(np.ravel(x_px).tolist(), np.ravel(y_px).tolist(), strict=True)
    return "".join(f"M{x:.1f} {y:.1f}h0" for x, y in points if x == x and y == y)


def boxes(left: ArrayLike, right: ArrayLike, top: ArrayLike, bottom: ArrayLike) -> str:
    sides = [np.ravel(each).tolist() for each in np.broadcast_arrays(left, right, top, bottom)]
    return "".join(
        f"M{x0:.1f} {y0:.1f}H{max(x1, x0 + 0.5):.1f}V{y1:.1f}H{x0:.1f}z"
        for x0, x1, y0, y1 in zip(*sides, strict=True)
    )


Style = Literal["line", "dots", "bars", "late", "guide"]


@dataclass
class Chart:
    caption: str
    x: Axis
    y: Axis
    paths: list[tuple[Style, str]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        caption: str,
        x: tuple[str, float, float],
        y: tuple[str, float, float],
        counted: str = "",
    ) -> "Chart":
        """Each axis is a label, its lowest and its highest value. `counted` names whole axes."""
        return cls(caption, Axis(*x, 56, 408, "x" in counted), Axis(*y, 196, 12, "y" in counted))

    def add(self, style: Style, x: ArrayLike, y: ArrayLike) -> "Chart":
        draw = dots if style == "dots" else line
        self.paths.append((style, draw(self.x.px(x), self.y.px(y))))
        return self

    def add_bars(self, style: Style, edges: Any, heights: Any) -> "Chart":
        edges_px, drawn = self.x.px(edges), np.flatnonzero(heights)
        # A lone straggler must show beside thousands.
        tops_px = np.minimum(self.y.px(heights[drawn]), self.y.from_px - 2)
        self.paths.append(
            (style, boxes(edges_px[drawn], edges_px[drawn + 1], tops_px, self.y.from_px))
        )
        return self
