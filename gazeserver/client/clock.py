"""The offset between this machine's clock and the server's, from the quickest recent round trip."""

import threading
from collections import deque

from protocol.clock import now_ns
from protocol.codec import decode, encode
from protocol.door import Socket
from protocol.errors import SessionError
from protocol.serving import ClockOffset, Ping, Pong

_PING = encode(Ping())
_PING_EVERY_S = 0.1
_KEPT = 20  # Two seconds, in which two crystals drift apart by a tenth of a millisecond at most.
_FIRST_ANSWER_MS = 10_000


class ServerClock:
    """The server's time is this machine's `now_ns()` plus `offset_ns`."""

    def __init__(self, socket: Socket, is_local: bool) -> None:
        self._socket = socket
        self.offset_ns = self.round_trip_ns = 0
        self._trips: deque[tuple[int, int]] = deque(maxlen=_KEPT)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        for _ in range(_KEPT):
            if not self._await_pong(self._ping(), _FIRST_ANSWER_MS):
                raise SessionError("The server stopped answering.")
        if 2 * abs(self.offset_ns) <= self.round_trip_ns and is_local:
            self.offset_ns = 0  # One machine, one clock: no measurement is as good as that.
        else:
            self._thread.start()

    @property
    def report(self) -> ClockOffset:
        return ClockOffset(self.offset_ns, self.round_trip_ns)

    def _ping(self) -> int:
        sent_ns = now_ns()
        self._socket.send(_PING)
        return sent_ns

    def _await_pong(self, sent_ns: int, timeout_ms: int) -> bool:
        if not self._socket.poll(timeout_ms):
            return False
        back_ns, pong = now_ns(), decode(self._socket.recv())
        if isinstance(pong, Pong):
            self._trips.append((back_ns - sent_ns, pong.time_ns - (sent_ns + back_ns) // 2))
            self.round_trip_ns, self.offset_ns = min(self._trips)
        return True

    def _follow(self) -> None:
        while not self._stopped.wait(_PING_EVERY_S):
            sent_ns = self._ping()
            while not (self._await_pong(sent_ns, 100) or self._stopped.is_set()):
                pass

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
