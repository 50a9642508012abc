"""What the renderer can draw, in pixels from the top left."""

from typing import Literal

from protocol.codec import Message, message
from protocol.geometry import Point, Rect, Shape

Color = tuple[int, int, int]


@message
class Figure(Message):
    """A filled shape or, with `line_px`, its outline centred on the edge."""

    shape: Shape
    color: Color
    line_px: float = 0.0


@message
class Stroke(Message):
    """A line through the points."""

    points: tuple[Point, ...]
    color: Color
    line_px: float


@message
class Dots(Message):
    centers: tuple[Point, ...]
    diameter_px: float
    color: Color


@message
class Lettering(Message):
    """Text, wrapped at `width_px`. The block is centred on `center`; `align` places its lines."""

    text: str
    center: Point
    size_px: float  # The font's em.
    color: Color
    width_px: float
    align: Literal["left", "center", "right"] = "center"
    font: str = ""  # A family or a font file; empty for the default.
    line_spacing: float = 1.3  # In ems.


@message
class Picture(Message):
    """An image file, fitted into the box with its proportions kept."""

    path: str  # Absolute, or relative to `Setup.folder`.
    box: Rect


@message
class Pixels(Message):
    """RGB bytes, top row first, stretched over the box."""

    width: int
    height: int
    rgb: bytes
    box: Rect


Mark = Figure | Stroke | Dots | Lettering | Picture | Pixels


@message
class Layer(Message):
    """Marks that appear and vanish together."""

    marks: tuple[Mark, ...]
    name: str = ""
    ruled: bool = False  # Drawn only while the newest `Show` lists it.
    timed: bool = False  # Drawn only during the schedule's steps that list it.
    stays: bool = False  # Still drawn after the closing flip, until the next scene.
    velocity_px_per_s: Point = (0.0, 0.0)  # From the scene's first flip.
    # Both are given around (0, 0) and put at the newest valid gaze on every frame:
    follows_gaze: bool = False  # the marks themselves (a mask, a cursor);
    aperture: Shape | None = None  # a window outside which the marks are not drawn.
