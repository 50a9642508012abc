"""The newest gaze, for any program with a key."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import msgpack
import zmq

from gazeserver.client.connection import CLOSED, Connection, Disconnected
from protocol.clock import MS, now_ns
from protocol.door import LOOPBACK, Role, connect, find_key
from protocol.geometry import Ellipse, Point, Polygon, Rect
from protocol.ports import DEFAULT_PORT, GAZE_PORT_ON, LISTENERS_PORT_ON

if TYPE_CHECKING:
    from typing import Self

_STALE_NS = 100 * MS
_SUBSCRIBED_WITHIN_MS = 200
_NOBLOCK = int(zmq.NOBLOCK)


class Sample(NamedTuple):
    """`time_ns` is on this machine's `time.perf_counter_ns()`. Lost gaze is NaN."""

    time_ns: int
    x_px: float
    y_px: float


class Listener:
    """Positions are pixels from the top left or, if `centered`, from the centre with y up."""

    _ROLE: Role = "listen"
    _PORTS_ON = LISTENERS_PORT_ON

    def __init__(
        self,
        host: str = LOOPBACK,
        port: int = DEFAULT_PORT,
        *,
        key: str | os.PathLike[str] | None = None,
        centered: bool = False,
        timeout_s: float = 30,
    ) -> None:
        self._connection = Connection(
            host, port + self._PORTS_ON, find_key(key, self._ROLE, host), timeout_s
        )
        self._clock, welcome = self._connection.clock, self._connection.welcome
        self.screen, self.refresh_hz = welcome.screen, welcome.refresh_hz
        self.size_px = self.screen.width_px, self.screen.height_px
        self._origin_px = (self.size_px[0] / 2, self.size_px[1] / 2) if centered else (0, 0)
        self._down = -1 if centered else 1
        self._newest = Sample(0, math.nan, math.nan)
        self._gaze = self._connection.new_socket(zmq.SUB)
        self._gaze.conflate = True  # ZeroMQ's own thread keeps the newest sample and no other.
        self._gaze.subscribe(b"")
        connect(self._gaze, host, port + GAZE_PORT_ON).poll(_SUBSCRIBED_WITHIN_MS)

    def gaze(self) -> Sample:
        """The newest sample, at once. One older than 100 ms counts as lost."""
        try:
            _, time_ns, x_px, y_px = msgpack.unpackb(self._gaze.recv(_NOBLOCK))
            left_px, top_px = self._origin_px
            self._newest = Sample(
                time_ns - self._clock.offset_ns, x_px - left_px, (y_px - top_px) * self._down
            )
        except zmq.Again:
            pass
        except zmq.ZMQError:
            if self._gaze.closed:
                raise Disconnected(CLOSED) from None
            raise
        newest = self._newest
        return newest if now_ns() - newest[0] < _STALE_NS else Sample(newest[0], math.nan, math.nan)

    def circle(self, center_px: Point, radius_px: float) -> Ellipse:
        return Ellipse(*self._on_wire(center_px), float(radius_px), float(radius_px))

    def rectangle(self, center_px: Point, size_px: Point) -> Rect:
        (x, y), (width, height) = self._on_wire(center_px), map(float, size_px)
        return Rect(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def polygon(self, corners_px: Iterable[Point]) -> Polygon:
        return Polygon(tuple(map(self._on_wire, corners_px)))

    def _on_wire(self, point_px: Point) -> Point:
        (x_px, y_px), (left_px, top_px) = map(float, point_px), self._origin_px
        return left_px + x_px, top_px + y_px * self._down

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
