"""One run of the loop, described so that it can be handed to another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from protocol.display import Ready, Setup
from protocol.door import Door
from protocol.errors import InputError
from protocol.geometry import Screen
from protocol.link import Link
from protocol.records import Started
from protocol.tracker import GazeSource

if TYPE_CHECKING:
    from gazeserver.engine.core import Program


@dataclass(frozen=True)
class Surroundings:
    """What a gaze source may need as it opens."""

    rig: Started
    display: Link | None  # None on virtual time.
    is_dismissed: Callable[[], bool]  # The session must end: blocking work should give up.


@dataclass(frozen=True, kw_only=True)
class Job:
    """`program` and `open_source` are pickled: top-level functions, or partials of them."""

    program: "Program"
    open_source: Callable[[Surroundings], GazeSource]
    has_gaze: bool
    setup: Setup
    screen: Screen
    is_measured: bool = False  # `screen` comes from a rig file, and must be the real one.
    fast: bool = False
    closing_s: float = 2  # How long the source may take to close.
    door: Door | None = None  # A gateway to other programs takes the renderer's place.

    def start(self, display: Ready, time_ns: int) -> Started:
        screen, found = self.screen, (display.width_px, display.height_px)
        if self.is_measured and found != (screen.width_px, screen.height_px):
            raise InputError(
                f"The screen has {found[0]}x{found[1]} pixels, but the rig file says "
                f"{screen.width_px}x{screen.height_px}. Change the screen's mode or the file."
            )
        # Stamps are rounded, so one absent row can leave a little less than a period.
        return Started(time_ns, display, screen, self.has_gaze, least_gap_periods=0.75)
