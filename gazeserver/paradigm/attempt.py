"""One go at a trial, or at the screens between trials: runs its phases on the engine."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from gazeserver.engine.plan import Onset, Triggered
from gazeserver.paradigm.definition import Settings
from gazeserver.paradigm.draft import Draft
from gazeserver.paradigm.interruptions import Ending, Interruption
from gazeserver.paradigm.mistakes import MissingAwait
from gazeserver.paradigm.results import Ledger
from gazeserver.paradigm.stimuli import Stimulus, rgb
from protocol.clock import ns_from_ms
from protocol.display import Key
from protocol.geometry import Ellipse
from protocol.marks import Figure, Layer
from protocol.records import Marker, Notice, PhaseEnded
from protocol.tracker import Adjust, Done

if TYPE_CHECKING:  # The engine brings numba, which loading a paradigm does not need.
    from gazeserver.engine.core import Engine
    from gazeserver.engine.phase import Phase

_R = TypeVar("_R")
_GAZE_CURSOR = Layer(
    (Figure(Ellipse(0, 0, 9, 9), (255, 70, 70), 3),), "gaze", stays=True, follows_gaze=True
)


class Attempt:
    def __init__(self, engine: "Engine", settings: Settings, draws_gaze: bool = False) -> None:
        self.engine, self.settings, self._draws_gaze = engine, settings, draws_gaze
        self.ended: list[PhaseEnded] = []
        self.markers: list[Onset] = []  # For the next phase's first flip.
        self._left_on_screen: list[Stimulus] = []
        self._last_call: tuple[Coroutine[Any, Any, Any], MissingAwait] | None = None
        self._cut: Interruption | Ending | None = None

    # What keeps a paradigm's own code from spoiling a trial unnoticed.

    def call(
        self, work: Callable[[], Awaitable[_R]], if_forgotten: MissingAwait
    ) -> Coroutine[Any, Any, _R]:
        """The coroutine that a paradigm gets from one of the rig's methods."""

        async def guarded() -> _R:
            try:
                return await work()
            except (Interruption, Ending) as cut:
                self.cut_short(cut)

        self.check()
        self._last_call = guarded(), if_forgotten
        return self._last_call[0]

    def cut_short(self, cut: Interruption | Ending) -> NoReturn:
        """It is raised again at every later call, so no `except` or `finally` gets round it."""
        self._cut = cut
        raise cut

    def finish(self) -> None:
        """Call when the paradigm's code has returned."""
        self.check()
        for onset in self.markers:
            self.engine.emit(Marker(onset.text, self.engine.now_ns, onset.code))

    def check(self) -> None:
        if self._cut:
            raise self._cut
        if self._last_call:
            coroutine, if_forgotten = self._last_call
            if inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED:
                coroutine.close()
                raise if_forgotten

    # The tracker.

    async def record(self) -> None:
        if not (done := await self.engine.record(True)).ok:
            raise Interruption(done.detail, "reconnect", pause=True)

    async def calibrate(self) -> None:
        if not (done := await self._adjust(Adjust("calibrate"))).ok:
            raise Interruption(done.detail, "calibrate", pause=True)

    async def check_drift(self) -> None:
        if not (await self._adjust(Adjust("check_drift"))).ok:
            await self.calibrate()

    async def _adjust(self, request: Adjust) -> Done:
        self._left_on_screen = []  # The tracker draws its own screens.
        await self.engine.record(False)
        return await self.engine.ask(request, Done)

    # Phases.

    def draft(self, name: str, backdrop: Iterable[Stimulus] = ()) -> Draft:
        return Draft(name, self.engine.rig.screen, rgb(self.settings.background), backdrop)

    async def open(self, draft: Draft) -> tuple["Phase", int]:
        """Start a phase; returns it and the time of its first flip."""
        if self._draws_gaze:
            draft.layers.append(_GAZE_CURSOR)
        draft.markers, self.markers = self.markers, []
        plan = draft.plan(
            self.settings.blink_grace_ms, self.settings.visit_ms, self._left_on_screen
        )
        if plan.rules and not self.engine.rig.has_gaze:
            raise ValueError(f"The phase {plan.name!r} needs gaze. Run it with --gaze.")
        if plan.aois or plan.rules:
            await self.record()
        half_frame_ms = 500 / self.engine.rig.display.frame_hz
        if brief := [
            s.duration_ms for s in plan.steps if s.layers and s.duration_ms < half_frame_ms
        ]:
            text = f"{brief[0]:g} ms in {plan.name!r} became one frame. Did you mean seconds?"
            self.engine.emit(Notice(text))
        phase = self.engine.open(plan)
        return phase, await self.engine.started()

    async def press(self, keys: Collection[str], after_ms: float = 0) -> Key | None:
        """The next of these keys to go down; None if the schedule or a trigger ends the phase."""
        phase = self.engine.phase
        assert phase and phase.start_ns is not None
        from_ns = phase.start_ns + ns_from_ms(after_ms)
        while phase.end_ns is None:
            match event := await self.engine.wait():
                case Key(name, down=True, time_ns=time_ns) if name in keys and time_ns >= from_ns:
                    return event
                case Triggered():
                    phase.end_on(event)
                    break
        return None

    async def close(self, draft: Draft, key: Key | None = None) -> Ledger:
        """`key` is the one that ended the phase."""
        phase = self.engine.phase
        assert phase
        self.ended.append(await self.engine.close())
        self._left_on_screen = draft.stimuli_on(phase.drawn)
        by_key = draft.awaited.kind == "sample" and draft.awaited.by_key
        return Ledger(self.ended[-1], draft.rows, key, by_key)

    async def run(self, draft: Draft, keys: Collection[str] = (), after_ms: float = 0) -> Ledger:
        """A whole phase, which ends with its schedule, on a trigger or on one of the keys."""
        await self.open(draft)
        return await self.close(draft, await self.press(keys, after_ms))
