"""The study's columns of trials.csv. Every row has them all, empty where a phase was left out."""

from typing import Any

from gazeserver import Ledger, Response
from gazeserver.experiments.study import SIDES, TrialPlan

_MEASURES = "looked", "shown", "seen"


def answer_columns(
    answers: list[tuple[Response[str], Response[float]]], more: str
) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for n, answer in enumerate([*answers, None][:2], start=1):
        row[f"choice{n}"] = answer and answer[0].value
        row[f"correct{n}"] = answer and int(answer[0].value == more)
        row[f"rt{n}_ms"] = answer and answer[0].rt_ms
        row[f"confidence{n}"] = answer and answer[1].value
        row[f"confidence{n}_rt_ms"] = answer and answer[1].rt_ms
    return row


def looking_columns(viewing: Ledger, sampling: Ledger | None, plan: TrialPlan) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for side in SIDES:
        for measure in _MEASURES:
            row[f"{measure}_{side}_ms"] = sampling and getattr(sampling[side], f"{measure}_ms")
    for side in SIDES:
        planned_ms = sum(duration_ms for shown, duration_ms in plan.schedule if shown == side)
        row[f"planned_{side}_ms"] = planned_ms if plan.schedule else None
        row[f"visits_{side}"] = sampling and sampling[side].visits
        row[f"saccades_{side}"] = sampling and sampling[side].saccades
        row[f"first_looked_{side}_ms"] = viewing[side].looked_ms
    inside = row["saccades_left"], row["saccades_right"]
    return row | {
        "patch_saccades": None if None in inside else sum(inside),
        "switches": sampling and sampling.switches,
        "sampled_first": sampling.exposures[0].name if sampling and sampling.exposures else None,
        "no_gaze_ms": sampling and sampling.no_gaze_ms,
    }
