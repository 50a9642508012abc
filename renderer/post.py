"""The renderer's end of the link, on a thread of its own.

A swap blocks the frame thread for a good part of each refresh. This thread keeps listening, so a
message is decoded and stamped when it arrives.
"""

import threading
from collections import deque
from collections.abc import Iterator
from queue import Empty, SimpleQueue

from protocol.clock import SECOND, now_ns
from protocol.codec import Message, decode, encode
from protocol.display import Gaze, Show
from protocol.link import Invitation, Link

_SEND_WITHIN_MS = 1
# Decoded after each sample, which keeps the code for the rare real change in the CPU's cache.
_REHEARSAL = encode(Show(1, 1, (1,), (), 1))


class Post:
    def __init__(self, invitation: Invitation) -> None:
        self.wakes_on_gaze = False
        self._incoming: deque[tuple[Message, int]] = deque()
        self._outgoing: deque[Message] = deque()
        self._wakes: SimpleQueue[None] = SimpleQueue()
        self._error: Exception | None = None
        threading.Thread(target=self._carry, args=[invitation], daemon=True).start()

    def _carry(self, invitation: Invitation) -> None:
        link = Link()
        link.join(invitation)
        while True:
            while self._outgoing:
                link.send(self._outgoing.popleft())
            try:
                received = link.receive(_SEND_WITHIN_MS)
            except Exception as error:
                self._error = error
                self.wake()
                continue
            if received is not None:
                self._incoming.append((received, now_ns()))
                if self.wakes_on_gaze or type(received) is not Gaze:
                    self.wake()
                else:
                    decode(_REHEARSAL)

    def send(self, outgoing: Message) -> None:
        self._outgoing.append(outgoing)

    def wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    def wait(self, until_ns: int) -> None:
        """Block until then, or until there is news."""
        try:
            self._wakes.get(timeout=max(0, until_ns - now_ns()) / SECOND)
        except Empty:
            return

    def take(self) -> Iterator[tuple[Message, int]]:
        """What has arrived, each with the time at which it did."""
        if self._error:
            raise self._error
        while self._incoming:
            yield self._incoming.popleft()

    def first(self) -> Message:
        while (arrival := next(self.take(), None)) is None:
            self._wakes.get()
        return arrival[0]
