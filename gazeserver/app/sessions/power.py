"""Power by simulation: whole studies through the real paradigms, and how often each effect shows.

Participants are simulated, and studies analysed, through joblib: its configuration says where.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binomtest

from gazeserver.analysis.effects import directions, find_effects
from gazeserver.analysis.findings import Progress, no_progress
from gazeserver.analysis.inputs import assemble
from gazeserver.analysis.sessions import SOURCES, session_part
from gazeserver.analysis.sources import Part
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.tally import Tally
from gazeserver.app.sessions.policies import LOWEST_BIAS, policy_named
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from gazeserver.session.sheet import cell
from protocol.errors import SessionError
from protocol.tables import Table

PARADIGMS = {
    1: {"free": "kaanders-exp1"},
    2: {"free": "kaanders-exp2-free", "fixed": "kaanders-exp2-fixed"},
}
_PEOPLE_AT_ONCE = 2000  # Their trials are held until their studies are analysed.


@dataclass(frozen=True, kw_only=True)
class PowerPlan:
    experiment: int = 2
    participants: tuple[int, ...] = (18,)  # Each size is the first so many of every study.
    studies: int = 20
    trials: int | None = None  # For each session; None for the paradigm's own course.
    settings: Mapping[str, Any] = field(default_factory=dict)
    policy: str = "confirmation"
    # The policy's strength, or the economic model's theta, is normal across participants.
    bias: float = 0.11
    bias_sd: float = 0.14
    alpha: float = 0.05
    seed: int = 0


@dataclass(frozen=True)
class Power:
    participants: int
    effect: str
    found: int  # Studies with p below alpha, in the paper's direction.
    opposite: int
    untested: int  # Too little data, or a fit that failed. These count as not found.
    power: float
    interval: tuple[float, float]  # Wilson's, at 95%.


def simulate_power(
    plan: PowerPlan, jobs: int = -1, progress: Progress = no_progress
) -> list[Power]:
    # Mistakes come out before any worker starts.
    policy_named(plan.policy, plan.bias)
    next(_runs(plan, 0, 0))
    sizes = sorted(set(plan.participants))
    largest, outcomes = sizes[-1], []
    total, step = plan.studies * largest, max(1, _PEOPLE_AT_ONCE // largest)
    progress("Participants", 0, total)
    with Parallel(jobs, return_as="generator") as parallel:
        for first in range(0, plan.studies, step):
            places = product(range(first, min(first + step, plan.studies)), range(largest))
            people = []
            for sessions in parallel(delayed(_simulate_participant)(plan, *at) for at in places):
                people.append(sessions)
                progress("Participants", first * largest + len(people), total)
            # In the workers too: here, the analyses would hold up all but a dozen of them.
            studies = product(range(0, len(people), largest), sizes)
            for found in parallel(delayed(_analyse)(people[at : at + n]) for at, n in studies):
                outcomes.append(found)
                progress("Analyses", len(outcomes), plan.studies * len(sizes))
    by_size = {size: outcomes[i :: len(sizes)] for i, size in enumerate(sizes)}
    return [
        _count(plan, size, effect, direction, [each[effect] for each in found if effect in each])
        for size, found in by_size.items()
        for effect, direction in directions(plan.experiment).items()
    ]


def _analyse(people: list[list[Part]]) -> dict[str, tuple[float, float]]:
    return find_effects(assemble([part for sessions in people for part in sessions]))


def _count(
    plan: PowerPlan, size: int, effect: str, direction: int, tests: list[tuple[float, float]]
) -> Power:
    signs = [np.sign(statistic) for statistic, p in tests if p < plan.alpha]
    found, untested = signs.count(direction), plan.studies - len(tests)
    low, high = binomtest(found, plan.studies).proportion_ci(method="wilson")
    interval = float(low), float(high)
    return Power(size, effect, found, len(signs) - found, untested, found / plan.studies, interval)


def _runs(plan: PowerPlan, study: int, participant: int) -> Iterator[tuple[str, Run]]:
    rng = np.random.default_rng([plan.seed, study, participant])
    bias = min(1, max(LOWEST_BIAS[plan.policy], rng.normal(plan.bias, plan.bias_sd)))
    for condition, paradigm in PARADIGMS[plan.experiment].items():
        request = Request(
            paradigm=paradigm,
            participant=str(participant + 1),
            gaze="sim",
            settings=plan.settings,
            trials=plan.trials,
            seed=int(rng.integers(2**62)),
            display=DisplayOptions(fast=True),
            policy=policy_named(plan.policy, bias),
        )
        yield condition, Run(request)


def _simulate_participant(plan: PowerPlan, study: int, participant: int) -> list[Part]:
    parts = []
    for condition, run in _runs(plan, study, participant):
        tally = Tally()
        if reason := run.unrecorded([tally]).reason:
            raise SessionError(f"A simulated session broke off. {reason}")
        # As text, so that the rows take the same path as a stored session's.
        rows = [["" if v is None else str(cell(v)) for v in row.values()] for row in tally.rows]
        lines = list(range(2, len(rows) + 2))
        table = Table(Path(run.request.paradigm), ",", list(tally.rows[0]), rows, lines)
        name = run.request.participant
        parts.append(session_part(table, plan.experiment, condition, name, SOURCES["sim"]))
    return parts
