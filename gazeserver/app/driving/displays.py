"""Chooses the display from the command line's options."""

import os
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from protocol.display import Setup
from protocol.errors import WITHOUT_WINDOW, InputError

if TYPE_CHECKING:
    from gazeserver.rig_file import ScreenTable


def has_desktop() -> bool:
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))


@dataclass(frozen=True)
class DisplayOptions:
    display: Literal["window", "virtual"] | None = None
    fullscreen: bool = False
    refresh_hz: float | None = None
    immediate: bool = False
    fast: bool = False

    @property
    def is_window(self) -> bool:
        return not self.fast and self.display != "virtual"

    def setup(self, width_px: int, height_px: int) -> Setup:
        if self.fast and self.display == "window":
            raise InputError("--fast has no window. Leave out --fast or --display window.")
        if self.is_window and not has_desktop():
            raise InputError(
                f"There is no display to open a window on. Set DISPLAY. {WITHOUT_WINDOW}"
            )
        return Setup(
            "window" if self.is_window else "virtual",
            width_px,
            height_px,
            self.refresh_hz or 60.0,
            self.fullscreen,
            immediate=self.immediate,
        )

    def setup_for(self, screen: "ScreenTable") -> Setup:
        """The participant's screen as the rig file has it, with these options on top."""
        return replace(
            self.setup(screen.width_px, screen.height_px),
            refresh_hz=self.refresh_hz or screen.refresh_hz,
            fullscreen=self.fullscreen or screen.fullscreen,
            immediate=self.immediate or screen.immediate,
            screen=screen.number,
        )
