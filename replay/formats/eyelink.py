"""What EyeLink's ASC and EDF files share: messages, and the screen that they describe."""

import math
import re

from protocol.clock import MS
from protocol.limits import MAX_SIDE_PX
from replay.parts import Eyes, Layout, Message

_OFFSET = re.compile(r"([+-]?\d{1,6})\s+(?=[^\d\s.,+-])", re.ASCII)
_COORDS = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"(-?\d{1,5}(?:[.,]\d+)?)[\s,]*" * 4 + "$")


class Messages:
    """Dates each message, and remembers the newest coordinates of the screen."""

    def __init__(self) -> None:
        self._coords: dict[str, list[float]] = {}
        self._trial = ""

    def read(self, stamp_ns: int, text: str) -> Message:
        # By Data Viewer's convention, a leading integer says how long ago the event was.
        if offset := _OFFSET.match(text):
            stamp_ns -= int(offset[1]) * MS
        body = text[offset.end() :] if offset else text
        if body.startswith("TRIALID"):
            self._trial = body[7:].strip()
        elif coords := _COORDS.match(body):
            self._coords[coords[1]] = [float(v.replace(",", ".")) for v in coords.groups()[1:]]
        return Message(stamp_ns, text)

    def end_block(self) -> None:
        """A TRIALID that came too late to label its own block must not label the next."""
        self._trial = ""

    def layout(self, eyes: Eyes, rate_hz: float | None, prescaler: float = 1.0) -> Layout:
        left, top, right, bottom = self._coords.get("GAZE", self._coords.get("DISPLAY", [0] * 4))
        width_px, height_px = _side_px(right - left), _side_px(bottom - top)
        known = all(0 < side <= MAX_SIDE_PX for side in (width_px, height_px))
        # Some programs give the tracker coordinates from the centre, with y up.
        x_sign, y_sign = math.copysign(1, right - left), math.copysign(1, bottom - top)
        label, self._trial = self._trial, ""
        return Layout(
            eyes,
            rate_hz,
            (width_px, height_px) if known else None,
            (x_sign / prescaler, y_sign / prescaler),
            (-left * x_sign, -top * y_sign),
            label,
        )


def _side_px(extent: float) -> int:
    """Programs give either the last pixel or the size, and screens have even sizes."""
    return math.ceil(abs(extent) / 2) * 2
