"""Fits a job out for the world outside it: markers, a client, or a renderer on a second machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.job import Job, Surroundings
from gazeserver.app.remote.desk import ANSWERS
from gazeserver.app.remote.reception import Reception
from gazeserver.markers import MarkerOptions, Sender
from protocol.codec import Message
from protocol.display import Setup
from protocol.door import LOOPBACK, Door
from protocol.errors import InputError
from protocol.geometry import Screen
from protocol.link import Link
from protocol.records import Finished, Marker
from protocol.serving import Welcome
from protocol.tracker import GazeSource

Part = Literal["client", "renderer"] | None
_Kinds = tuple[type[Message], ...]
_TOLD: dict[Part, _Kinds] = {"client": (*ANSWERS, Finished), "renderer": (Finished,), None: ()}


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

    def __init__(self, source: GazeSource, senders: list[Sender], told: _Kinds, to: Link) -> None:
        self._source, self._senders, self._told, self._gateway = source, senders, told, to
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
        elif isinstance(seen, self._told):
            self._gateway.send(seen)
        self._source.observe(seen, now_ns)

    def close(self) -> None:
        try:
            for sender in self._senders:
                sender.close()
        finally:
            self._source.close()


def _open_tapped(
    opener: Callable[[Surroundings], GazeSource],
    markers: MarkerOptions,
    told: _Kinds,
    around: Surroundings,
) -> GazeSource:
    senders = markers.open()  # First, so that an EEG recorder can connect during set-up.
    assert around.display, "It runs in real time."
    return _Tapped(opener(around), senders, told, around.display)


@dataclass(frozen=True)
class Outside:
    markers: MarkerOptions
    door: Door
    drawn_by: Part = None

    def check(self, display: DisplayOptions) -> None:
        """Mistakes come out before the session's folder is touched."""
        uses_door = self.drawn_by or self.door.host != LOOPBACK
        if display.fast and (uses_door or self.markers):
            raise InputError("Markers and second machines need real time. Leave out --fast.")
        self.markers.check()
        if uses_door:
            Reception(self.door, Welcome(Screen.nominal(1, 1), 60)).close()

    def __call__(self, job: Job) -> Job:
        door, for_client = self.door, self.drawn_by == "client"
        if self.drawn_by:
            job = replace(job, door=Gate(door.host, door.port, door.keys, job.screen, for_client))
        if self.markers or self.drawn_by:
            opener = partial(_open_tapped, job.open_source, self.markers, _TOLD[self.drawn_by])
            job = replace(job, open_source=opener)
        return job
