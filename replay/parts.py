"""What every format's reader yields, in file order. Times are on the recording's own clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Eyes = Literal["L", "R", "LR", ""]  # Empty where the file holds one position and names no eye.

MAX_TIME_NS = 4e18
ROWS_BEFORE_SKIMMING = 600  # Enough to judge a block's columns and rate.

_T = TypeVar("_T")


@dataclass(frozen=True)
class Layout:
    """Opens a block: a stretch of recording with one rate and one set of eyes."""

    eyes: Eyes
    rate_hz: float | None = None  # As declared. The stamps have the last word.
    screen_px: tuple[int, int] | None = None
    # Pixels from the top left are the file's x and y times `scale`, plus `offset_px`.
    scale: tuple[float, float] = (1.0, 1.0)
    offset_px: tuple[float, float] = (0.0, 0.0)
    label: str = ""
    likely_period_ns: float = np.nan  # For a first block too short to show its own.
    # When gaze at (0, 0), (-1, -1) or (-999, -999) marks a loss.
    origin_is_lost: Literal["never", "without a pupil", "always"] = "never"


class Rows(NamedTuple):
    time_ns: NDArray[np.int64]
    gaze: NDArray[np.float64]  # Six columns: x, y and pupil of each recorded eye, left first.
    lines: NDArray[np.int64]

    def cut(self, start: int, stop: int | None = None) -> "Rows":
        return Rows(self.time_ns[start:stop], self.gaze[start:stop], self.lines[start:stop])


class Message(NamedTuple):
    time_ns: int
    text: str


class Event(NamedTuple):
    """A fixation, saccade, blink, button or input as the tracker reported it."""

    kind: str
    eye: str
    start_ns: int
    end_ns: int
    # Fixation: x, y, pupil. Saccade: x and y at each end. Button: number, state. Input: value.
    values: tuple[float, ...] = ()


class Flaw(NamedTuple):
    """Something that was dropped, mended or assumed."""

    text: str
    line: int = 0  # The first one concerned; 0 for none.
    dropped_rows: int = 0
    place: Literal["line", "record"] = "line"  # What `line` counts.


Part = Layout | Rows | Message | Event | Flaw


@dataclass
class Stride:
    """How much a reader takes on at a time. Whoever consumes its parts may change that."""

    size_bytes: int = 2**20
    done: float = 0.0  # The share of the file that has been read.
    is_live: bool = False  # Only the chosen samples are wanted, and the first of them soon.
    skims: bool = False  # Events may be left out, and rows that start no block.
    memory: dict[str, Any] = field(default_factory=dict)  # All that lasts from stride to stride.

    def recall(self, key: str, make: Callable[[], _T]) -> _T:
        if key not in self.memory:
            self.memory[key] = make()
        kept: _T = self.memory[key]
        return kept


def join_rows(runs: list[Rows]) -> Rows:
    return runs[0] if len(runs) == 1 else Rows(*map(np.concatenate, zip(*runs, strict=True)))
