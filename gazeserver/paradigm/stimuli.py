"""Stimuli, in degrees of visual angle from the centre of the screen, y up."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar, cast, dataclass_transform

import numpy as np
from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, NonNegativeFloat
from pydantic.dataclasses import dataclass

from gazeserver.paradigm.limits import MAX_ELEMENTS, ElementCount, as_text, at_most
from protocol import geometry
from protocol.geometry import Ellipse, Point, Rect, Screen, Shape, bounds, enclosing
from protocol.limits import MAX_LAYERS, MAX_POLYGON_CORNERS, MAX_TEXT_CHARACTERS
from protocol.marks import Color, Figure, Lettering, Mark, Picture, Stroke

_T = TypeVar("_T")
_Angle = Annotated[float, Field(gt=-90, lt=90)]
_Level = Annotated[int, Field(ge=0, le=255)]
Name = Annotated[str, AfterValidator(as_text)]
Position = tuple[_Angle, _Angle]
Size = Annotated[float, Field(gt=0, lt=180)]


def _is_level(level: object) -> bool:
    return isinstance(level, int | np.integer) and 0 <= int(level) <= 255


def _check_color(color: Any) -> Any:
    if isinstance(color, str):
        ImageColor.getrgb(color)
    # PsychoPy's (1.0, 0, 0) would otherwise be drawn all but black.
    elif np.shape(color) != (3,) or not all(map(_is_level, color)):
        raise ValueError('give a CSS name, "#rrggbb", or three whole numbers from 0 to 255')
    return color


Paint = Annotated[tuple[_Level, _Level, _Level] | str, BeforeValidator(_check_color)]


def rgb(color: Paint) -> Color:
    """From 0-255 levels, a CSS name or "#rrggbb"."""
    return ImageColor.getrgb(color)[:3] if isinstance(color, str) else color


def ink_on(background: Paint) -> str:
    return "white" if sum(rgb(background)) < 400 else "black"


@dataclass_transform(frozen_default=True, eq_default=False)
def stimulus(cls: type[_T]) -> type[_T]:
    """Checked on creation, so that a mistake is reported at the line that made it."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    return cast("type[_T]", dataclass(frozen=True, eq=False, config=config)(cls))


def box_px(screen: Screen, center_deg: Point, width_deg: float, height_deg: float) -> Rect:
    x, y = screen.point_px(*center_deg)
    half_width, half_height = screen.size_px(width_deg) / 2, screen.size_px(height_deg) / 2
    return Rect(x - half_width, y - half_height, x + half_width, y + half_height)


def off_screen(what: str, screen: Screen) -> ValueError:
    half_width_deg, half_height_deg = screen.point_deg(screen.width_px, 0)
    return ValueError(
        f"{what} off the screen, which spans ±{half_width_deg:.1f}° by ±{half_height_deg:.1f}° "
        "from its centre. Move or shrink it."
    )


def fits(box: Rect, screen: Screen) -> bool:
    return min(box.left, box.top, screen.width_px - box.right, screen.height_px - box.bottom) >= 0


@stimulus
class Stimulus:
    _: KW_ONLY
    name: Name = ""  # In the ledger and the records.
    aoi: "Stimulus | None" = None  # Another shape to serve as its area of interest.
    velocity_deg_per_s: tuple[float, float] = (0.0, 0.0)
    marker: _Level = 0  # A code for EEG, sent with the name each time that it appears.

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        raise NotImplementedError

    def outline(self, screen: Screen) -> Shape:
        raise NotImplementedError

    def area(self, screen: Screen) -> Shape:
        return self.aoi.area(screen) if self.aoi else self.outline(screen)


Stimuli = Stimulus | Iterable[Stimulus] | None


def listed(stimuli: Stimuli) -> list[Stimulus]:
    if stimuli is None:
        return []
    if isinstance(stimuli, Stimulus | str):
        return [stimuli]
    return at_most(MAX_LAYERS, stimuli, "A phase can hold {} stimuli. Join some in a Group.")


@lru_cache(maxsize=256)
def marks_of(drawn: Stimulus, screen: Screen) -> tuple[Mark, ...]:
    return drawn.marks(screen)


@stimulus
class _Figure(Stimulus):
    _: KW_ONLY
    color: Paint = "white"
    line_deg: NonNegativeFloat = 0.0  # The width of its outline; 0 fills it.

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return (Figure(self.outline(screen), rgb(self.color), screen.size_px(self.line_deg)),)


