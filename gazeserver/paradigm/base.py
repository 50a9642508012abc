"""What every part of the rig shares: the trial's context, and running one phase."""

import inspect
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, NoReturn, ParamSpec, TypeVar

import numpy as np

from gazeserver.paradigm.definition import S, State
from gazeserver.paradigm.draft import Draft
from gazeserver.paradigm.interruptions import Interruption
from gazeserver.paradigm.mistakes import MissingAwait
from gazeserver.paradigm.results import Ledger
from gazeserver.paradigm.stimuli import Stimulus, marks_of, rgb
from protocol.clock import ns_from_ms
from protocol.display import Key, Prepare
from protocol.geometry import Ellipse
from protocol.marks import Figure, Layer
from protocol.records import PhaseEnded
from protocol.tracker import Adjust, Done

if TYPE_CHECKING:  # The engine brings numba, which loading a paradigm does not need.
    from gazeserver.engine.core import Engine
    from gazeserver.engine.phase import Phase

T = TypeVar("T", bound=State)
_P = ParamSpec("_P")
_R = TypeVar("_R")
_Rig = TypeVar("_Rig", bound="RigBase[Any, Any]")
_Method = Callable[Concatenate[_Rig, _P], Coroutine[Any, Any, _R]]
Stimuli = Stimulus | Iterable[Stimulus] | None

_GAZE_CURSOR = Layer(
    (Figure(Ellipse(0, 0, 9, 9), (255, 70, 70), 3),), "gaze", stays=True, follows_gaze=True
)


def listed(stimuli: Stimuli) -> list[Stimulus]:
    return [stimuli] if isinstance(stimuli, Stimulus | str) else list(stimuli or ())


def must_await(method: _Method[_Rig, _P, _R]) -> _Method[_Rig, _P, _R]:
    """A forgotten `await` would silently leave a phase out of every trial."""

    @wraps(method)
    def call(rig: _Rig, /, *args: _P.args, **kwargs: _P.kwargs) -> Coroutine[Any, Any, _R]:
        rig._check_awaited()
        coroutine, caller = method(rig, *args, **kwargs), sys._getframe(1)
        rig._last_call = coroutine, method.__name__, caller.f_code.co_filename, caller.f_lineno
        return coroutine

    return call


class RigBase(Generic[S, T]):
    """Made anew for each attempt at a trial, and for each run of screens between trials."""

    def __init__(
        self,
        engine: "Engine",
        settings: S,
        state: T,
        random: np.random.Generator,
        materials: Any,
        draws_gaze: bool,
    ) -> None:
        self.settings, self.state, self.random, self.materials = settings, state, random, materials
        self.screen, self.has_gaze = engine.rig.screen, engine.rig.has_gaze
        self.backdrop: list[Stimulus] = []  # Drawn in and between all phases that follow.
        self._engine, self._draws_gaze = engine, draws_gaze
        self._markers: list[tuple[int, str, int]] = []
        self._ended: list[PhaseEnded] = []
        self._last_call: tuple[Coroutine[Any, Any, Any], str, str, int] | None = None

    def prepare(self, stimuli: Stimuli) -> None:
        """Have the renderer build stimuli now, so that their first phase starts without delay."""
        marks = (mark for each in listed(stimuli) for mark in marks_of(each, self.screen))
        self._engine.emit(Prepare(tuple(marks)))

    def mark(self, text: str, code: int = 0) -> None:
        """Send a marker to the tracker's file and to EEG, dated to the next phase's first flip."""
        if code not in range(256):
            raise ValueError(f"A marker's code is 0 to 255, not {code}.")
        self._markers.append((-1, str(text), code))

    def retry(self, reason: str, recalibrate: bool = False) -> NoReturn:
        """Abandon this trial, undo its changes to the state, and put it back in the queue."""
        raise Interruption(reason, "calibrate" if recalibrate else None)

    @must_await
    async def calibrate(self) -> None:
        """Camera set-up, calibration and validation. Without a tracker it returns at once."""
        await self._engine.record(False)
        if not (done := await self._engine.ask(Adjust("calibrate"), Done)).ok:
            raise Interruption(done.detail, "calibrate", pause=True)

    @must_await
    async def check_drift(self) -> None:
        """A drift check, and a calibration if it fails."""
        await self._engine.record(False)
        if not (await self._engine.ask(Adjust("check_drift"), Done)).ok:
            await self.calibrate()

    def _check_awaited(self) -> None:
        if self._last_call:
            coroutine, method, file, line = self._last_call
            if inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED:
                coroutine.close()
                raise MissingAwait(method, file, line)

    def _draft(self, name: str, also: Stimuli = None) -> Draft:
        draft = Draft(name, self.screen, rgb(self.settings.background))
        for each in listed(self.backdrop):
            draft.draw(each, stays=True)
        for each in listed(also):
            if each not in listed(self.backdrop):
                draft.draw(each)
        return draft

    async def _record(self) -> None:
        if not (done := await self._engine.record(True)).ok:
            raise Interruption(done.detail, "reconnect", pause=True)

    async def _open(self, draft: Draft) -> tuple["Phase", int]:
        """Start a phase; returns it and the time of its first flip."""
        if self._draws_gaze:
            draft.layers.append(_GAZE_CURSOR)
        draft.markers += self._markers
        self._markers = []
        plan = draft.plan(self.settings.blink_grace_ms, self.settings.visit_ms)
        if plan.rules and not self.has_gaze:
            raise ValueError(f"The phase {plan.name!r} needs gaze. Run it with --gaze.")
        if plan.aois or plan.rules:
            await self._record()
        phase = self._engine.open(plan)
        return phase, await self._engine.started()

    async def _close(self, draft: Draft) -> Ledger:
        self._ended.append(await self._engine.close())
        return Ledger(self._ended[-1], draft.rows)

    async def _press(
        self, phase: "Phase", keys: Iterable[str] | Mapping[str, Any], after_ms: float = 0
    ) -> Key | None:
        """The next of these keys to go down; None if the phase's schedule ends first."""
        assert phase.start_ns is not None
        from_ns = phase.start_ns + ns_from_ms(after_ms)
        while phase.end_ns is None:
            event = await self._engine.wait()
            if isinstance(event, Key) and event.down and event.name in keys:  # noqa: SIM102
                if event.time_ns >= from_ns:
                    return event
        return None
