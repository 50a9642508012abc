"""Shapes in the tracker's pixels (origin top left), and the one conversion from degrees."""

import math

from protocol.codec import Message, message

Point = tuple[float, float]


@message
class Rect(Message):
    """The left and top edges are inside, the right and bottom edges outside."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def center(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


@message
class Ellipse(Message):
    """A circle where the radii are equal. The outline is inside."""

    x: float
    y: float
    radius_x: float
    radius_y: float


@message
class Polygon(Message):
    """Inside by the even-odd rule; edges count as for a rectangle."""

    corners: tuple[Point, ...]


Shape = Rect | Ellipse | Polygon


@message
class Aoi(Message):
    """An area of interest. One with a velocity moves from the first flip of its scene."""

    name: str
    shape: Shape
    velocity_px_per_s: Point = (0.0, 0.0)


def bounds(shape: Shape) -> Rect:
    match shape:
        case Rect():
            return shape
        case Ellipse(x, y, radius_x, radius_y):
            return Rect(x - radius_x, y - radius_y, x + radius_x, y + radius_y)
        case Polygon(corners):
            xs, ys = zip(*corners, strict=True)
            return Rect(min(xs), min(ys), max(xs), max(ys))


def enclosing(boxes: list[Rect]) -> Rect:
    return Rect(
        min(box.left for box in boxes),
        min(box.top for box in boxes),
        max(box.right for box in boxes),
        max(box.bottom for box in boxes),
    )


@message
class Screen(Message):
    """A flat screen with square pixels, seen from straight in front of its centre.

    Degrees have their origin at the centre, y up. Each coordinate is the angle along its own axis.
    """

    width_px: int
    height_px: int
    width_cm: float
    distance_cm: float

    @classmethod
    def nominal(cls, width_px: int, height_px: int) -> "Screen":
        """A 27-inch screen at 60 cm, for work in which no real person's degrees are reported."""
        return cls(width_px, height_px, 59.77, 60.0)

    @property
    def height_cm(self) -> float:
        return self.width_cm * self.height_px / self.width_px

    @property
    def distance_px(self) -> float:
        return self.distance_cm * self.width_px / self.width_cm

    def point_px(self, x_deg: float, y_deg: float) -> Point:
        return (
            self.width_px / 2 + self.distance_px * math.tan(math.radians(x_deg)),
            self.height_px / 2 - self.distance_px * math.tan(math.radians(y_deg)),
        )

    def point_deg(self, x_px: float, y_px: float) -> Point:
        return (
            math.degrees(math.atan((x_px - self.width_px / 2) / self.distance_px)),
            math.degrees(math.atan((self.height_px / 2 - y_px) / self.distance_px)),
        )

    def size_px(self, size_deg: float) -> float:
        """The length that spans `size_deg` at the centre. Shapes keep it wherever they stand."""
        return 2 * self.distance_px * math.tan(math.radians(size_deg) / 2)

    def size_deg(self, size_px: float) -> float:
        return 2 * math.degrees(math.atan(size_px / 2 / self.distance_px))
