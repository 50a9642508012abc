"""The layout of gaze samples, the same from every source to the kernels and the journal."""

import struct
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Eye = Literal["left", "right", "both"]

SAMPLE = np.dtype(
    [
        # When the sample became available: its due time in replay, its mapped time on a tracker.
        ("time_ns", "<i8"),
        ("tracker_ns", "<i8"),  # The source's own stamp.
        ("received_ns", "<i8"),
        ("period_ns", "<f8"),  # The stretch of time that the sample stands for.
        # The position that rules use: pixels from the top left, NaN where gaze is lost.
        ("x_px", "<f8"),
        ("y_px", "<f8"),
        # Each eye's x, y and pupil size; NaN where lost or not recorded.
        ("left", "<f4", 3),
        ("right", "<f4", 3),
    ],
    align=True,
)
Samples = NDArray[np.void]  # One-dimensional, contiguous, in time order.

NO_SAMPLES: Samples = np.empty(0, SAMPLE)
_LOST = np.array([(0, 0, 0, 0, np.nan, np.nan, [np.nan] * 3, [np.nan] * 3)], SAMPLE).tobytes()
_TIME_AND_POSITION = struct.Struct("<q24xdd24x")


def samples_from_bytes(data: bytes | bytearray) -> Samples:
    return np.frombuffer(data, SAMPLE)


def lost_samples(count: int) -> Samples:
    """Samples to fill in: every position starts as NaN, never as 0."""
    return samples_from_bytes(bytearray(_LOST) * count)


def newest(samples: Samples) -> tuple[int, float, float]:
    """The last sample's time, x and y, several times quicker than by indexing."""
    return _TIME_AND_POSITION.unpack(samples[-1:].tobytes())
