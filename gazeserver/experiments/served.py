"""The program behind `serve`: a client decides what happens, the engine measures and records it.

The gateway has checked each request, and their order. Its answers are among what this emits.
"""

import math
from collections import deque
from typing import TYPE_CHECKING, Any

from gazeserver.engine.plan import PhasePlan
from gazeserver.kernels.rule import Rule, Trigger
from gazeserver.paradigm.definition import Block, Paradigm, Settings
from gazeserver.paradigm.interruptions import Ending
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from protocol import serving
from protocol.clock import MS
from protocol.codec import Message, field_values
from protocol.display import Awaited, Flip
from protocol.geometry import Aoi
from protocol.marks import Figure, Layer
from protocol.records import (
    Finished,
    Marker,
    Notice,
    Operator,
    TrialBroken,
    TrialFinished,
    TrialStarted,
    Value,
)
from protocol.tracker import Adjust, Done, GazeEnded, LinkLost, Stalled

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine, Event

OWN_COLUMNS = frozenset({"trial", "practice", "participant", "attempt", "stalls"})
_STAND_IN_COLOR = 160, 160, 160


def _rule(asked: serving.Rule | serving.Trigger, aoi: Aoi, layers: dict[str, int]) -> Rule:
    shows = (layers[aoi.name],)
    if isinstance(asked, serving.Rule):
        terms: dict[str, Any] = field_values(asked) | {"aoi": aoi}
        return Rule(**terms, shows=shows)
    length = math.hypot(*asked.heading) or 1
    heading = asked.heading[0] / length, asked.heading[1] / length
    return Trigger(
        aoi,
        shows,
        dwell_ms=asked.dwell_ms,
        event=asked.event,
        heading=heading,
        line_px=heading[0] * asked.through_px[0] + heading[1] * asked.through_px[1],
        min_deg=asked.min_deg,
        after_layer=layers.get(asked.after, -1),
        marker=asked.code,
    )


def phase_plan(asked: serving.StartPhase, settings: Settings) -> PhasePlan:
    """Each AOI has a layer, which stands for whatever the client draws there."""
    aois = asked.aois
    index = {aoi.name: i for i, aoi in enumerate(aois)}
    rules = tuple(_rule(rule, aois[index[rule.aoi]], index) for rule in asked.rules)
    targets = tuple(aoi.shape for aoi in aois)
    return PhasePlan(
        name=asked.name,
        layers=tuple(Layer((Figure(a.shape, _STAND_IN_COLOR),), a.name, ruled=True) for a in aois),
        rules=rules,
        aois=aois,
        aoi_layers=tuple(range(len(aois))),
        awaited=Awaited(asked.task if targets else "nothing", targets),
        blink_grace_ms=settings.blink_grace_ms,
        visit_ms=settings.visit_ms,
    )


