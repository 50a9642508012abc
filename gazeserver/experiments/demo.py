"""A few trials of Experiment 2, free and then fixed."""

from functools import partial

from gazeserver import Block, Design, Paradigm, Text
from gazeserver.experiments import study
from gazeserver.experiments.exp2 import fixed_plan
from gazeserver.experiments.exp2_trial import Exp2Rig, Exp2Settings, trial
from gazeserver.experiments.study import StudyState, TrialPlan

_FREE = (
    "Which patch has more dots?\n\nLook at the cross, watch both patches, then choose and rate by "
    "looking.\n\nFree sampling: in the second look, dots show only where gaze is."
)
_FIXED = "Fixed viewing: in the second look, the program shows the patches in turn."


async def welcome(rig: Exp2Rig) -> None:
    study.start_staircase(rig, rig.settings.start_difference)


async def announce(text: str, duration_ms: float, rig: Exp2Rig) -> None:
    await rig.show(Text(text), duration_ms, name="instructions")


def blocks(design: Design[Exp2Settings]) -> list[Block]:
    return [
        Block([TrialPlan("main", 3000)] * 2, before=partial(announce, _FREE, 3000)),
        Block([fixed_plan(3000, 0.25, "left")], before=partial(announce, _FIXED, 2000)),
    ]


paradigm = Paradigm(
    trial=trial, blocks=blocks, settings=Exp2Settings, state=StudyState, welcome=welcome
)
