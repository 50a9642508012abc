"""Fits a job out for the world outside it: markers, a client, or a renderer on a second machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gazeserver.app.desk import ANSWERS
from gazeserver.app.displays import DisplayOptions
from gazeserver.app.job import Job, Surroundings
from gazeserver.app.reception import Reception
from gazeserver.markers import MarkerOptions, Sender
from protocol.codec import Message
from protocol.display import Setup
from protocol.door import Door
from protocol.errors import InputError
from protocol.geometry import Screen
from protocol.records import Finished, Marker
from protocol.serving import Welcome
from protocol.tracker import GazeSource


@dataclass(frozen=True)
class Gate(Door):
    """All that the gateway process is told."""

    screen: Screen
    for_client: bool


class DisplayElsewhere(DisplayOptions):
    """This machine needs no desktop for it."""

    def setup(self, width_px: int, height_px: int) -> Setup:
        virtual = DisplayOptions.setup(replace(self, display="virtual"), width_px, height_px)
        return replace(virtual, display=self.display or "window")


class _Tapped(GazeSource):
    """A source, with its markers sent on and the engine's answers passed to the gateway."""

    def __init__(
        self, source: GazeSource, senders: list[Sender], answer: Callable[[Message], None] | None
    ) -> None:
        self._source, self._senders, self._answer = source, senders, answer
        # The source's own methods, so that no call is added on the way of a sample.
        vars(self).update(read=source.read, next_read_ns=source.next_read_ns)
        self.spin_ns = source.spin_ns

    def take_events(self) -> Sequence[Message]:
        events = self._source.take_events()
        for sender in self._senders:
            if reports := sender.take_reports():
                events = [*events, *reports]
        return events

    def observe(self, seen: Message, now_ns: int) -> None:
        if type(seen) is Marker:
            for sender in self._senders:
                sender.send(seen)
        elif self._answer and isinstance(seen, (*ANSWERS, Finished)):
            self._answer(seen)
        self._source.observe(seen, now_ns)

    def close(self) -> None:
        try:
            for sender in self._senders:
                sender.close()
        finally:
            self._source.close()


def _open_tapped(job: Job, markers: MarkerOptions, around: Surroundings) -> GazeSource:
    senders = markers.open()  # First, so that an EEG recorder can connect during set-up.
    for_client = isinstance(job.door, Gate) and job.door.for_client
    answer = around.display.send if for_client and around.display else None
    return _Tapped(job.open_source(around), senders, answer)


@dataclass(frozen=True)
class Outside:
    markers: MarkerOptions
    door: Door | None = None
    for_client: bool = False

    def check(self, display: DisplayOptions) -> None:
        """Mistakes come out before the session's folder is touched."""
        if display.fast and (self.door or self.markers):
            raise InputError("Markers and second machines need real time. Leave out --fast.")
        self.markers.check()
        if self.door:
            Reception(self.door, Welcome(Screen.nominal(1, 1), 60)).close()

    def __call__(self, job: Job) -> Job:
        if door := self.door:
            gate = Gate(door.host, door.port, door.keys, job.screen, self.for_client)
            job = replace(job, door=gate)
        if self.markers or self.for_client:
            job = replace(job, open_source=partial(_open_tapped, job, self.markers))
        return job
