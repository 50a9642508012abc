"""What happened in a session: its journal sorted into segments, attempts and phases.

Times in `_ns` stay on their segment's clock. `Sitting.time_ms` puts them on the session's.
"""

import os
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

from gazeserver.garbage import collecting_rarely
from gazeserver.session.journal import open_journal
from gazeserver.session.layout import BROKE_OFF, Description, Segment
from protocol.clock import MS
from protocol.codec import Message, decode
from protocol.display import Flip, Focus, Key, Scene, Show
from protocol.errors import InputError
from protocol.geometry import Point
from protocol.records import (
    Change,
    Files,
    Finished,
    Marker,
    Operator,
    PhaseEnded,
    Sent,
    Started,
    TrialBroken,
    TrialFinished,
    TrialStarted,
)
from protocol.samples import Samples
from protocol.tracker import GazeEnded, LinkLost, SamplesLost, Stalled, TrackerEvent

Event = (
    Key | Marker | Operator | Focus | TrackerEvent | SamplesLost | LinkLost | Stalled | GazeEnded
)
_KINDS = (
    *(Started, Finished, TrialStarted, TrialFinished, TrialBroken),
    *(Scene, Files, Show, Sent, Flip, Change, PhaseEnded),
)


@dataclass(eq=False)
class Attempt:
    trial: int
    attempt: int
    start_ns: int
    end_ns: int = 0
    finished: TrialFinished | None = None
    reason: str = BROKE_OFF
    phases: list["Phase"] = field(default_factory=list)


class Showing(NamedTuple):
    """A stretch for which a layer was drawn in one place."""

    layer: int
    offset_px: Point
    start_ns: int
    end_ns: int


@dataclass(eq=False)
class Phase:
    scene: Scene
    attempt: Attempt | None
    flips: list[Flip] = field(default_factory=list)
    shows: dict[int, Show] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    ledger: PhaseEnded | None = None  # None if the session broke off in it.
    files: dict[str, str] = field(default_factory=dict)  # The SHA-256 of each, by path.

    @property
    def start_ns(self) -> int:
        return self.flips[0].flip_ns

    @property
    def end_ns(self) -> int:
        """Its closing flip or, without one, the last flip on record."""
        return self.flips[-1].flip_ns

    def showings(self) -> list[Showing]:
        since_ns: dict[tuple[int, Point], int] = {}
        ended = []
        for flip in self.flips:
            show = self.shows.get(flip.seq)
            offsets = {int(layer): (x, y) for layer, x, y in show.offsets_px} if show else {}
            visible = () if flip is self.flips[-1] else flip.visible
            drawn = {(layer, offsets.get(layer, (0.0, 0.0))) for layer in visible}
            ended += [Showing(*k, since_ns.pop(k), flip.flip_ns) for k in since_ns.keys() - drawn]
            since_ns = dict.fromkeys(drawn, flip.flip_ns) | since_ns
        return sorted(ended, key=lambda showing: (showing.start_ns, showing.layer))


