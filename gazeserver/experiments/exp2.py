"""Experiment 2 of Kaanders et al. 2022: its free and its fixed session."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from gazeserver import Block, Design, Paradigm
from gazeserver.experiments import study
from gazeserver.experiments.exp2_trial import Exp2Rig, Exp2Settings, trial
from gazeserver.experiments.study import SIDES, StudyState, TrialPlan
from gazeserver.experiments.yoke import read_exposures

_LEFT_SHARES = 0.5, 0.75, 0.25


class FixedSettings(Exp2Settings):
    yoke: str = ""  # A free session's folder, whose exposures are played back.


def fixed_plan(sampling_ms: float, left_share: float, first: str) -> TrialPlan:
    steps = ("left", sampling_ms * left_share), ("right", sampling_ms * (1 - left_share))
    return TrialPlan("main", sampling_ms, steps if first == "left" else steps[::-1])


def _balanced(sampling_ms: float, total: int, random: np.random.Generator) -> Iterator[TrialPlan]:
    """Equally many of each share and, within each, of each side first, to within one trial."""
    shares, lead = random.permutation(_LEFT_SHARES).tolist(), int(random.integers(2))
    plans = [
        fixed_plan(sampling_ms, shares[i % 3], SIDES[(i // 3 + i % 3 + lead) % 2])
        for i in range(total)
    ]
    return (plans[i] for i in random.permutation(total))


def _deal(design: Design[Any], blocks: int, repeats: int) -> list[list[TrialPlan]]:
    """Each block has every sampling time equally often, in random order."""
    random, dealt = design.random, []
    piles = [
        _balanced(sampling_ms, blocks * repeats, random)
        if isinstance(design.settings, FixedSettings)
        else repeat(TrialPlan("main", sampling_ms))
        for sampling_ms in design.settings.sampling_ms
    ]
    for _ in range(blocks):
        plans = [next(pile) for pile in piles for _ in range(repeats)]
        dealt.append([plans[i] for i in random.permutation(len(plans))])
    return dealt


def blocks(design: Design[Exp2Settings]) -> list[Block]:
    settings = design.settings
    main = _deal(design, settings.blocks, settings.repeats_per_block)
    if design.materials:
        size = len(main[0])
        yoked = [TrialPlan("main", ms, tuple(map(tuple, steps))) for ms, steps in design.materials]
        main = [yoked[start : start + size] for start in range(0, len(yoked), size)]
    (pool,) = _deal(design, 1, -(-settings.practice_trials // len(settings.sampling_ms)))
    practice = [replace(plan, stage="practice") for plan in pool[: settings.practice_trials]]
    return [
        *([Block(practice, practice=True, before=before_practice)] if practice else []),
        *(Block(plans, before=rest if i else before_main) for i, plans in enumerate(main)),
    ]


async def welcome(rig: Exp2Rig) -> None:
    study.start_staircase(rig, rig.settings.start_difference)
    second_look = (
        "The computer shows them one at a time. Look at each at least once."
        if isinstance(rig.settings, FixedSettings)
        else "A patch shows its dots while you look at it. Share the time as you like."
    )
    await study.read_pages(
        rig,
        "You will briefly see two patches of dots, one after the other. Pick the one with more "
        "dots by looking at it until its circle changes colour. Then say how sure you are by "
        "resting your eyes on a point of the scale.\n\n"
        "Whenever a cross appears in the middle, look at it to go on.",
        f"After that you see the same patches again for some seconds. {second_look} Then choose "
        "and rate once more. You are free to change your mind.",
        study.scoring_rule(rig.settings),
    )
    await rig.calibrate()


async def before_practice(rig: Exp2Rig) -> None:
    await study.read_pages(rig, "First some trials for practice. Their points do not count.")
    await rig.check_drift()


async def before_main(rig: Exp2Rig) -> None:
    await study.read_pages(rig, "From here on your points count.")
    await rig.check_drift()


async def rest(rig: Exp2Rig) -> None:
    await study.rest(rig)
    await rig.check_drift()


def session_order(participant: str) -> tuple[str, str]:
    """Free comes first where the ID's last number is odd or, with no number, its checksum."""
    numbers = re.findall(r"[0-9]+", participant)
    is_odd = (int(numbers[-1]) if numbers else zlib.crc32(participant.encode())) % 2
    return ("free", "fixed") if is_odd else ("fixed", "free")


def advice(session: str, participant: str) -> str:
    first, second = session_order(participant)
    due = "first" if session == first else f"second, after {first}"
    return f"Participant {participant} does {first}, then {second}. This session is due {due}."


free = Paradigm(
    trial=trial,
    blocks=blocks,
    settings=Exp2Settings,
    state=StudyState,
    welcome=welcome,
    farewell=study.farewell,
    advice=partial(advice, "free"),
)
fixed = replace(
    free,
    settings=FixedSettings,
    materials=lambda settings: read_exposures(settings.yoke) if settings.yoke else None,
    advice=partial(advice, "fixed"),
)
