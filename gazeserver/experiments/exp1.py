"""Experiment 1 of Kaanders et al. 2022: sampling and answers by keyboard."""

from dataclasses import replace

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from gazeserver import (
    Block,
    Cross,
    Design,
    Group,
    Ledger,
    Line,
    Paradigm,
    Response,
    Rig,
    Stimulus,
    Text,
)
from gazeserver.experiments import study
from gazeserver.experiments.study import SIDES, Patches, StudySettings, StudyState, TrialPlan
from gazeserver.experiments.trial import Procedure

_EXAMPLES = (40, 60), (50, 30), (53, 58), (35, 25), (23, 8)
_CALIBRATION_STEPS = 4, 4, 3, 3, 2, 2, 1, 1
_MARKS_Y_DEG = -4.29


class Exp1Settings(StudySettings):
    start_difference: PositiveInt = 20
    interval_ms: PositiveFloat = 1000
    first_viewing_ms: PositiveFloat = 700
    first_viewing_together: bool = False
    sampling_ms: PositiveFloat = 4000
    second_choice_lockout_ms: NonNegativeFloat = 700
    tick_during_second_choice: bool = True
    slider_per_s: PositiveFloat = 1.2
    max_bonus_pounds: NonNegativeFloat = 6
    practice_trials: NonNegativeInt = 10
    blocks: PositiveInt = 8
    block_trials: PositiveInt = 25


Exp1Rig = Rig[Exp1Settings, StudyState]


async def first_viewing(rig: Exp1Rig, patches: Patches, order: list[str]) -> Ledger:
    settings = rig.settings
    rig.backdrop = [study.circle(settings, side) for side in SIDES]
    crosses = [Cross(study.center_deg(settings, side)) for side in SIDES]
    await rig.show(crosses, settings.interval_ms, name="interval")
    if settings.first_viewing_together:
        return await rig.show(patches.values(), settings.first_viewing_ms, name="first viewing")
    return await rig.play(study.in_turn(settings, patches, order), name="first viewing")


async def choose(rig: Exp1Rig, chosen: list[str]) -> Response[str]:
    circles = rig.backdrop[:2]
    if not rig.settings.tick_during_second_choice:
        rig.backdrop = circles
    choice = await rig.choose_by_key(
        dict(zip(SIDES, circles, strict=True)),
        lockout_ms=rig.settings.second_choice_lockout_ms if chosen else 0,
        also=study.prompt("Which patch has more dots?   ← or →"),
        name=f"choice {len(chosen) + 1}",
    )
    side = SIDES[circles.index(choice.value)]
    rig.backdrop = [*circles, *(tick_or_cross(rig.settings, each, side) for each in SIDES)]
    return Response(side, choice.rt_ms, choice.ledger)


async def rate(rig: Exp1Rig, chosen: list[str]) -> Response[float]:
    return await rig.rate_by_key(
        study.confidence_scale(rig.settings),
        speed_per_s=rig.settings.slider_per_s,
        also=study.prompt("How sure are you?   ← → move, ↓ confirms"),
        name=f"confidence {len(chosen)}",
    )


async def sample(rig: Exp1Rig, patches: Patches, plan: TrialPlan) -> Ledger:
    hint = study.prompt("Look again with ← and →")
    return await rig.reveal_on_key(patches, plan.sampling_ms, also=hint, name="sampling")


def tick_or_cross(settings: Exp1Settings, side: str, chosen: str) -> Stimulus:
    x, y = study.center_deg(settings, side)[0], _MARKS_Y_DEG
    if side == chosen:
        tick = (x - 0.8, y), (x - 0.25, y - 0.6), (x + 0.8, y + 0.7)
        return Line(tick, "limegreen", 0.22, name="tick")
    strokes = (((x - 0.6, y - rise), (x + 0.6, y + rise)) for rise in (0.6, -0.6))
    return Group(tuple(Line(stroke, "red", 0.22) for stroke in strokes), name="not chosen")


async def welcome(rig: Exp1Rig) -> None:
    study.start_staircase(rig, rig.settings.start_difference, quick_start=True)
    await rig.calibrate()
    await study.read_pages(
        rig,
        "You will briefly see two patches of dots. With the left or right arrow key, pick the one "
        "with more dots. Then say how sure you are: hold the left or right arrow to move the "
        "marker, and press the down arrow to confirm.",
        f"After that you have {rig.settings.sampling_ms / 1000:g} seconds to look again. The left "
        "arrow shows the left patch and the right arrow the right one; switch as often as you "
        "like. Then choose and rate once more. You are free to change your mind.",
        study.scoring_rule(rig.settings),
    )


async def before_calibration(rig: Exp1Rig) -> None:
    settings = rig.settings
    for counts in _EXAMPLES:
        shown: list[Stimulus] = [study.prompt("An example. Press the space bar to go on.")]
        for side, count in zip(SIDES, counts, strict=True):
            label = Text(f"{count} dots", (study.center_deg(settings, side)[0], _MARKS_Y_DEG))
            shown += [study.circle(settings, side), study.patch(rig, side, count), label]
        await rig.instruct(shown, name="example")
    await study.read_pages(rig, "First come short trials with one choice and no second look.")
    study.start_staircase(
        rig, settings.start_difference, steps=_CALIBRATION_STEPS, quick_start=True
    )


async def before_practice(rig: Exp1Rig) -> None:
    await study.read_pages(rig, "Now some whole trials for practice. Their points do not count.")
    study.start_staircase(rig, rig.state.staircase.level, quick_start=True)


async def before_main(rig: Exp1Rig) -> None:
    await study.read_pages(rig, "From here on your points count.")
    study.start_staircase(rig, rig.state.staircase.level, quick_start=True)


async def half_way(rig: Exp1Rig) -> None:
    text = f"Half way. You have {rig.state.points} points.\n\nPlease call the experimenter."
    await rig.instruct(text, keys="return", lockout_ms=rig.settings.rest_ms, name="rest")


def blocks(design: Design[Exp1Settings]) -> list[Block]:
    settings = design.settings
    main = TrialPlan("main", settings.sampling_ms)
    openings = {settings.blocks // 2: half_way, 0: before_main}
    return [
        Block(
            [TrialPlan("calibration")] * 100,
            practice=True,
            before=before_calibration,
            until=lambda state: state.staircase.reversals >= len(_CALIBRATION_STEPS),
        ),
        Block(
            [replace(main, stage="practice")] * settings.practice_trials,
            practice=True,
            before=before_practice if settings.practice_trials else None,
        ),
        *(
            Block([main] * settings.block_trials, before=openings.get(number, study.rest))
            for number in range(settings.blocks)
        ),
    ]


paradigm = Paradigm(
    trial=Procedure(first_viewing, choose, rate, sample).trial,
    blocks=blocks,
    settings=Exp1Settings,
    state=StudyState,
    uses_gaze=False,
    welcome=welcome,
    farewell=study.farewell,
    advice=lambda _: "The rest half way through waits for you: end it with Enter.",
)
