"""The sockets that other programs reach: who is there, what each may send, and how much."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import zmq
from zmq.utils.monitor import recv_monitor_message

from protocol import serving
from protocol.clock import MS, SECOND, now_ns
from protocol.codec import VERSION, Message, decode, encode
from protocol.door import Context, Door, Doorkeeper, Socket, keep_alive, read_server_keys
from protocol.errors import InputError, ProtocolError
from protocol.ports import GAZE_PORT_ON, LISTENERS_PORT_ON

# Peers take turns at these few reads, so a flood waits in its sender's queue and costs little.
_READS_PER_TURN, _TURN_NS = 5, MS
_UNREAD_REQUESTS, _UNSENT_ANSWERS = 16, 50_000  # For each peer.
_LAST_WORDS_NS = 100 * MS  # News of a departure can overtake what the peer sent before it.
_LINGER_MS = 200


@dataclass
class Peer:
    identity: bytes
    may_steer: bool
    is_welcome: bool = False
    part: str = ""  # What it has claimed.
    heard_ns: int = 0
    requests: int = 0  # In that second of the clock.


class Reception:
    def __init__(self, door: Door, welcome: serving.Welcome) -> None:
        self._welcome = welcome
        self._context = Context()
        self._context.linger = _LINGER_MS
        self._keeper = Doorkeeper(self._context, read_server_keys(door.keys))
        self._requests = self._context.socket(zmq.ROUTER)
        self._requests.rcvhwm, self._requests.sndhwm = _UNREAD_REQUESTS, _UNSENT_ANSWERS
        self._gaze = self._context.socket(zmq.PUB)
        self._gaze.conflate, self._gaze.maxmsgsize = True, 2 * serving.MAX_LISTENER_BYTES
        self._departures = self._requests.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self._peers: dict[int, Peer] = {}  # By file descriptor, all that a departure names.
        self._leaving: list[Peer] = []
        self._turn_ends_ns, self._reads = 0, 0
        keep_alive(self._requests)
        try:
            self._keeper.open(self._gaze, door.host, door.port + GAZE_PORT_ON)
            # Each port keeps the options that it was bound with. Up to twice its limit a message
            # gets a refusal; past that ZeroMQ cuts the connection, with nothing read or decrypted.
            self._requests.maxmsgsize = 2 * serving.MAX_LISTENER_BYTES
            self._keeper.open(self._requests, door.host, door.port + LISTENERS_PORT_ON)
            self._requests.maxmsgsize = 2 * serving.MAX_REQUEST_BYTES
            self._requests.zap_domain = b"steer"
            self._keeper.open(self._requests, door.host, door.port)
        except InputError:
            self.close()
            raise

    @property
    def has_leavers(self) -> bool:
        return bool(self._leaving)

    def sockets_to_poll(self) -> list[Socket]:
        if self._reads < _READS_PER_TURN or now_ns() >= self._turn_ends_ns:
            return [self._requests, self._departures, self._keeper.socket]
        return []

    def publish(self, gaze: Message) -> None:
        self._gaze.send(encode(gaze))

    def tell(self, peer: Peer, outgoing: Message) -> None:
        self._requests.send_multipart([peer.identity, encode(outgoing)])

    def take(self) -> Iterator[tuple[Peer, Message | None]]:
        """Requests that need the steering key, and None for a peer that has gone."""
        if (time_ns := now_ns()) >= self._turn_ends_ns:
            self._turn_ends_ns, self._reads = time_ns + _TURN_NS, 0
        self._keeper.answer()
        while self._departures.poll(0):
            peer = self._peers.pop(recv_monitor_message(self._departures)["value"], None)
            if peer and peer.part:
                peer.heard_ns = time_ns
                self._leaving.append(peer)
        while self._leaving and time_ns > self._leaving[0].heard_ns + _LAST_WORDS_NS:
            yield self._leaving.pop(0), None
        while self._reads < _READS_PER_TURN and self._requests.poll(0):
            self._reads += 1
            identity, *parts = self._requests.recv_multipart(copy=False)
            peer = self._identify(identity.bytes, parts[0])
            try:
                request = self._read(peer, parts)
            except ProtocolError as error:
                self.tell(peer, serving.Refused("", str(error)))
                continue
            if answer := self._answer(peer, request):
                self.tell(peer, answer)
            else:
                yield peer, request

    def _identify(self, identity: bytes, frame: zmq.Frame) -> Peer:
        descriptor = int(frame.get(zmq.SRCFD))
        for peer in self._peers.get(descriptor), *self._leaving:
            if peer and peer.identity == identity:
                return peer
        peer = self._peers[descriptor] = Peer(identity, frame.get("User-Id") == "steer")
        return peer

    @staticmethod
    def _read(peer: Peer, parts: list[zmq.Frame]) -> Message:
        before_ns, peer.heard_ns = peer.heard_ns, now_ns()
        peer.requests = peer.requests + 1 if before_ns // SECOND == peer.heard_ns // SECOND else 1
        if peer.requests > serving.MAX_REQUESTS_PER_S:
            raise ProtocolError(f"More than {serving.MAX_REQUESTS_PER_S} messages a second came.")
        most = serving.MAX_REQUEST_BYTES if peer.part else serving.MAX_LISTENER_BYTES
        if len(parts) > 1 or len(parts[0]) > most:
            raise ProtocolError(f"A message is one frame of at most {most} bytes.")
        return decode(parts[0].bytes)

    def _answer(self, peer: Peer, request: Message) -> Message | None:
        name = type(request).__name__
        if isinstance(request, serving.Hello):
            peer.is_welcome = request.version == VERSION
            return self._welcome if peer.is_welcome else _other_version(request)
        if isinstance(request, serving.Ping):
            return serving.Pong(now_ns())
        if not peer.is_welcome:
            return serving.Refused(name, f"Open with Hello, in protocol version {VERSION}.")
        if not peer.may_steer:
            return serving.Refused(name, "This key only listens. Steering needs steer.key.")
        return None

    def close(self) -> None:
        with suppress(zmq.ZMQError):
            self._requests.disable_monitor()
        self._context.destroy()


def _other_version(hello: serving.Hello) -> serving.Refused:
    return serving.Refused(
        "Hello",
        f"The client speaks protocol version {hello.version} and the server {VERSION}. "
        "Install the same gazeserver on both sides.",
    )
