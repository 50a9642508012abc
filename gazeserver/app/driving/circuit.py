"""Joins the engine to a gaze source, a display and the journal, on real or virtual time."""

import gc
import heapq
from collections.abc import Callable
from itertools import count

from gazeserver.engine.core import Engine, Program
from protocol.clock import NEVER_NS
from protocol.codec import Message
from protocol.display import Close, MeasureWords, Prepare, Scene, Show
from protocol.marks import Picture
from protocol.records import Entry, Page, Sent, Started, Tick, TrialBroken, TrialFinished
from protocol.samples import Samples
from protocol.tracker import Adjust, GazeSource, Record

_FOR_THE_DISPLAY = frozenset({Scene, Show, Close, Prepare, MeasureWords})
_ENDS_A_TRIAL = frozenset({TrialFinished, TrialBroken})
_MAY_BLOCK = frozenset({Adjust, Record})
# Without a tracker, `while True: await rig.check_drift()` would keep the loop from hearing Esc.
_MOST_STEPS = 1000


def _has_picture(emitted: list[Message]) -> bool:
    scenes = (each for each in emitted if type(each) is Scene)
    return any(type(mark) is Picture for scene in scenes for mark in scene.marks)


class Circuit:
    def __init__(
        self,
        source: GazeSource,
        to_display: Callable[[Message], None],
        to_journal: Callable[[Page], None],
        clock: Callable[[], int],
    ) -> None:
        self._source, self._clock = source, clock
        self._to_display, self._to_journal = to_display, to_journal
        self._emitted: list[Message] = []
        self._waiting: list[tuple[int, int, Message]] = []  # The source's events, by time.
        self._order = count()
        self._entries: list[Entry] = []
        self._samples: list[bytes] = []
        self._sample_count = 0

    def start(self, program: Program, rig: Started) -> None:
        self._note(rig, is_input=True)
        self.engine = Engine(program, rig, self._emit)
        self._pass_on()

    @property
    def event_ns(self) -> int:
        """When the source's next event is due."""
        for event in self._source.take_events():
            heapq.heappush(self._waiting, (getattr(event, "time_ns", 0), next(self._order), event))
        return self._waiting[0][0] if self._waiting else NEVER_NS

    @property
    def due_ns(self) -> int:
        """When `advance` next has work."""
        return min(self.engine.wake_ns, self.event_ns)

    def take_samples(self, samples: Samples) -> int:
        """Up to the first that causes anything; returns how many."""
        used = len(samples)  # Should the program fail, `verify` needs the sample that led there.
        try:
            used = self.engine.on_samples(samples)
        finally:
            self._sample_count += used
            self._samples.append(samples[:used].tobytes())
        return used

    def take(self, received: Message) -> None:
        self._pass_on()
        self._note(received, is_input=True)
        self.engine.on_message(received)
        self._source.observe(received, self._clock())
        self._pass_on()

    def advance(self, now_ns: int) -> None:
        """Hand over the source's events and fire the engine's timers, as far as `now_ns`."""
        self._pass_on()
        steps = 0
        while (due_ns := self.due_ns) <= now_ns and not self.engine.finished:
            if (steps := steps + 1) > _MOST_STEPS:
                return
            is_event = self._waiting and self._waiting[0][0] == due_ns
            self.take(heapq.heappop(self._waiting)[2] if is_event else Tick(due_ns))

    def turn_page(self) -> None:
        page = Page(b"".join(self._samples), tuple(self._entries))
        self._samples, self._entries = [], []
        self._to_journal(page)

    def close(self) -> None:
        """The journal comes first: closing a tracker can hang or crash."""
        try:
            for emitted in self._emitted:  # Left over if the program failed.
                self._note(emitted, is_input=False)
            self.turn_page()
        finally:
            self._source.close()
        for event in self._source.take_events():
            self._note(event, is_input=True)
        self.turn_page()

    def _emit(self, emitted: Message) -> None:
        if type(emitted) in _FOR_THE_DISPLAY:
            self._to_display(emitted)
        self._emitted.append(emitted)
        if type(emitted) is Show:
            self._emitted.append(Sent(emitted.seq, self._clock()))

    def _pass_on(self) -> None:
        if not self._emitted:
            return
        emitted, self._emitted = self._emitted, []
        for each in emitted:
            self._note(each, is_input=False)
        kinds = set(map(type, emitted))
        # A picture is hashed as its page is stored, and the paradigm may soon write it anew.
        if kinds & (_ENDS_A_TRIAL | _MAY_BLOCK) or (Scene in kinds and _has_picture(emitted)):
            self.turn_page()
        if kinds & _ENDS_A_TRIAL and not gc.isenabled():
            gc.collect()
        for each in emitted:
            self._source.observe(each, self._clock())

    def _note(self, content: Message, is_input: bool) -> None:
        self._entries.append(Entry(self._sample_count, is_input, content))
