"""Runs a paradigm's blocks and trials, and keeps the session going through interruptions."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gazeserver.paradigm.attempt import Attempt
from gazeserver.paradigm.definition import Block, Paradigm, Screens, State
from gazeserver.paradigm.interruptions import Ending, Interruption
from gazeserver.paradigm.limits import as_text
from gazeserver.paradigm.loading import check_settings, load_paradigm
from gazeserver.paradigm.mistakes import blaming
from gazeserver.paradigm.outline import Outline
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.rig import Rig
from gazeserver.paradigm.storing import state_as_json
from gazeserver.paradigm.supervisor import Supervisor
from protocol.errors import InputError
from protocol.records import Finished, Notice, TrialBroken, TrialFinished, TrialStarted, Value

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine

_R = TypeVar("_R")
_MOST_ATTEMPTS = 50


async def run_session(
    plan: SessionPlan, start: Checkpoint, engine: "Engine", outline: Outline | None = None
) -> Finished:
    """The engine's program for a session, once all but `engine` are bound.

    `outline` is of the blocks that went on record, which this process must arrive at too.
    """
    loaded = load_paradigm(plan.paradigm)
    if loaded.paradigm.program:
        finished: Finished = await loaded.paradigm.program(plan, start, engine)
        return finished
    try:
        with blaming(loaded.file):
            runner = _Runner(plan, loaded.paradigm, start, engine)
            if outline:
                plan.require_same(outline, runner.blocks)
            return Finished("", await runner.run())
    except Ending as ending:
        return Finished(ending.reason, {})


class _Runner:
    def __init__(
        self, plan: SessionPlan, paradigm: Paradigm, start: Checkpoint, engine: "Engine"
    ) -> None:
        self._plan, self._paradigm, self._engine = plan, paradigm, engine
        self._settings = check_settings(paradigm, plan.settings)
        self.blocks = plan.blocks(paradigm, self._settings)
        self._at = start.model_copy(deep=True)
        self._supervisor = Supervisor(engine, plan, self._settings)

    async def run(self) -> dict[str, Value]:
        at, blocks = self._at, self.blocks
        if at.block < 0:
            await self._screens(self._paradigm.welcome, 0)
        elif at.block >= len(blocks) or max(at.queue, default=-1) >= len(blocks[at.block].plans):
            raise ValueError("`blocks` gives fewer trials than when this session began. Undo that.")
        elif self._has_trial() or at.block + 1 < len(blocks):
            await self._screens(self._welcome_back, 0)
        while (has_trial := self._has_trial()) or at.block + 1 < len(blocks):
            self._supervisor.stop_if_asked()
            if has_trial:
                await self._trial(blocks[at.block])
            else:
                await self._screens(blocks[at.block + 1].before, at.block + 2)
                at.block += 1
                at.queue = list(range(len(blocks[at.block].plans)))
        with self._supervisor.letting_finish():
            summary = await self._screens(self._paradigm.farewell, len(blocks) + 1)
        return _as_row(summary, "farewell")

    async def _welcome_back(self, rig: Rig[Any, Any]) -> None:
        await rig.calibrate()
        await (self._paradigm.welcome_back or _say_we_go_on)(rig)

    def _has_trial(self) -> bool:
        """Whether the present block goes on."""
        until = self.blocks[self._at.block].until
        return bool(self._at.queue) and not (until and until(self._state()))

    def _state(self) -> State:
        """Always from the checkpoint, so that a resumed session cannot differ from a whole one."""
        return self._paradigm.state.model_validate_json(self._at.state)

    def _new_attempt(self) -> Attempt:
        return Attempt(self._engine, self._settings, self._plan.is_demo)

    async def _perform(
        self,
        work: Callable[[Rig[Any, Any]], Awaitable[_R]],
        attempt: Attempt,
        random: np.random.Generator,
    ) -> _R:
        """The paradigm's changes to its state count only if it gets to the end."""
        rig: Rig[Any, Any] = Rig(attempt, self._state(), random, self._plan.materials)
        try:
            result = await work(rig)
        except (AttributeError, TypeError):
            attempt.check()  # Using the result of a phase that was not awaited raises these.
            raise
        attempt.finish()
        self._at.state = state_as_json(rig.state, self._plan.checks_state)
        return result

    async def _screens(self, screens: Screens | None, stream: int) -> Any:
        if not screens:
            return None
        for number in count(1):
            try:
                await self._engine.record(False)
                random = self._plan.screens_random(stream)
                return await self._perform(screens, self._new_attempt(), random)
            except Interruption as cut:
                await self._recover(cut, "The screens between trials", number)

    async def _trial(self, block: Block) -> None:
        at, engine = self._at, self._engine
        try:
            await engine.record(False)
        except Interruption as cut:
            await self._supervisor.recover(cut)
        at.attempts += 1
        trial, number = at.finished_trials + 1, at.attempts
        later = sum(len(each.plans) for each in self.blocks[at.block + 1 :])
        planned = at.finished_trials + len(at.queue) + later
        engine.emit(TrialStarted(trial, number, planned, engine.now_ns))
        attempt, plan = self._new_attempt(), block.plans[at.queue[0]]
        try:
            with self._supervisor.letting_finish():
                await attempt.record()
                result = await self._perform(
                    lambda rig: self._paradigm.trial(rig, plan),
                    attempt,
                    self._plan.trial_random(trial, number),
                )
        except (Interruption, Ending) as cut:
            engine.emit(TrialBroken(trial, number, engine.now_ns, cut.reason))
            if isinstance(cut, Ending):
                raise
            engine.emit(Notice(f"Trial {trial} goes back in the queue. {cut.reason}"))
            at.queue.append(at.queue.pop(0))
            await self._recover(cut, f"Trial {trial}", number)
            return
        row = self._row(result, attempt, block)
        at.finished_trials, at.queue, at.attempts = trial, at.queue[1:], 0
        engine.emit(TrialFinished(trial, number, engine.now_ns, row, at.model_dump_json()))

    async def _recover(self, cut: Interruption, what: str, attempts: int) -> None:
        if attempts % _MOST_ATTEMPTS == 0:  # A resumed session gets as many again.
            raise Ending(f"{what} broke {attempts} times. {cut.reason}") from None
        await self._supervisor.recover(cut)

    def _row(self, result: Any, attempt: Attempt, block: Block) -> dict[str, Value]:
        first: dict[str, Value] = {
            "trial": self._at.finished_trials + 1,
            "practice": int(block.practice),
            "block": self._at.block + 1,
            "participant": self._plan.participant,
        }
        last: dict[str, Value] = {
            "attempt": self._at.attempts,
            "missed_frames": sum(phase.missed_frames for phase in attempt.ended),
            "flagged_steps": sum(len(phase.flagged_steps) for phase in attempt.ended),
        }
        own = _as_row(result, "trial")
        if taken := sorted(own.keys() & (first | last)):
            raise InputError(
                f"{self._plan.paradigm}: the trial returns a column {taken[0]!r}, "
                "which gazeserver fills in itself. Rename it."
            )
        return first | own | last


async def _say_we_go_on(rig: Rig[Any, Any]) -> None:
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
        if type(value) is int and not -(2**63) <= value < 2**64:
            raise ValueError(f"`{returned_by}` returns over 64 bits as {name!r}. Make it a text.")
        row[as_text(name)] = as_text(value) if type(value) is str else value
    return row
