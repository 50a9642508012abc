"""Patches of randomly placed dots."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from gazeserver.paradigm.stimuli import (
    Circle,
    Paint,
    Position,
    Size,
    Stimulus,
    fits,
    off_screen,
    rgb,
    stimulus,
)
from protocol.geometry import Point, Screen, Shape, bounds
from protocol.limits import MAX_DOTS
from protocol.marks import Dots, Mark

_DENSEST = 0.4  # Random placing jams at 0.547 of the area, and crawls long before.
_CLEARANCE = 1.1  # In diameters: dots that touch look like one.


def scatter_in_disc(
    count: int, diameter: float, random: np.random.Generator, overlap: bool = False
) -> tuple[Point, ...]:
    """Centres of exactly `count` dots that lie wholly within the unit disc."""
    spacing = diameter * _CLEARANCE
    if not 0 <= count <= MAX_DOTS:
        raise ValueError(f"A patch holds 0 to {MAX_DOTS} dots, not {count}.")
    crowded = ValueError(
        f"{count} dots of that size do not fit in the patch. "
        "Make them smaller or the patch larger, or pass overlap=True."
    )
    if diameter >= 2 or (not overlap and count > 1 and count * (spacing / 2) ** 2 > _DENSEST):
        raise crowded
    centers: list[Point] = []
    cells: dict[tuple[int, int], list[Point]] = {}
    for _ in range(1000):
        radii = (1 - diameter / 2) * np.sqrt(random.random(count))
        for drawn in (radii * np.exp(2j * np.pi * random.random(count))).tolist():
            center = drawn.real, drawn.imag
            if overlap or _claim(cells, center, spacing):
                centers.append(center)
        if len(centers) >= count:
            return tuple(centers[:count])
    raise crowded


def _claim(cells: dict[tuple[int, int], list[Point]], center: Point, spacing: float) -> bool:
    column, row = int(center[0] // spacing), int(center[1] // spacing)
    if any(math.dist(center, other) < spacing for other in cells.get((column, row), ())):
        return False
    for i in (column - 1, column, column + 1):
        for j in (row - 1, row, row + 1):
            cells.setdefault((i, j), []).append(center)
    return True


@stimulus
class DotPatch(Stimulus):
    center_deg: Position
    radius_deg: Size
    dot_deg: Size  # A dot's diameter.
    # In radii from the centre.
    dots: Annotated[tuple[Point, ...], Field(max_length=MAX_DOTS, fail_fast=True)]
    color: Paint = "white"

    @classmethod
    def scatter(
        cls,
        count: int,
        center_deg: Point,
        radius_deg: float,
        random: np.random.Generator,
        dot_deg: float = 0.35,
        overlap: bool = False,
        **options: Any,
    ) -> Self:
        dots = scatter_in_disc(count, dot_deg / radius_deg, random, overlap)
        return cls(center_deg, radius_deg, dot_deg, dots, **options)

    @property
    def count(self) -> int:
        return len(self.dots)

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        box = bounds(self.outline(screen))
        (x, y), radius_px = box.center, box.width / 2
        centers = tuple((x + across * radius_px, y - up * radius_px) for across, up in self.dots)
        # A dot that cannot be seen would make the recorded count wrong.
        if not fits(box, screen):
            raise off_screen(f"The dot patch at {self.center_deg} reaches", screen)
        return (Dots(centers, screen.size_px(self.dot_deg), rgb(self.color)),)

    def outline(self, screen: Screen) -> Shape:
        return Circle(self.center_deg, self.radius_deg).outline(screen)
