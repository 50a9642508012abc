"""A renderer process for a program that is not the loop, and the wait on several sockets."""

from collections.abc import Iterable, Iterator

import zmq

from gazeserver.app.driving.child import RENDERER, Child
from protocol.codec import Message, encode
from protocol.display import Failed, Ready, Setup
from protocol.door import Socket
from protocol.link import Link

_CLOSING_S = 0.3


def await_any(sockets: Iterable[Socket], timeout_ms: int) -> list[object]:
    ready = zmq.zmq_poll([(socket, zmq.POLLIN) for socket in sockets], timeout_ms)
    return [socket for socket, _ in ready]


class Window:
    def __init__(self, setup: Setup) -> None:
        self._link = Link()
        self._process = Child(RENDERER, encode(self._link.invite()))
        while not self._link.accept(0.1) and not self._process.ending():
            pass
        self.socket, self.send = self._link.socket, self._link.send
        self.send(setup)

    def take(self) -> Iterator[Message]:
        while received := self._link.receive():
            if type(received) is Ready:
                self._process.hurry()
            yield received
        if ending := self._process.ending():
            yield Failed(f"The renderer process died ({ending}).")

    def close(self) -> None:
        self._process.end(_CLOSING_S)
        self._link.close()
