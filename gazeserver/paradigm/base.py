"""What every part of the rig shares: the trial's context, the backdrop and the tracker."""

import sys
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, TypeVar, cast

import numpy as np

from gazeserver.engine.plan import Onset
from gazeserver.paradigm.attempt import Attempt
from gazeserver.paradigm.definition import S, State
from gazeserver.paradigm.draft import Draft
from gazeserver.paradigm.interruptions import Interruption
from gazeserver.paradigm.limits import as_text
from gazeserver.paradigm.mistakes import MissingAwait
from gazeserver.paradigm.stimuli import Stimuli, Stimulus, ink_on, listed, marks_of
from protocol.display import Prepare

T = TypeVar("T", bound=State)
_P = ParamSpec("_P")
_R = TypeVar("_R")
_Rig = TypeVar("_Rig", bound="RigBase[Any, Any]")
_Method = Callable[Concatenate[_Rig, _P], Coroutine[Any, Any, _R]]


def must_await(method: _Method[_Rig, _P, _R]) -> _Method[_Rig, _P, _R]:
    """A forgotten `await` would silently leave a phase out of every trial."""

    @wraps(method)
    def call(rig: _Rig, /, *args: _P.args, **kwargs: _P.kwargs) -> Coroutine[Any, Any, _R]:
        caller = sys._getframe(1)
        if_forgotten = MissingAwait(method.__name__, caller.f_code.co_filename, caller.f_lineno)
        return rig._attempt.call(partial(method, rig, *args, **kwargs), if_forgotten)

    return call


class RigBase(Generic[S, T]):
    """Made anew for each attempt at a trial, and for each run of screens between trials."""

    def __init__(
        self, attempt: Attempt, state: T, random: np.random.Generator, materials: Any = None
    ) -> None:
        self._attempt, self._engine = attempt, attempt.engine
        self.settings = cast("S", attempt.settings)
        self.state, self.random, self.materials = state, random, materials
        self.screen, self.has_gaze = self._engine.rig.screen, self._engine.rig.has_gaze
        self._backdrop: list[Stimulus] = []

    @property
    def backdrop(self) -> list[Stimulus]:
        """Drawn in and between all phases that follow."""
        return self._backdrop

    @backdrop.setter
    def backdrop(self, stimuli: Stimuli) -> None:
        self._backdrop = listed(stimuli)

    @property
    def ink(self) -> str:
        """White or black, whichever shows on the background."""
        return ink_on(self.settings.background)

    def prepare(self, stimuli: Stimuli) -> None:
        """Have the renderer build stimuli now, so that their first phase starts without delay."""
        marks = (mark for each in listed(stimuli) for mark in marks_of(each, self.screen))
        self._engine.emit(Prepare(tuple(marks)))

    def mark(self, text: str, code: int = 0) -> None:
        """Send a marker to the tracker's file and to EEG, dated to the next phase's first flip."""
        if code not in range(256):
            raise ValueError(f"A marker's code is 0 to 255, not {code}.")
        self._attempt.markers.append(Onset(as_text(text), int(code)))

    def retry(self, reason: str, recalibrate: bool = False) -> NoReturn:
        """Abandon this trial, undo its changes to the state, and put it back in the queue."""
        self._attempt.cut_short(Interruption(as_text(reason), "calibrate" if recalibrate else None))

    @must_await
    async def calibrate(self) -> None:
        """Camera set-up, calibration and validation. Without a tracker it returns at once."""
        await self._attempt.calibrate()

    @must_await
    async def check_drift(self) -> None:
        """A drift check, and a calibration if it fails."""
        await self._attempt.check_drift()

    def _draft(self, name: str, also: Stimuli = None) -> Draft:
        draft = self._attempt.draft(as_text(name), self.backdrop)
        for each in listed(also):
            draft.draw(each)
        return draft
