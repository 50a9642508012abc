"""A reliable, ordered connection between two processes of one session.

TCP on loopback, since ZeroMQ's Windows wheels have no ipc. Sending never blocks and never drops.
A peer without the invitation's secret fails the handshake, so it cannot take the one place.
"""

import secrets

import zmq

import protocol.display
import protocol.records
import protocol.tracker  # noqa: F401 (importing a message makes it decodable)
from protocol.clock import MS, SECOND, now_ns
from protocol.codec import VERSION, Message, decode, encode, message
from protocol.door import LOOPBACK, Admission, Context, Doorkeeper
from protocol.limits import MAX_MESSAGE_BYTES
from protocol.serving import Hello

_LINGER_MS = 2_000
# Plain ints: pyzmq's enums cost a microsecond each.
_NOBLOCK, _EVENTS, _POLLIN = int(zmq.NOBLOCK), int(zmq.EVENTS), int(zmq.POLLIN)


@message
class Invitation(Message):
    address: str
    secret: str


class Link:
    def __init__(self) -> None:
        self._context = Context()
        self.socket = self._context.socket(zmq.PAIR)  # Public only so that it can be polled.
        # No high-water mark: the session ends long before a dead peer's queue grows large.
        self.socket.hwm = 0
        self.socket.linger = _LINGER_MS
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._timeout_ms = 0

    def invite(self) -> Invitation:
        secret = secrets.token_hex(16)
        self._keeper = Doorkeeper(self._context, Admission({secret.encode(): "peer"}))
        self._keeper.guard(self.socket)
        self.socket.bind(f"tcp://{LOOPBACK}:*")
        return Invitation(self.socket.last_endpoint.decode(), secret)  # type: ignore[union-attr]

    def accept(self, timeout_s: float) -> bool:
        """Wait for the invited peer. Nothing sent after this returns True is lost."""
        poller = zmq.Poller()
        for socket in self.socket, self._keeper.socket:
            poller.register(socket, _POLLIN)
        deadline_ns = now_ns() + round(timeout_s * SECOND)
        while poller.poll(max(0, (deadline_ns - now_ns()) // MS)):
            self._keeper.answer()
            if self.receive():
                self._keeper.socket.close()  # With nobody to answer, every later handshake fails.
                return True
            if now_ns() > deadline_ns:
                break
        return False

    def join(self, invitation: Invitation) -> None:
        self.socket.plain_username, self.socket.plain_password = b"peer", invitation.secret.encode()
        self.socket.connect(invitation.address)
        self.send(Hello(VERSION))

    def send(self, outgoing: Message) -> None:
        try:  # noqa: SIM105 (a context manager is slow on this path)
            self.socket.send(encode(outgoing), _NOBLOCK)
        except zmq.Again:
            pass  # The peer is gone. The parent notices, and ends the session.

    def receive(self, timeout_ms: int = 0) -> Message | None:
        """The next message, or None after `timeout_ms`."""
        if not timeout_ms and not self.socket.get(_EVENTS) & _POLLIN:  # type: ignore[operator]
            return None
        if timeout_ms and timeout_ms != self._timeout_ms:
            self.socket.rcvtimeo = self._timeout_ms = timeout_ms
        try:
            return decode(self.socket.recv())  # Wakes sooner than a poll and then a read.
        except zmq.Again:
            return None

    def close(self) -> None:
        """Returns once all that was sent has left, or after two seconds."""
        self._context.destroy()
