"""What the participant's screen shows during set-up. pylink calls the public methods by name."""

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Literal

import numpy as np

from gazeserver.paradigm.stimuli import ink_on, rgb
from protocol.codec import Message
from protocol.display import Beep, Scene
from protocol.geometry import Ellipse, Point, Rect, Screen
from protocol.marks import Color, Figure, Layer, Lettering, Mark, Pixels, Stroke

_MENU = (
    "Tracker set-up\n\n"
    "Enter: camera image     C: calibrate     V: validate\n"
    "Space: accept a fixation     Backspace: redo it\n"
    "Esc: leave set-up"
)
_CAMERA_KEYS = "A: automatic thresholds     Arrows, + and -: view and thresholds     Esc: back"
_TARGET_DEG, _TARGET_HOLE_DEG = 0.6, 0.2
_BEEPS: dict[int, Literal["target", "good"]] = {1: "target", 3: "target", 0: "good", 2: "good"}
_WHITE, _GREEN, _RED, _GREY = (255, 255, 255), (0, 255, 0), (255, 0, 0), (128, 128, 128)
_COLORS = {1: _WHITE, 2: _WHITE, 3: _GREEN, 4: _RED, 5: _RED}


class Screens:
    def __init__(self, screen: Screen, background: Color, send: Callable[[Message], None]) -> None:
        self._screen, self._background, self._send = screen, background, send
        self._ink = rgb(ink_on(background))
        self._numbers = count(-1, -1)
        self.menu = _MENU  # Empty in a drift check.
        self.has_shown_target = False
        self._title = ""
        self._palette = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(-1, 3)
        self._image = np.zeros((1, 1), np.intp)
        self._box = Rect(0, 0, 1, 1)
        self._overlay: list[Mark] = []
        self._overlay_units = 1, 1

    def start(self, with_menu: bool) -> None:
        self.menu, self.has_shown_target = _MENU if with_menu else "", False

    def _show(self, *marks: Mark) -> None:
        self._send(Scene(next(self._numbers), (Layer(marks),), name="tracker set-up"))

    def _text(self, text: str, down: float) -> Lettering:
        width_px, height_px = self._screen.width_px, self._screen.height_px
        center = width_px / 2, down * height_px
        return Lettering(text, center, height_px / 40, self._ink, 0.9 * width_px)

    def say(self, text: str) -> None:
        self._show(*[self._text(text, 0.5)] if text else [])

    def setup_cal_display(self) -> None:
        self.say(self.menu)

    def clear_cal_display(self) -> None:
        self._show()

    exit_cal_display = record_abort_hide = erase_cal_target = clear_cal_display
    exit_image_display = setup_cal_display

    def draw_cal_target(self, x_px: float, y_px: float) -> None:
        self.has_shown_target = True
        outer_px, hole_px = (self._screen.size_px(d) / 2 for d in (_TARGET_DEG, _TARGET_HOLE_DEG))
        self._show(
            Figure(Ellipse(x_px, y_px, outer_px, outer_px), self._ink),
            Figure(Ellipse(x_px, y_px, hole_px, hole_px), self._background),
        )

    def play_beep(self, beep: int) -> None:
        self._send(Beep(_BEEPS.get(beep, "error")))

    def setup_image_display(self, width: int, height: int) -> int:
        """The size given is not the image's: its lines tell that."""
        self._show()
        return 1

    def image_title(self, title: str) -> None:
        self._title = title

    def set_image_palette(
        self, red: Sequence[int], green: Sequence[int], blue: Sequence[int]
    ) -> None:
        self._palette = np.column_stack([red, green, blue]).astype(np.uint8)

    def add_image_line(self, width: int, line: int, lines: int, indices: Sequence[int]) -> bool:
        """Returns whether the image is whole, and ready for its overlay."""
        if self._image.shape != (lines, width):
            self._image = np.zeros((lines, width), np.intp)
        if 1 <= line <= lines:
            row = indices[:width]
            self._image[line - 1, : len(row)] = row
        return line == lines

    def show_image(self, units: tuple[int, int], draw_overlay: Callable[[], None]) -> None:
        screen, (height, width) = self._screen, self._image.shape
        half = min(0.8 * screen.width_px / width, 0.6 * screen.height_px / height) / 2
        x_px, y_px = screen.width_px / 2, screen.height_px / 2
        self._box = Rect(
            x_px - half * width, y_px - half * height, x_px + half * width, y_px + half * height
        )
        self._overlay, self._overlay_units = [], units
        draw_overlay()
        levels = self._palette.take(self._image, axis=0, mode="clip").tobytes()
        self._show(
            Pixels(width, height, levels, self._box),
            *self._overlay,
            self._text(self._title or " ", 0.15),
            self._text(_CAMERA_KEYS, 0.85),
        )

    def draw_line(self, x1: float, y1: float, x2: float, y2: float, color: int) -> None:
        if min(x1, y1, x2, y2) >= 0 and (x1, y1) != (x2, y2):
            self._add_stroke([(x1, y1), (x2, y2)], color)

    def draw_lozenge(self, x: float, y: float, width: float, height: float, color: int) -> None:
        """A box whose shorter sides are half circles."""
        if (radius := min(width, height) / 2) <= 0:
            return
        points = []
        for turn in range(25):
            angle = (turn + 0.5) * math.tau / 24
            across, down = math.cos(angle), math.sin(angle)
            from_x = x + (width - radius if across > 0 else radius)
            from_y = y + (height - radius if down > 0 else radius)
            points.append((from_x + radius * across, from_y + radius * down))
        self._add_stroke(points, color)

    def _add_stroke(self, points: list[Point], color: int) -> None:
        box, (across, down) = self._box, self._overlay_units
        placed = [
            (box.left + x * box.width / across, box.top + y * box.height / down) for x, y in points
        ]
        self._overlay.append(Stroke(tuple(placed), _COLORS.get(color, _GREY), 2))

    def get_mouse_state(self) -> tuple[tuple[int, int], int]:
        return (0, 0), 0  # The cursor is hidden here. The Host's mouse works.
