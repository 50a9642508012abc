"""A whole recording in memory, for analysis."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.clock import MS
from protocol.samples import samples_from_bytes
from replay.flaws import Flaws
from replay.parts import Event, Flaw, Message
from replay.timeline import Item, Piece

if TYPE_CHECKING:
    import pandas as pd


class TimedMessage(NamedTuple):
    time_ms: float
    text: str


class TimedEvent(NamedTuple):
    kind: str
    eye: str
    start_ms: float
    end_ms: float
    values: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class GazeArrays:
    """One entry for each sample. Times are on the recording's clock; lost gaze is NaN."""

    time_ms: NDArray[np.float64]
    x_px: NDArray[np.float64]
    y_px: NDArray[np.float64]
    pupil: NDArray[np.float32]
    left: NDArray[np.float32] = field(repr=False)  # Columns: x, y, pupil.
    right: NDArray[np.float32] = field(repr=False)
    period_ms: NDArray[np.float64] = field(repr=False)
    block: NDArray[np.int32] = field(repr=False)
    trial: NDArray[np.int32] = field(repr=False)
    rate_hz: float
    screen_px: tuple[int, int] | None
    messages: list[TimedMessage] = field(repr=False)
    events: list[TimedEvent] = field(repr=False)
    notes: list[str]

    def __len__(self) -> int:
        return len(self.time_ms)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        names = ("block", "trial", "time_ms", "x_px", "y_px", "pupil")
        return pd.DataFrame({name: getattr(self, name) for name in names})


def gather(
    items: Iterable[Item | None], screen_px: tuple[int, int] | None, rate_hz: float
) -> GazeArrays:
    data, runs, messages, events, flaws = bytearray(), [], [], [], Flaws()
    for item in items:
        if isinstance(item, Piece):
            data += item.samples.data
            runs.append((item.block.number, item.trial, len(item.samples)))
        elif isinstance(item, Message):
            messages.append(TimedMessage(item.time_ns / MS, item.text))
        elif isinstance(item, Event):
            kind, eye, start_ns, end_ns, values = item
            events.append(TimedEvent(kind, eye, start_ns / MS, end_ns / MS, values))
        elif isinstance(item, Flaw):
            flaws.add(item)
    if flaws.dropped_rows:
        warnings.warn(" ".join(flaws.notes()), stacklevel=4)
    samples = samples_from_bytes(data)
    blocks, trials, lengths = np.array(runs, np.int32).T
    left, right = samples["left"], samples["right"]
    return GazeArrays(
        time_ms=samples["tracker_ns"] / MS,
        x_px=samples["x_px"],
        y_px=samples["y_px"],
        # Each eye's size where only it has one, else their mean.
        pupil=(np.fmin(left[:, 2], right[:, 2]) + np.fmax(left[:, 2], right[:, 2])) / 2,
        left=left,
        right=right,
        period_ms=samples["period_ns"] / MS,
        block=blocks.repeat(lengths),
        trial=trials.repeat(lengths),
        rate_hz=rate_hz,
        screen_px=screen_px,
        messages=messages,
        events=events,
        notes=flaws.notes(),
    )
