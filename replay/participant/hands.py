"""Presses the keys that a recording cannot."""

from collections.abc import Sequence

from protocol.clock import MS, ns_from_ms
from protocol.codec import Message
from protocol.display import Flip, Key, Scene
from protocol.samples import Samples
from protocol.tracker import GazeSource

_DELAY_MS = 500


class Hands(GazeSource):
    """Presses the last key that each scene names, half a second after it may."""

    def __init__(self, source: GazeSource) -> None:
        super().__init__()
        self._source, self.spin_ns = source, source.spin_ns
        self._unanswered: Scene | None = None

    def read(self, now_ns: int) -> Samples:
        return self._source.read(now_ns)

    def next_read_ns(self) -> int:
        return self._source.next_read_ns()

    def take_events(self) -> Sequence[Message]:
        return [*self._source.take_events(), *super().take_events()]

    def observe(self, seen: Message, now_ns: int) -> None:
        self._source.observe(seen, now_ns)
        if type(seen) is Scene:
            self._unanswered = seen if seen.awaited.keys else None
        elif type(seen) is Flip and self._unanswered and seen.scene == self._unanswered.number:
            awaited, self._unanswered = self._unanswered.awaited, None
            down_ns = seen.flip_ns + ns_from_ms(awaited.after_ms + _DELAY_MS)
            key = awaited.keys[-1]
            self._events += [Key(key, True, down_ns), Key(key, False, down_ns + MS)]

    def close(self) -> None:
        self._source.close()
