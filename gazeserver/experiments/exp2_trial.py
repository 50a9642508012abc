"""The phases of Experiment 2's trial. Everything is done by gaze."""

from typing import Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from gazeserver import Ledger, Paint, Response, Rig
from gazeserver.experiments import study
from gazeserver.experiments.study import SIDES, Patches, StudySettings, StudyState, TrialPlan
from gazeserver.experiments.trial import Procedure


class Exp2Settings(StudySettings):
    sampling_ms: tuple[PositiveFloat, ...] = Field(default=(3000, 5000, 7000), min_length=1)
    practice_trials: NonNegativeInt = 21
    blocks: PositiveInt = 9
    repeats_per_block: PositiveInt = 7  # Of each sampling time.
    fixation_radius_deg: PositiveFloat = 2.0
    fixation_hold_ms: NonNegativeFloat = 300
    fixation_timeout_ms: PositiveFloat = 10_000
    choice_hold_ms: NonNegativeFloat = 400
    rating_hold_ms: NonNegativeFloat = 700
    chosen_color: Paint = "deepskyblue"
    gate_first_viewing: bool = False
    gate_on_gaze: bool = False  # Fixed viewing: the timed patch is drawn only while looked at.

    @model_validator(mode="after")
    def _check_fixation(self) -> Self:
        if self.fixation_hold_ms >= self.fixation_timeout_ms:
            raise ValueError("fixation_hold_ms must be below fixation_timeout_ms")
        return self


Exp2Rig = Rig[Exp2Settings, StudyState]


async def fixate(rig: Exp2Rig) -> None:
    settings = rig.settings
    await rig.fixate(
        radius_deg=settings.fixation_radius_deg,
        hold_ms=settings.fixation_hold_ms,
        timeout_ms=settings.fixation_timeout_ms,
    )


async def first_viewing(rig: Exp2Rig, patches: Patches, order: list[str]) -> Ledger:
    rig.backdrop = [study.circle(rig.settings, side) for side in SIDES]
    await fixate(rig)
    schedule = study.in_turn(rig.settings, patches, order)
    return await rig.play(schedule, rig.settings.gate_first_viewing, name="first viewing")


async def choose(rig: Exp2Rig, chosen: list[str]) -> Response[str]:
    settings, circles = rig.settings, rig.backdrop
    await fixate(rig)
    question = study.prompt("Look at the patch with more dots")
    name = f"choice {len(chosen) + 1}"
    choice = await rig.choose_by_gaze(circles, settings.choice_hold_ms, also=question, name=name)
    side = SIDES[circles.index(choice.value)]
    colors = {side: settings.chosen_color}
    rig.backdrop = [study.circle(settings, each, colors.get(each, "white")) for each in SIDES]
    return Response(side, choice.rt_ms, choice.ledger)


async def rate(rig: Exp2Rig, chosen: list[str]) -> Response[float]:
    await fixate(rig)
    return await rig.rate_by_gaze(
        study.confidence_scale(rig.settings),
        rig.settings.rating_hold_ms,
        also=study.prompt("How sure are you?"),
        name=f"confidence {len(chosen)}",
    )


async def sample(rig: Exp2Rig, patches: Patches, plan: TrialPlan) -> Ledger:
    await fixate(rig)
    if not plan.schedule:
        return await rig.reveal_on_gaze(patches.values(), plan.sampling_ms, name="sampling")
    schedule = [(patches.get(side), duration_ms) for side, duration_ms in plan.schedule]
    gated = rig.settings.gate_on_gaze
    return await rig.play(schedule, gated, watch=patches.values(), name="sampling")


trial = Procedure(first_viewing, choose, rate, sample).trial
