"""Markers as pulses from a serial trigger box, which sets its eight lines to each byte it gets."""

import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue

import serial

from protocol.clock import MS, now_ns
from protocol.codec import Message
from protocol.errors import InputError, SessionError
from protocol.records import Marker
from protocol.tracker import TrackerEvent

_WRITE_TIMEOUT_S = 1.0
_LONGEST_BACKLOG_S = 1.0


class Pulser:
    """A thread writes and waits. Each pulse is followed by as long a gap, so no two merge."""

    def __init__(self, port: str, baud: int, pulse_ms: float) -> None:
        try:
            self._port = serial.Serial(port, baud, write_timeout=_WRITE_TIMEOUT_S, exclusive=True)
            self._port.write(b"\0")
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot use the serial port {port} ({error}). "
                "`python -m serial.tools.list_ports` lists those that there are."
            ) from None
        self._pulse_s = pulse_ms / 1000
        self._waiting: SimpleQueue[Marker | None] = SimpleQueue()
        self._reports: list[Message] = []
        self._failure = ""
        self._thread = threading.Thread(target=self._pulse_all, daemon=True)
        self._thread.start()

    def send(self, marker: Marker) -> None:
        if marker.code:
            self._waiting.put(marker)
        if self._waiting.qsize() * 2 * self._pulse_s > _LONGEST_BACKLOG_S + 2 * self._pulse_s:
            self._failure = "Markers come faster than their pulses can. Shorten --ttl-ms."

    def take_reports(self) -> Sequence[Message]:
        if self._failure:  # A recording without its markers is of no use, so the session stops.
            failure, self._failure = self._failure, ""
            raise SessionError(failure)
        return [self._reports.pop(0) for _ in range(len(self._reports))] if self._reports else ()

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_LONGEST_BACKLOG_S + _WRITE_TIMEOUT_S / 2)
        self._port.close()

    def _pulse_all(self) -> None:
        try:
            while marker := self._waiting.get():
                self._port.write(bytes([marker.code]))
                raised_ns = now_ns()
                time.sleep(self._pulse_s)
                self._port.write(b"\0")
                delay_ms = (raised_ns - marker.time_ns) / MS
                values = {"text": marker.text, "code": marker.code, "delay_ms": delay_ms}
                self._reports.append(TrackerEvent("ttl", raised_ns, values))  # type: ignore[arg-type]
                time.sleep(self._pulse_s)
        except OSError as error:
            self._failure = f"The trigger box on {self._port.port} failed ({error}). Plug it in."
