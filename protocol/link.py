"""A reliable, ordered connection between two processes of one session.

TCP on loopback, since ZeroMQ's Windows wheels have no ipc. Sending never blocks and never drops.
A peer that does not open with the session's secret is not heard.
"""

import secrets

import zmq

import protocol.display
import protocol.records
import protocol.tracker  # noqa: F401 (importing a message makes it decodable)
from protocol.clock import MS, SECOND, now_ns
from protocol.codec import VERSION, Message, decode, encode, message
from protocol.errors import ProtocolError
from protocol.limits import MAX_MESSAGE_BYTES

_LINGER_MS = 2_000
# Plain ints: pyzmq's enums cost a microsecond each.
_NOBLOCK, _EVENTS, _POLLIN = int(zmq.NOBLOCK), int(zmq.EVENTS), int(zmq.POLLIN)


@message
class Invitation(Message):
    address: str
    secret: str


@message
class Hello(Message):
    version: int
    secret: str


class Link:
    def __init__(self) -> None:
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._socket = self._context.socket(zmq.PAIR)
        # No high-water mark: the session ends long before a dead peer's queue grows large.
        self._socket.hwm = 0
        self._socket.linger = _LINGER_MS
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._secret = secrets.token_hex(16)

    def invite(self) -> Invitation:
        self._socket.bind("tcp://127.0.0.1:*")
        return Invitation(self._socket.last_endpoint.decode(), self._secret)  # type: ignore[union-attr]

    def accept(self, timeout_s: float) -> bool:
        """Wait for the invited peer. Nothing sent after this returns True is lost."""
        deadline_ns = now_ns() + round(timeout_s * SECOND)
        while self._socket.poll(max(0, (deadline_ns - now_ns()) // MS)):
            try:
                hello = decode(self._socket.recv())
            except ProtocolError:
                continue
            if isinstance(hello, Hello) and secrets.compare_digest(
                hello.secret.encode(), self._secret.encode()
            ):
                if hello.version != VERSION:
                    raise ProtocolError(
                        f"The peer speaks protocol version {hello.version}, not {VERSION}. "
                        "Install the same gazeserver on both sides."
                    )
                return True
        return False

    def join(self, invitation: Invitation) -> None:
        self._socket.connect(invitation.address)
        self.send(Hello(VERSION, invitation.secret))

    def send(self, outgoing: Message) -> None:
        try:  # noqa: SIM105 (a context manager is slow on this path)
            self._socket.send(encode(outgoing), _NOBLOCK)
        except zmq.Again:
            pass  # The peer is gone. The parent notices, and ends the session.

    def receive(self, timeout_ms: int = 0) -> Message | None:
        """The next message, or None after `timeout_ms`."""
        if timeout_ms:
            if not self._socket.poll(timeout_ms, _POLLIN):
                return None
        elif not self._socket.get(_EVENTS) & _POLLIN:  # type: ignore[operator]
            return None
        return decode(self._socket.recv())

    def close(self) -> None:
        """Returns once all that was sent has left, or after two seconds."""
        self._socket.close()
        self._context.term()
