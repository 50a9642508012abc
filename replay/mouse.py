"""The mouse as gaze: its newest position, a thousand times a second."""

import math

import numpy as np

from protocol.clock import MS
from protocol.codec import Message
from protocol.display import Pointer
from protocol.samples import Samples, lost_samples
from protocol.tracker import GazeSource


class Mouse(GazeSource):
    def __init__(self, start_ns: int) -> None:
        super().__init__()
        self._next_ns = start_ns
        self._position_px = math.nan, math.nan

    def observe(self, seen: Message, now_ns: int) -> None:
        super().observe(seen, now_ns)
        if isinstance(seen, Pointer):
            self._position_px = seen.position_px

    def read(self, now_ns: int) -> Samples:
        times_ns = np.arange(self._next_ns, now_ns + 1, MS)
        self._next_ns += len(times_ns) * MS
        samples = lost_samples(len(times_ns))
        samples["time_ns"] = samples["tracker_ns"] = times_ns
        samples["received_ns"], samples["period_ns"] = now_ns, MS
        samples["x_px"], samples["y_px"] = self._position_px
        return samples

    def next_read_ns(self) -> int:
        return self._next_ns