@dataclass(eq=False)
class Sitting:
    """A segment that got as far as starting the engine."""

    number: int
    segment: Segment
    rig: Started
    end_ns: int
    offset_ns: int = 0  # From its own clock to the session's.
    finished: Finished | None = None
    attempts: list[Attempt] = field(default_factory=list)
    phases: list[Phase] = field(default_factory=list)  # Those that reached the screen.
    encoded_events: list[bytes] = field(default_factory=list)
    sent_ns: dict[int, int] = field(default_factory=dict)
    _open: Phase | None = None
    _running: Attempt | None = None

    @property
    def is_virtual(self) -> bool:
        return self.segment.clock_ns is None

    @property
    def began(self) -> datetime:
        """The date and time of `rig.time_ns`."""
        start_up_ns = self.rig.time_ns - (self.segment.clock_ns or self.rig.time_ns)
        return datetime.fromisoformat(self.segment.started) + timedelta(
            milliseconds=start_up_ns / MS
        )

    @cached_property
    def events(self) -> list[Event]:
        """In time order. Decoded on demand, since a tracker sends tens of thousands."""
        events = cast(list[Event], list(map(decode, self.encoded_events)))
        return sorted(events, key=lambda event: event.time_ns)

    def events_in(self, attempt: Attempt) -> list[Event]:
        first, last = (
            bisect_left(self.events, time_ns, key=lambda event: event.time_ns)
            for time_ns in (attempt.start_ns, attempt.end_ns + 1)
        )
        return self.events[first:last]

    def time_ms(self, time_ns: Any) -> Any:
        return (time_ns + self.offset_ns) / MS

    def tracker_events(self, kind: str) -> list[dict[str, Any]]:
        return [e.values for e in self.events if isinstance(e, TrackerEvent) and e.kind == kind]

    def follow(self, message: Message) -> None:
        phase, running = self._open, self._running
        match message:
            case Flip():
                self.end_ns = max(self.end_ns, message.flip_ns)
                if phase and phase.scene.number == message.scene:
                    self._add_flip(phase, message)
            case Scene():
                self._open = Phase(message, running)
            case Files() if phase:
                phase.files = message.sha256
            case Show() if phase:
                phase.shows[message.seq] = message
            case Sent() if not self.is_virtual:
                self.sent_ns[message.seq] = message.time_ns
            case Change() if phase:
                phase.changes.append(message)
            case PhaseEnded() if phase:
                phase.ledger = message
            case TrialStarted(trial, attempt):
                self._running = Attempt(trial, attempt, message.time_ns)
                self.attempts.append(self._running)
            case TrialFinished() if running:
                running.end_ns, running.finished, running.reason = message.time_ns, message, ""
                self._running = None
            case TrialBroken() if running:
                running.end_ns, running.reason = message.time_ns, message.reason
                self._running = None
            case Finished():
                self.finished = message

    def _add_flip(self, phase: Phase, flip: Flip) -> None:
        if not phase.flips:
            self.phases.append(phase)
            if phase.attempt:
                phase.attempt.phases.append(phase)
        if not (phase.flips and phase.flips[-1].closed):
            phase.flips.append(flip)

    def close(self, last: Samples) -> None:
        self.end_ns = max([self.end_ns, *(last["time_ns"][-1:] + 1).tolist()])
        if self._running:
            self.end_ns = self._running.end_ns = max(self.end_ns, self._running.start_ns)


@dataclass(frozen=True)
class History:
    folder: Path
    description: Description
    segments: dict[int, Segment]
    sittings: list[Sitting]

    @property
    def ending(self) -> Finished | None:
        return self.sittings[-1].finished if self.sittings else None

    @property
    def is_complete(self) -> bool:
        return self.ending is not None and not self.ending.reason

    def finished_trials(self) -> Iterator[TrialFinished]:
        return (a.finished for sitting in self.sittings for a in sitting.attempts if a.finished)

    def require_screens(self) -> None:
        if not any(sitting.phases for sitting in self.sittings):
            raise InputError(f"The run in {self.folder} ended before its first screen.")

    def samples(self, sitting: Sitting) -> Samples:
        """Those that were there when the history was read, should the session still be running."""
        with open_journal(self.folder) as journal:
            samples = journal.all_samples(sitting.number)
        return samples[: bisect_left(samples["time_ns"], sitting.end_ns)]


@collecting_rarely()
def read_history(session: str | os.PathLike[str]) -> History:
    sittings: list[Sitting] = []
    with open_journal(Path(session)) as journal:
        for number, message in journal.messages(*_KINDS):
            if type(message) is Started:
                sittings.append(Sitting(number, journal.segments[number], message, message.time_ns))
            elif sittings and sittings[-1].number == number:
                sittings[-1].follow(message)
        events = {sitting.number: sitting.encoded_events for sitting in sittings}
        for number, data in journal.encoded(*get_args(Event)):
            events.get(number, []).append(data)
        free_ns = 0
        for sitting in sittings:
            sitting.close(journal.last_samples(sitting.number))
            # By the calendar, but never overlapping: virtual time outruns it, and clocks get set.
            by_date_ns = (sitting.began - sittings[0].began) // timedelta(microseconds=1) * 1000
            sitting.offset_ns = max(by_date_ns, free_ns) - sitting.rig.time_ns
            free_ns = sitting.end_ns + sitting.offset_ns + MS
        return History(Path(session).absolute(), journal.description, journal.segments, sittings)