class _Served:
    def __init__(self, plan: SessionPlan, start: Checkpoint, engine: "Engine") -> None:
        self._plan, self._engine = plan, engine
        self._settings = Settings.model_validate(plan.settings)
        self._finished_trials, self._attempts = start.finished_trials, start.attempts
        self._planned_trials = self._stalls = 0
        self._trial: serving.StartTrial | None = None
        self._backlog: deque[Event] = deque()
        self._paused = self._must_stop = self._must_calibrate = False
        engine.supervise = self._inspect

    def _inspect(self, event: "Event") -> None:
        """Sees every event, those that come while the tracker or a ledger is awaited too."""
        match event:
            case serving.SendMarker(text, time_ns, code):
                self._engine.emit(Marker(text, time_ns, code))
            case serving.Goodbye(reason) | Operator("abort", reason=reason) | LinkLost(reason):
                raise Ending(reason)
            case GazeEnded():
                raise Ending("The recording ran out before the client was done.")
            case Stalled(duration_ns):
                self._stalls += 1
                self._engine.emit(Notice(f"The server stood still for {duration_ns // MS} ms."))
            case Operator("stop"):
                self._must_stop = True
            case Operator("recalibrate"):
                self._must_calibrate = True
            case Operator(action):
                self._paused = action == "pause"
                self._engine.emit(Notice("The next trial waits." if self._paused else "Going on."))
            case _:
                self._backlog.append(event)

    async def run(self) -> Finished:
        try:
            while True:
                while not self._backlog:
                    await self._engine.wait()
                if answer := await self._answer(self._backlog.popleft()):
                    self._engine.emit(answer)
        except Ending as ending:
            self._break_trial(ending.reason or "The client left before it had ended the trial.")
            return Finished(ending.reason, {})

    async def _answer(self, event: "Event") -> Message | None:
        engine, phase = self._engine, self._engine.phase
        match event:
            case serving.Claim(planned_trials=planned):
                self._planned_trials = planned
                await self._record()
                plan = self._plan
                return serving.Claimed(plan.participant, plan.seed, self._finished_trials)
            case serving.Calibrate(task):
                return await self._calibrate(Adjust(task))
            case serving.StartTrial():
                await self._start_trial(event)
            case serving.EndTrial(row):
                self._finish_trial(row)
            case serving.BreakTrial(reason):
                self._break_trial(reason)
            case serving.StartPhase():
                engine.open(phase_plan(event, self._settings))
            case serving.ReadDwell(time_ns) if phase and phase.account:
                return serving.DwellSoFar(phase.account.so_far(time_ns))
            case Flip(closed=True):
                await engine.close()  # The ledger that it emits is the answer.
                return None
            case _:
                return None
        return serving.Ok()

    async def _record(self) -> None:
        if not (done := await self._engine.record(True)).ok:
            raise Ending(done.detail)

    async def _calibrate(self, adjust: Adjust) -> Message:
        await self._engine.record(False)
        done = await self._engine.ask(adjust, Done)
        if adjust.task == "check_drift" and not done.ok:
            done = await self._engine.ask(Adjust("calibrate"), Done)
        await self._record()
        return serving.Ok() if done.ok else serving.Refused("Calibrate", done.detail)

    async def _start_trial(self, asked: serving.StartTrial) -> None:
        engine = self._engine
        while self._paused and not self._must_stop:
            await engine.wait()
        if self._must_stop:
            raise Ending("Stopped by the experimenter.")
        if self._must_calibrate:
            self._must_calibrate = False
            if isinstance(outcome := await self._calibrate(Adjust("calibrate")), serving.Refused):
                raise Ending(outcome.reason)
        await engine.record(False)  # A tracker's file holds one recording for each trial.
        self._trial, self._attempts, self._stalls = asked, self._attempts + 1, 0
        trial = self._finished_trials + 1
        planned = max(trial, self._planned_trials)
        engine.emit(TrialStarted(trial, self._attempts, planned, engine.now_ns))
        await self._record()

    def _finish_trial(self, own: dict[str, Value]) -> None:
        assert self._trial
        trial, attempt, practice = self._finished_trials + 1, self._attempts, self._trial.practice
        first = {"trial": trial, "practice": int(practice), "participant": self._plan.participant}
        row: dict[str, Any] = first | own | {"attempt": attempt, "stalls": self._stalls}
        self._trial, self._finished_trials, self._attempts = None, trial, 0
        checkpoint = Checkpoint(finished_trials=trial).model_dump_json()
        self._engine.emit(TrialFinished(trial, attempt, self._engine.now_ns, row, checkpoint))

    def _break_trial(self, reason: str) -> None:
        if self._trial:
            trial, self._trial = self._finished_trials + 1, None
            self._engine.emit(TrialBroken(trial, self._attempts, self._engine.now_ns, reason))


async def _serve(plan: SessionPlan, start: Checkpoint, engine: "Engine") -> Finished:
    return await _Served(plan, start, engine).run()


async def _run_by_the_client(rig: Any, plan: None) -> None:
    raise AssertionError("`program` runs in place of the trials.")


paradigm = Paradigm(trial=_run_by_the_client, blocks=lambda _: [Block([None])], program=_serve)
