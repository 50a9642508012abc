"""Markers as a Lab Streaming Layer stream of texts."""

import platform
import time
from collections.abc import Sequence

import pylsl

from protocol.clock import SECOND, now_ns
from protocol.codec import Message
from protocol.records import Marker

_FLUSH_S = 0.2


def _offset_s() -> tuple[int, float]:
    """How long the two clocks took to read, and LSL's minus the host's."""
    before_ns, lsl_s, after_ns = now_ns(), pylsl.local_clock(), now_ns()
    return after_ns - before_ns, lsl_s - (before_ns + after_ns) / 2 / SECOND


class Outlet:
    def __init__(self, name: str) -> None:
        # With the same source ID, a recorder picks a resumed session up by itself.
        source_id = f"gazeserver {name} on {platform.node()}"
        info = pylsl.StreamInfo(name, "Markers", 1, pylsl.IRREGULAR_RATE, "string", source_id)
        self._outlet = pylsl.StreamOutlet(info)

    def send(self, marker: Marker) -> None:
        _, offset_s = min(_offset_s() for _ in range(3))  # One reading may be interrupted.
        text = marker.text or str(marker.code)
        self._outlet.push_sample([text], marker.time_ns / SECOND + offset_s)

    def take_reports(self) -> Sequence[Message]:
        return ()

    def close(self) -> None:
        if self._outlet.have_consumers():
            time.sleep(_FLUSH_S)  # LSL has no flush, and drops what is unsent with the outlet.
        del self._outlet
