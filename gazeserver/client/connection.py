"""The requesting end of the wire, for a client, a listener or a renderer on a second machine."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import zmq
from zmq.utils.monitor import recv_monitor_message

from gazeserver.client.clock import ServerClock
from protocol.clock import SECOND, now_ns
from protocol.codec import VERSION, Message, decode, encode
from protocol.door import (
    Context,
    Socket,
    connect,
    is_this_machine,
    keep_alive,
    present_key,
)
from protocol.errors import InputError, ProtocolError, SessionError
from protocol.records import Finished
from protocol.serving import MAX_REQUEST_BYTES, Hello, Refused, Welcome

_M = TypeVar("_M", bound=Message)
CLOSED = "The connection is closed."
_POLL_MS = 50
_LINGER_MS = 500
_MOST_HANDSHAKES = 3
_TURNED_AWAY = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)


class Refusal(InputError):
    """The server did not take a key or a request. The session goes on."""


class Disconnected(SessionError):
    """There is no server, or its session has ended."""


class Connection:
    def __init__(self, host: str, port: int, key: Path, timeout_s: float) -> None:
        self._context = Context()
        self._context.linger = 0
        self._host, self._port, self._key = host, port, key
        self.ended: Finished | None = None
        self.refused: Refused | None = None
        self.on_news: Callable[[Message], None] = lambda news: None
        try:
            self.socket = self.new_socket(zmq.DEALER)
            self.socket.hwm = 0  # Sending never blocks, and nothing is lost.
            keep_alive(self.socket)
            self._troubles = self.socket.get_monitor_socket(_TURNED_AWAY | zmq.EVENT_DISCONNECTED)
            connect(self.socket, host, port)
            self.welcome = self._greet(timeout_s)
            self.clock = ServerClock(
                connect(self.new_socket(zmq.DEALER), host, port), is_this_machine(host)
            )
        except BaseException:
            self._context.destroy()
            raise
        self.socket.linger = _LINGER_MS

    def new_socket(self, kind: int) -> Socket:
        socket = self._context.socket(kind)
        present_key(socket, self._key)
        return socket

    def _greet(self, timeout_s: float) -> Welcome:
        where, deadline_ns = f"{self._host}, port {self._port}", now_ns() + timeout_s * SECOND
        failures = 0
        self.send(Hello(VERSION))
        while not self.socket.poll(_POLL_MS):
            if self._troubles.poll(0):
                event = recv_monitor_message(self._troubles)["event"]
                failures += bool(event & _TURNED_AWAY)
                # One broken handshake may only be a server that is starting or stopping.
                if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH or failures >= _MOST_HANDSHAKES:
                    raise Refusal(
                        f"The server at {where} did not take the key {self._key}. "
                        "Copy it from its folder of keys again; only steer.key can steer."
                    )
            if now_ns() > deadline_ns:
                raise Disconnected(
                    f"No server answers at {where}. Start `gazeserver serve` first; for a second "
                    "machine it needs --listen."
                )
        while self._troubles.poll(0):
            self._troubles.recv()
        answer = decode(self.socket.recv())
        if not isinstance(answer, Welcome):
            raise Refusal(answer.reason if isinstance(answer, Refused) else f"{answer} came.")
        return answer

    def send(self, outgoing: Message) -> None:
        if self._context.closed:
            raise Disconnected(CLOSED)
        self.socket.send(checked(outgoing))

    def receive(self, timeout_ms: int = 0) -> Message | None:
        """The next message. Raises Disconnected once there will be no more."""
        if self.ended is None:
            if self.socket.poll(timeout_ms) if timeout_ms else _is_readable(self.socket):
                received = decode(self.socket.recv())
                if not isinstance(received, Finished):
                    return received
                self.ended = received
            elif not _is_readable(self._troubles) or self.socket.poll(_POLL_MS):
                return None
            else:
                self.ended = Finished("The connection to the server was lost.", {})
        raise Disconnected(self.ended.reason or "The session is complete.")

    def take_news(self) -> None:
        while received := self.receive():
            self.note(received)
        self.raise_refusal()

    def raise_refusal(self) -> None:
        """That of an earlier request which was not waited for, if there is one."""
        if refused := self.refused:
            self.refused = None
            raise _refusal(refused)

    def ask(self, request: Message, answer: type[_M]) -> _M:
        """Blocks, for as long as a calibration or a pause takes. If it raises, nothing was done."""
        self.take_news()
        self.send(request)
        while not isinstance(received := self.receive(_POLL_MS), answer):
            if isinstance(received, Refused) and received.request in (type(request).__name__, ""):
                raise _refusal(received)
            if received:
                self.note(received)
        self.note(received)
        return received

    def note(self, received: Message) -> None:
        if isinstance(received, Refused):
            self.refused = self.refused or received
        else:
            self.on_news(received)

    def close(self) -> None:
        self.ended = self.ended or Finished(CLOSED, {})
        if not self._context.closed:
            self.clock.stop()
            self._context.destroy()


def checked(request: Message) -> bytes:
    """Its wire form. The server could not say which request it had failed to decode."""
    try:
        if len(data := encode(request)) > MAX_REQUEST_BYTES:
            raise InputError
        decode(data)
    except InputError:
        raise Refusal(f"A request has at most {MAX_REQUEST_BYTES} bytes. Send less.") from None
    except (AttributeError, TypeError, ValueError, OverflowError, ProtocolError) as error:
        which = f" ({error.__context__})" if isinstance(error, ProtocolError) else ""
        raise Refusal(f"A value has the wrong type{which} in {request!r:.300}.") from None
    return data


def _is_readable(socket: Socket) -> bool:
    return bool(socket.get(_EVENTS) & _POLLIN)  # type: ignore[operator]


def _refusal(refused: Refused) -> Refusal:
    return Refusal(f"{refused.request}: {refused.reason}" if refused.request else refused.reason)
