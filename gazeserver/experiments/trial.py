"""The trial of both experiments: glance, choose, rate, sample, choose and rate again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from gazeserver import Ledger, Response
from gazeserver.experiments.columns import answer_columns, looking_columns
from gazeserver.experiments.rewards import points
from gazeserver.experiments.study import SIDES, Patches, StudyRig, TrialPlan, draw_patches, prompt


@dataclass(frozen=True)
class Procedure:
    """The phases in which the experiments differ. `chosen` holds the choices made so far."""

    first_viewing: Callable[[Any, Patches, list[str]], Awaitable[Ledger]]
    choose: Callable[[Any, list[str]], Awaitable[Response[str]]]
    rate: Callable[[Any, list[str]], Awaitable[Response[float]]]
    sample: Callable[[Any, Patches, TrialPlan], Awaitable[Ledger]]

    async def trial(self, rig: StudyRig, plan: TrialPlan) -> dict[str, Any]:
        patches = draw_patches(rig)
        rig.prepare(patches.values())
        more = max(SIDES, key=lambda side: patches[side].count)
        order = [SIDES[i] for i in rig.random.permutation(2)]
        viewing, sampling = await self.first_viewing(rig, patches, order), None
        row: dict[str, Any] = {
            "stage": plan.stage,
            "dots_left": patches["left"].count,
            "dots_right": patches["right"].count,
            "sampling_ms": plan.sampling_ms or None,
            "first_shown": order[0] if len(viewing.steps) > 1 else None,  # Or both at once.
        }

        chosen: list[str] = []
        answers = [await self._answer(rig, chosen)]
        if plan.sampling_ms:
            sampling = await self.sample(rig, patches, plan)
            answers.append(await self._answer(rig, chosen))

        rig.state.staircase.update(chosen[0] == more)
        earned = sum(points(c.value == more, r.value, rig.settings.scoring) for c, r in answers)
        if plan.stage == "main":
            rig.state.points += earned
        elif plan.stage == "practice":
            await rig.show(prompt(f"{earned} points"), 1200, name="feedback")
        return (
            row
            | answer_columns(answers, more)
            | {"points": earned}
            | looking_columns(viewing, sampling, plan)
        )

    async def _answer(
        self, rig: StudyRig, chosen: list[str]
    ) -> tuple[Response[str], Response[float]]:
        choice = await self.choose(rig, chosen)
        chosen.append(choice.value)
        return choice, await self.rate(rig, chosen)
