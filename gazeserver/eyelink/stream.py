"""Drains the link's queue into samples and events, during one stretch of recording."""

import struct
from collections.abc import Callable
from math import nan
from typing import Any

from gazeserver.eyelink.clock import ClockMap
from gazeserver.eyelink.connection import EYES
from protocol.clock import MS, SECOND, now_ns
from protocol.codec import Message
from protocol.records import Value
from protocol.samples import NO_SAMPLES, SAMPLE, Samples, samples_from_bytes
from protocol.tracker import SamplesLost, TrackerEvent

_SAMPLE, _OVERFLOW, _BUTTON, _INPUT = 200, 63, 25, 28
_ENDS = {4: "blink", 6: "saccade", 8: "fixation"}  # Each repeats what its start said.
_MISSING = -32768
_NO_POSITION = 1e7  # The library's other mark for a lost eye is 1e8.
_NO_EYE = nan, nan, nan
_NO_STAMP = -1

_ROW = struct.Struct("<3q3d6f")  # Several times quicker than filling in an array.
assert _ROW.size == SAMPLE.itemsize


def _is_position(x_px: float, y_px: float) -> bool:
    return _MISSING < x_px < _NO_POSITION and _MISSING < y_px < _NO_POSITION


def _eye(data: Any) -> tuple[float, float, float]:
    if data is None:
        return _NO_EYE
    (x_px, y_px), pupil = data.getGaze(), data.getPupilSize()
    return (x_px, y_px, pupil) if pupil > 0 and _is_position(x_px, y_px) else _NO_EYE


def _describe(kind: str, event: Any) -> dict[str, Value]:
    values: dict[str, Value] = {
        "eye": EYES.get(event.getEye()),
        "start_ms": event.getStartTime(),
        "end_ms": event.getEndTime(),
    }
    places = {}
    if kind == "fixation":
        places = {"": event.getAverageGaze()}
    elif kind == "saccade":
        places = {"start_": event.getStartGaze(), "end_": event.getEndGaze()}
    for prefix, at_px in places.items():
        values[f"{prefix}x_px"], values[f"{prefix}y_px"] = (
            at_px if _is_position(*at_px) else (None, None)
        )
    return values


class Stream:
    def __init__(
        self,
        tracker: Any,
        clock: ClockMap,
        rate_hz: float,
        delay_ns: int,
        report: Callable[[Message], None],
    ) -> None:
        self._next, self._item = tracker.getNextData, tracker.getFloatData
        self._host_ns, self._delay_ns, self._report = clock.host_ns, delay_ns, report
        self._period_ns = round(SECOND / rate_hz)
        self._longest_step_ns = self._period_ns * 3 // 2
        self._first_ns = self._tracker_ns = _NO_STAMP
        self._time_ns = 0

    def drain(self) -> Samples:
        rows = []
        while code := self._next():
            item = self._item()
            if code == _OVERFLOW:  # The gap in the stamps gives the count.
                self._report(TrackerEvent("overflow", now_ns(), {}))
            elif item is None:
                continue
            elif code == _SAMPLE:
                rows.append(self._row(item))
            elif kind := _ENDS.get(code):
                self._report(TrackerEvent(kind, now_ns(), _describe(kind, item)))
            elif code in (_BUTTON, _INPUT):
                values = {"tracker_ms": item.getTime(), "data": item.getData()}
                kind = "button" if code == _BUTTON else "input"
                self._report(TrackerEvent(kind, now_ns(), values))
        return samples_from_bytes(bytearray().join(rows)) if rows else NO_SAMPLES

    def _row(self, sample: Any) -> bytes:
        received_ns, period_ns = now_ns(), self._period_ns
        tracker_ns = round(sample.getTime() * MS)
        step_ns = tracker_ns - self._tracker_ns
        if self._first_ns == _NO_STAMP:
            self._first_ns = tracker_ns
        elif step_ns == 0:  # At 2000 Hz stamps may be whole milliseconds. This is the second half.
            tracker_ns += period_ns
        # The first sample may have been a second half, and then a step of 1 ms is no gap.
        elif step_ns > self._longest_step_ns and tracker_ns - self._first_ns > MS:
            self._report(SamplesLost(round(step_ns / period_ns) - 1, received_ns))
        self._tracker_ns = tracker_ns
        available_ns = min(self._host_ns(tracker_ns) + self._delay_ns, received_ns)
        self._time_ns = time_ns = max(self._time_ns, available_ns)

        left, right = _eye(sample.getLeftEye()), _eye(sample.getRightEye())
        if left is _NO_EYE or right is _NO_EYE:
            x_px, y_px, _ = right if left is _NO_EYE else left
        else:
            x_px, y_px = (left[0] + right[0]) / 2, (left[1] + right[1]) / 2
        return _ROW.pack(time_ns, tracker_ns, received_ns, period_ns, x_px, y_px, *left, *right)
