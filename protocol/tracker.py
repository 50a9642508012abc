"""What passes between the engine and any gaze source, and the interface that all of them have."""

from collections.abc import Sequence
from typing import Literal

from protocol.clock import NEVER_NS
from protocol.codec import Message, message
from protocol.samples import NO_SAMPLES, Samples

# To the source.


@message
class Record(Message):
    """Samples are wanted from now, or no longer. Only a tracker stops between trials."""

    on: bool


@message
class Adjust(Message):
    """Blocking work at the tracker, only ever asked for between phases."""

    task: Literal["calibrate", "check_drift", "reconnect"]


# From the source.


@message
class Done(Message):
    """The answer to each `Record` and `Adjust`."""

    ok: bool = True
    detail: str = ""


@message
class SamplesLost(Message):
    count: int
    time_ns: int


@message
class LinkLost(Message):
    reason: str
    time_ns: int


@message
class Stalled(Message):
    """The loop stood still during a phase, so the samples that follow are too old to act on."""

    duration_ns: int
    time_ns: int


@message
class GazeEnded(Message):
    """A recording has run out. `time_ns` is the end of its last sample."""

    time_ns: int


@message
class TrackerEvent(Message):
    """For the record alone: settings in force, a validation, a clock map, the tracker's events."""

    kind: str
    time_ns: int
    values: dict[str, int | float | str | bool | None]


class GazeSource:
    """The base of every source. As it stands it is the source of a session without gaze.

    One thread calls it. The caller owns the time, which is virtual under `--fast`.
    """

    spin_ns = 100_000  # The loop spins for this long before `next_read_ns`, to wake on time.

    def __init__(self) -> None:
        self._events: list[Message] = []

    def read(self, now_ns: int) -> Samples:
        """Unread samples that are available by `now_ns`, without blocking.

        It may hand them over in parts; `next_read_ns` then lies in the past.
        """
        return NO_SAMPLES

    def next_read_ns(self) -> int:
        """When `read` is next worth calling."""
        return NEVER_NS

    def take_events(self) -> Sequence[Message]:
        """What else has happened since the last call. One with a `time_ns` waits until then."""
        events, self._events = self._events, []
        return events

    def observe(self, seen: Message, now_ns: int) -> None:
        """Called with all that the engine emits and the renderer reports, in order."""
        if isinstance(seen, Record | Adjust):
            self._events.append(Done())

    def close(self) -> None:
        """Called once, however the session ends."""