@stimulus
class Circle(_Figure):
    center_deg: Position
    radius_deg: Size

    def outline(self, screen: Screen) -> Shape:
        radius_px = screen.size_px(2 * self.radius_deg) / 2
        return Ellipse(*screen.point_px(*self.center_deg), radius_px, radius_px)


@stimulus
class Oval(_Figure):
    center_deg: Position
    width_deg: Size
    height_deg: Size

    def outline(self, screen: Screen) -> Shape:
        box = box_px(screen, self.center_deg, self.width_deg, self.height_deg)
        return Ellipse(*box.center, box.width / 2, box.height / 2)


@stimulus
class Rectangle(_Figure):
    center_deg: Position
    width_deg: Size
    height_deg: Size

    def outline(self, screen: Screen) -> Shape:
        return box_px(screen, self.center_deg, self.width_deg, self.height_deg)


@stimulus
class Polygon(_Figure):
    corners_deg: Annotated[
        tuple[Position, ...], Field(min_length=3, max_length=MAX_POLYGON_CORNERS, fail_fast=True)
    ]

    def outline(self, screen: Screen) -> Shape:
        return geometry.Polygon(tuple(screen.point_px(*corner) for corner in self.corners_deg))


@stimulus
class Line(Stimulus):
    points_deg: Annotated[
        tuple[Position, ...], Field(min_length=2, max_length=MAX_POLYGON_CORNERS, fail_fast=True)
    ]
    color: Paint = "white"
    line_deg: Size = 0.1

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        points = tuple(screen.point_px(*point) for point in self.points_deg)
        return (Stroke(points, rgb(self.color), screen.size_px(self.line_deg)),)

    def outline(self, screen: Screen) -> Shape:
        width_deg = self.line_deg
        return enclosing([box_px(screen, at, width_deg, width_deg) for at in self.points_deg])


@stimulus
class Cross(Stimulus):
    center_deg: Position = (0.0, 0.0)
    size_deg: Size = 0.8
    color: Paint = "white"
    line_deg: Size = 0.1

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        bars = (self.size_deg, self.line_deg), (self.line_deg, self.size_deg)
        return tuple(Figure(box_px(screen, self.center_deg, *bar), rgb(self.color)) for bar in bars)

    def outline(self, screen: Screen) -> Shape:
        return box_px(screen, self.center_deg, self.size_deg, self.size_deg)


@stimulus
class Text(Stimulus):
    text: Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
    center_deg: Position = (0.0, 0.0)
    size_deg: Size = 0.9  # The font's em.
    color: Paint = "white"
    width_deg: Size | None = None  # Where lines wrap; by default at 70% of the screen.
    align: Literal["left", "center", "right"] = "center"
    font: str = ""
    line_spacing: Annotated[float, Field(gt=0)] = 1.3

    def lettering(self, screen: Screen) -> Lettering:
        return Lettering(
            self.text,
            screen.point_px(*self.center_deg),
            screen.size_px(self.size_deg),
            rgb(self.color),
            screen.size_px(self.width_deg) if self.width_deg else 0.7 * screen.width_px,
            self.align,
            self.font,
            self.line_spacing,
        )

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return (self.lettering(screen),)

    def outline(self, screen: Screen) -> Shape:
        raise ValueError(
            f"The text {self.text[:20]!r} has no area of its own to look at. "
            "Give it one: Text(..., aoi=Rectangle(...))."
        )


@stimulus
class Image(Stimulus):
    """A picture fitted into a box. The path is relative to the paradigm's file."""

    path: Annotated[str, BeforeValidator(as_text)]
    center_deg: Position = (0.0, 0.0)
    width_deg: Size = 10.0
    height_deg: Size | None = None  # By default the box is square.

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return (Picture(self.path, bounds(self.outline(screen))),)

    def outline(self, screen: Screen) -> Shape:
        return box_px(screen, self.center_deg, self.width_deg, self.height_deg or self.width_deg)


@stimulus
class Group(Stimulus):
    """Stimuli that appear and vanish as one. Its area is the box round all parts but text."""

    parts: Annotated[
        tuple[Stimulus, ...], Field(min_length=1, max_length=MAX_ELEMENTS, fail_fast=True)
    ]

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        marks = (mark for part in self.parts for mark in marks_of(part, screen))
        return tuple(ElementCount().of(marks))

    def outline(self, screen: Screen) -> Shape:
        parts = [part for part in self.parts if has_area(part)] or self.parts
        return enclosing([bounds(part.area(screen)) for part in parts])


def has_area(drawn: Stimulus) -> bool:
    if drawn.aoi is None and isinstance(drawn, Group):
        return any(map(has_area, drawn.parts))
    return drawn.aoi is not None or not isinstance(drawn, Text)
