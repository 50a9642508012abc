"""Runs a paradigm's blocks and trials, and keeps the session going through interruptions."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gazeserver.paradigm.definition import Block, Screens, State
from gazeserver.paradigm.interruptions import Ending, Interruption
from gazeserver.paradigm.loading import check_settings, load_paradigm
from gazeserver.paradigm.mistakes import blaming
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.rig import Rig
from gazeserver.paradigm.supervisor import Supervisor
from protocol.errors import InputError
from protocol.records import Finished, Notice, TrialBroken, TrialFinished, TrialStarted, Value

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine

_R = TypeVar("_R")
_MOST_ATTEMPTS = 50


async def run_session(plan: SessionPlan, start: Checkpoint, engine: "Engine") -> Finished:
    """The engine's program for a session, once `plan` and `start` are bound."""
    loaded = load_paradigm(plan.paradigm)
    if loaded.paradigm.program:
        finished: Finished = await loaded.paradigm.program(plan, start, engine)
        return finished
    try:
        with blaming(loaded.file):
            return Finished("", await _Runner(plan, loaded.paradigm, start, engine).run())
    except Ending as ending:
        return Finished(ending.reason, {})


class _Runner:
    def __init__(self, plan: SessionPlan, paradigm: Any, start: Checkpoint, engine: "Engine"):
        self._plan, self._paradigm, self._engine = plan, paradigm, engine
        self._settings = check_settings(paradigm, plan.settings)
        self._blocks = plan.blocks(paradigm, self._settings)
        self._at = start.model_copy(deep=True)
        self._supervisor = Supervisor(
            engine, plan, lambda: self._new_rig(plan.screens_random(len(self._blocks) + 2))
        )

    async def run(self) -> dict[str, Value]:
        at = self._at
        if at.block < 0:
            await self._screens(self._paradigm.welcome, 0)
        elif at.queue or at.block + 1 < len(self._blocks):
            await self._screens(_welcome_back, 0)
        while True:
            block = self._blocks[at.block]
            if at.queue and not (block.until and block.until(self._state())):
                self._supervisor.between_trials()
                await self._trial(block)
            elif at.block + 1 < len(self._blocks):
                self._supervisor.between_trials()
                await self._screens(self._blocks[at.block + 1].before, at.block + 2)
                at.block += 1
                at.queue = list(range(len(self._blocks[at.block].plans)))
            else:
                summary = await self._screens(self._paradigm.farewell, len(self._blocks) + 1)
                return _as_row(summary, "farewell")

    def _state(self) -> State:
        """Always from the checkpoint, so that a resumed session cannot differ from a whole one."""
        state: State = self._paradigm.state.model_validate_json(self._at.state)
        return state

    def _new_rig(self, random: np.random.Generator) -> Rig[Any, Any]:
        plan = self._plan
        return Rig(
            self._engine, self._settings, self._state(), random, plan.materials, plan.is_demo
        )

    async def _perform(self, rig: Rig[Any, Any], work: Callable[[], Awaitable[_R]]) -> _R:
        """The paradigm's changes to its state count only if it gets to the end."""
        result = await work()
        rig._check_awaited()
        saved = rig.state.model_dump_json(warnings="error")
        type(rig.state).model_validate_json(saved)
        self._at.state = saved
        return result

    async def _screens(self, screens: Screens | None, stream: int) -> Any:
        while screens:
            rig = self._new_rig(self._plan.screens_random(stream))
            try:
                await self._engine.record(False)
                return await self._perform(rig, lambda rig=rig: screens(rig))  # type: ignore[misc]
            except Interruption as interruption:
                await self._supervisor.recover(interruption)
        return None

    async def _trial(self, block: Block) -> None:
        at, engine = self._at, self._engine
        try:
            await engine.record(False)
        except Interruption as interruption:
            await self._supervisor.recover(interruption)
        at.attempts += 1
        trial, attempt = at.finished_trials + 1, at.attempts
        later = sum(len(each.plans) for each in self._blocks[at.block + 1 :])
        planned = at.finished_trials + len(at.queue) + later
        engine.emit(TrialStarted(trial, attempt, planned, engine.now_ns))
        rig = self._new_rig(self._plan.trial_random(trial, attempt))
        try:
            await rig._record()
            plan = block.plans[at.queue[0]]
            result = await self._perform(rig, lambda: self._paradigm.trial(rig, plan))
        except (Interruption, Ending) as cut:
            engine.emit(TrialBroken(trial, attempt, engine.now_ns, cut.reason))
            if isinstance(cut, Ending):
                raise
            engine.emit(Notice(f"Trial {trial} goes back in the queue. {cut.reason}"))
            if attempt % _MOST_ATTEMPTS == 0:
                raise Ending(f"Trial {trial} broke {attempt} times. {cut.reason}") from None
            at.queue.append(at.queue.pop(0))
            await self._supervisor.recover(cut)
            return
        row = self._row(result, rig, block)
        at.finished_trials, at.queue, at.attempts = trial, at.queue[1:], 0
        engine.emit(TrialFinished(trial, attempt, engine.now_ns, row, at.model_dump_json()))

    def _row(self, result: Any, rig: Rig[Any, Any], block: Block) -> dict[str, Value]:
        first: dict[str, Value] = {
            "trial": self._at.finished_trials + 1,
            "practice": int(block.practice),
            "block": self._at.block + 1,
            "participant": self._plan.participant,
        }
        last: dict[str, Value] = {
            "attempt": self._at.attempts,
            "missed_frames": sum(phase.missed_frames for phase in rig._ended),
            "flagged_steps": sum(step.flagged for phase in rig._ended for step in phase.steps),
        }
        own = _as_row(result, "trial")
        if taken := sorted(own.keys() & (first | last)):
            raise InputError(
                f"{self._plan.paradigm}: the trial returns a column {taken[0]!r}, "
                "which gazeserver fills in itself. Rename it."
            )
        return first | own | last


async def _welcome_back(rig: Rig[Any, Any]) -> None:
    await rig.calibrate()
    await rig.instruct("We go on from where we stopped.\n\nPress the space bar when you are ready.")


def _as_row(result: Any, returned_by: str) -> dict[str, Value]:
    if dataclasses.is_dataclass(result):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if not isinstance(result, Mapping | None):
        raise TypeError(f"`{returned_by}` must return a dict or a dataclass, not {result!r:.40}.")
    row: dict[str, Value] = {}
    for name, given in (result or {}).items():
        value = given.item() if isinstance(given, np.generic) else given
        if type(value) not in (int, float, str, bool, type(None)):
            raise TypeError(
                f"`{returned_by}` returns a {type(value).__name__} as {name!r}. "
                "A column holds a number, a text, True, False or None."
            )
        row[str(name)] = value
    return row
