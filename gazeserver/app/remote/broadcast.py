"""Tells monitors what the participant sees. It runs in the parent, and never waits for one."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import zmq

from protocol.clock import MS, now_ns
from protocol.codec import encode
from protocol.display import Flip, Scene, Setup, Show
from protocol.door import Context, Door, Doorkeeper, Socket, connect, present_key, read_server_keys
from protocol.errors import InputError
from protocol.geometry import Point
from protocol.limits import MAX_MESSAGE_BYTES
from protocol.monitor import Glimpse, Staged
from protocol.records import Page
from protocol.samples import samples_from_bytes
from protocol.serving import MAX_LISTENER_BYTES
from protocol.tracker import Adjust

_QUEUED_MESSAGES = 50
_REPEAT_NS = 500 * MS
_TRACE_POINTS = 100
_TRACE_STEP_NS = 5 * MS


def _socket(context: Context, kind: int) -> Socket:
    socket = context.socket(kind)
    socket.hwm, socket.linger = _QUEUED_MESSAGES, 0  # A full queue drops messages.
    socket.maxmsgsize = MAX_MESSAGE_BYTES if kind == zmq.SUB else 2 * MAX_LISTENER_BYTES
    return socket


def subscribe_to(host: str, port: int, key: Path) -> Socket:
    socket = _socket(Context.instance(), zmq.SUB)
    socket.subscribe(b"")
    present_key(socket, key)
    return connect(socket, host, port)


class Broadcast:
    def __init__(self, door: Door, setup: Setup, caption: Callable[[], str]) -> None:
        """Raises InputError if the port is taken."""
        admission, self._context = read_server_keys(door.keys), Context()
        self._keeper, self._socket = (
            Doorkeeper(self._context, admission),
            _socket(self._context, zmq.PUB),
        )
        try:
            self._keeper.open(self._socket, door.host, door.port)
        except InputError:
            self.close()
            raise
        self._setup, self._caption = setup, caption
        self._coming = Scene(0)
        self._trace_px: deque[Point] = deque(maxlen=_TRACE_POINTS)
        self._traced_ns = 0
        self._stage(Scene(0), 0)

    def close(self) -> None:
        self._context.destroy()

    def _stage(self, scene: Scene, first_flip_ns: int) -> None:
        self._staged, self._repeat_ns = Staged(self._setup, scene), 0
        self._show, self._first_flip_ns = Show(scene.number, 0, ()), first_flip_ns

    def take(self, page: Page) -> None:
        self._keeper.answer()
        samples = samples_from_bytes(page.samples)
        for time_ns, x_px, y_px in samples[["time_ns", "x_px", "y_px"]].tolist():
            if time_ns >= self._traced_ns + _TRACE_STEP_NS:
                self._traced_ns = time_ns
                self._trace_px.append((x_px, y_px))
        for entry in page.entries:
            match entry.content:
                case Scene() as scene:
                    self._coming = scene
                case Show(number, offsets_px=offsets_px) if number == self._show.scene:
                    self._show = replace(self._show, offsets_px=offsets_px)
                case Flip(number) as flip if number == self._coming.number:
                    if number != self._show.scene:
                        self._stage(self._coming, flip.flip_ns)
                    self._show = replace(self._show, visible=flip.visible)
                case Adjust():  # The tracker's own screens do not pass through the journal.
                    self._stage(Scene(0), 0)
        self._send(now_ns())

    def _send(self, time_ns: int) -> None:
        if time_ns >= self._repeat_ns:
            self._repeat_ns = time_ns + _REPEAT_NS
            self._socket.send(encode(self._staged))
        if time_ns - self._traced_ns > _TRACE_POINTS * _TRACE_STEP_NS:
            self._trace_px.clear()
        elapsed_ms = (time_ns - self._first_flip_ns) // MS
        self._socket.send(
            encode(Glimpse(self._show, elapsed_ms, tuple(self._trace_px), self._caption()))
        )
