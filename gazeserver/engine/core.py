"""The engine steps a program, an `async def`, on whatever inputs it is handed.

It reads no clock, so the live loop, virtual time and `verify` get the same decisions from it.
"""

import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from itertools import count
from typing import Any, TypeVar

from gazeserver.engine.phase import Phase
from gazeserver.engine.plan import PhasePlan, Triggered
from gazeserver.kernels.rules import LOST, Watch
from protocol.clock import MS, NEVER_NS
from protocol.codec import Message
from protocol.display import Close, Flip
from protocol.records import Finished, PhaseEnded, Started, Tick
from protocol.samples import Samples
from protocol.tracker import Done, GazeEnded, Record

Event = Message | Triggered | None
Program = Callable[["Engine"], Coroutine[Any, Any, Finished]]
_M = TypeVar("_M", bound=Message)

# While samples flow, their stamps tell the time. The clock steps in only this much later.
_SAMPLES_OVERDUE_NS = 100 * MS


class _Until(int):
    """What a waiting program yields. Anything else comes from another event loop."""


@types.coroutine
def _suspend(until_ns: int) -> Generator[int, Event, Event]:
    return (yield _Until(until_ns))


class Engine:
    def __init__(self, program: Program, rig: Started, emit: Callable[[Message], None]) -> None:
        self.rig, self.emit = rig, emit
        self.now_ns = rig.time_ns
        self.phase: Phase | None = None
        self.finished: Finished | None = None
        self.recording = False
        # Sees each event before the waiting program does, and may raise to interrupt it.
        self.supervise: Callable[[Event], None] = lambda event: None
        self._unsupervised: deque[Event] = deque()
        self._idle = self._watch = Watch((), 0, rig.screen)
        self._timer_ns = self._give_up_ns = NEVER_NS
        self._gaze_flows = rig.has_gaze
        self._scene_numbers, self._seqs = count(1), count(1)
        self._program = program(self)
        self._resume(None)

    # What a driver calls.

    @property
    def wake_ns(self) -> int:
        """When a `Tick` is due, unless other input comes first."""
        overdue_ns = _SAMPLES_OVERDUE_NS if self.recording and self._gaze_flows else 0
        return min(self._timer_ns + overdue_ns, self._give_up_ns + 1)

    def on_samples(self, samples: Samples) -> int:
        """Take samples until one causes something or a timer is due; returns how many (not 0)."""
        while True:
            stop, used, switched, time_ns, self._give_up_ns = self._watch.scan(
                samples, self._timer_ns
            )
            if used:
                break
            self.now_ns = max(self.now_ns, time_ns)
            if stop == LOST:
                self._lose_gaze(time_ns)
            else:
                self._resume(None)
            samples = samples[:1]
        phase = self.phase
        triggers = phase.on_switched(switched, "gaze", time_ns) if phase and switched else ()
        if phase:
            phase.uncounted += samples[:used].tobytes()
        self.now_ns = max(self.now_ns, time_ns)
        for trigger in triggers:
            self._resume(trigger)
        return used

    def on_message(self, received: Message) -> None:
        if type(received) is Flip:
            self.now_ns = max(self.now_ns, received.flip_ns)
            if self.phase and self.phase.on_flip(received):
                self._resume(received)
        elif type(received) is Tick:
            while self.wake_ns <= received.time_ns:
                self.now_ns = max(self.now_ns, self.wake_ns)
                if self.wake_ns > self._give_up_ns:
                    self._lose_gaze(self._give_up_ns)
                else:
                    self._resume(None)
            self.now_ns = max(self.now_ns, received.time_ns)
        else:
            self.now_ns = max(self.now_ns, getattr(received, "time_ns", 0))
            self._gaze_flows &= type(received) is not GazeEnded
            self._resume(received)

    def _lose_gaze(self, time_ns: int) -> None:
        switched, self._give_up_ns = self._watch.give_up(), NEVER_NS
        if self.phase:
            self.phase.on_switched(switched, "loss", time_ns)

    def _resume(self, event: Event) -> None:
        if self.finished:
            return
        try:
            awaited = self._program.send(event)
            while not isinstance(awaited, _Until):
                awaited = self._program.throw(
                    TypeError("Only the rig's own methods can be awaited; there is no asyncio.")
                )
            self._timer_ns = awaited
        except StopIteration as stop:
            self.finished, self._timer_ns, self.phase = stop.value, NEVER_NS, None
            self.emit(stop.value)

    # What a program calls.

    async def wait(self, until_ns: int = NEVER_NS) -> Event:
        """The next input, trigger, first flip or closing flip; None once `until_ns` has come."""
        self._catch_up()
        event = await _suspend(until_ns)
        self.supervise(event)
        return event

    async def ask(self, request: Message, answer: type[_M]) -> _M:
        """Nothing interrupts a request, lest its answer be taken for the next one's."""
        self.emit(request)
        while not isinstance(event := await _suspend(NEVER_NS), answer):
            self._unsupervised.append(event)
        self._catch_up()
        return event

    def _catch_up(self) -> None:
        """Supervise what came during a request. If one interrupts, the rest keep their turn."""
        while self._unsupervised:
            self.supervise(self._unsupervised.popleft())

    async def record(self, on: bool) -> Done:
        """Have the source deliver samples, or let it stop."""
        if on == self.recording:
            return Done()
        self.recording = on
        done = await self.ask(Record(on), Done)
        self.recording = on and done.ok
        return done

    def open(self, plan: PhasePlan) -> Phase:
        assert self.phase is None, "Phases run one at a time."
        self.phase = Phase(plan, next(self._scene_numbers), self.rig, self.emit, self._seqs)
        self._watch, self._give_up_ns = self.phase.watch, NEVER_NS
        self.emit(self.phase.scene)
        return self.phase

    async def started(self) -> int:
        """The time of the open phase's first flip."""
        phase = self.phase
        assert phase
        while phase.start_ns is None:
            await self.wait()
        return phase.start_ns

    async def close(self) -> PhaseEnded:
        """End the open phase, if its schedule has not, and return its ledger."""
        phase = self.phase
        assert phase
        if phase.end_ns is None:
            self.emit(Close(phase.scene.number))
        while phase.end_ns is None:
            await self.wait()
        while await self.wait(phase.end_ns) is not None:
            pass  # Samples from before the closing flip may still be on their way.
        assert phase.account
        ledger = phase.account.close(phase.end_ns)
        self.phase, self._watch, self._give_up_ns = None, self._idle, NEVER_NS
        self.emit(ledger)
        return ledger
