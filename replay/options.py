"""What a user can say about a recording, and which part of it to take."""

import math
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from protocol.errors import InputError
from protocol.limits import MAX_SIDE_PX
from protocol.samples import Eye

TimeUnit = Literal["s", "ms", "us", "ns"]
Coordinates = Literal["pixels", "centered", "fraction"]
# Gives a function to tell of a stage, its steps done and its steps in all.
Progress = Callable[[], AbstractContextManager[Callable[[str, int, int], None]]]

NS_PER_UNIT: dict[TimeUnit, float] = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}


@dataclass(frozen=True)
class ReadOptions:
    eye: Eye = "both"
    screen_px: tuple[int, int] | None = None  # Overrides what the file says.

    blocks: tuple[int, ...] = ()  # Counted from 1. Empty for all.
    # Every span from a message that holds the first text to the next that holds the second.
    from_message: str | None = None
    to_message: str | None = None

    lost_value: float | None = None  # Stands for x and y where gaze is lost.

    # For plain tables. `columns` pairs a role (time, x, y, ...) with a name or a number from 1.
    columns: tuple[tuple[str, str], ...] = ()
    time_unit: TimeUnit | None = None
    coordinates: Coordinates | None = None

    progress: Progress | None = None  # Shows the search for the chosen part of a long file.

    def __post_init__(self) -> None:
        for name, kind in ("eye", Eye), ("time_unit", TimeUnit), ("coordinates", Coordinates):
            if (value := getattr(self, name)) not in (None, *get_args(kind)):
                raise InputError(f"{name} takes {', '.join(get_args(kind))}, not {value!r}.")
        size_px = self.screen_px
        if size_px is not None and not (_are_counts(size_px, MAX_SIDE_PX) and len(size_px) == 2):
            raise InputError(
                f"screen_px takes a width and a height of up to {MAX_SIDE_PX} pixels, "
                f"as in (1024, 768), not {size_px!r}."
            )
        if self.blocks and not _are_counts(self.blocks, math.inf):
            raise InputError(f"blocks takes numbers from 1, as in (1, 2), not {self.blocks!r}.")


def _are_counts(given: object, most: float) -> bool:
    return isinstance(given, Collection) and all(
        isinstance(each, Real) and 1 <= float(each) <= most and float(each).is_integer()
        for each in given
    )
