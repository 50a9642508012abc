"""What a user can say about a recording, and which part of it to take."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, get_args

from protocol.errors import InputError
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
