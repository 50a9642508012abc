"""The charts and tables that sum up a whole session."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gazeserver.analysis.logistic import logistic
from gazeserver.experiments.rewards import bonus_pounds
from gazeserver.report.charts import Chart
from gazeserver.report.quality import Quality
from gazeserver.session.tables import Session


def latency_chart(session: Session, refresh_hz: float) -> Chart | None:
    shown = session.changes[~session.changes.superseded]
    if shown.empty:
        return None
    period_ms = 1000 / refresh_hz
    longest_ms = math.ceil(np.clip(shown.latency_ms.max(), 1.5 * period_ms, 4 * period_ms))
    bins = longest_ms * (1 if longest_ms > 15 else 4)  # Odd widths would beat with the samples.
    edges_ms, latency_ms = (
        np.linspace(0, longest_ms, bins + 1),
        shown.latency_ms.clip(0, longest_ms),
    )
    counts, late = (
        np.histogram(each, edges_ms)[0] for each in (latency_ms, latency_ms[shown.late])
    )
    caption = "Latency of each change; late ones in red. The dashed line is one refresh period."
    if shown.latency_ms.max() > longest_ms:
        caption += " The last bar holds all longer ones."
    chart = Chart.of(
        caption, ("Sample to flip (ms)", 0, longest_ms), ("Changes", 0, counts.max()), "y"
    )
    chart.add_bars("bars", edges_ms, counts).add_bars("late", edges_ms, late)
    return chart.add("guide", [period_ms] * 2, [0, counts.max()])


def loss_chart(quality: Quality) -> Chart | None:
    if not quality.loss_by_trial:
        return None
    loss = np.zeros(max(quality.loss_by_trial))
    loss[np.array(list(quality.loss_by_trial)) - 1] = list(quality.loss_by_trial.values())
    trials, lost = ("Trial", 0.5, len(loss) + 0.5), ("Samples without gaze (%)", 0, max(10, *loss))
    chart = Chart.of("Gaze loss in each trial, blinks included.", trials, lost, "x")
    return chart.add_bars("bars", np.arange(len(loss) + 1) + 0.5, loss)


def _staircases(state: Any, name: str) -> Iterator[tuple[str, float]]:
    """Wherever they lie in the paradigm's state."""
    if isinstance(state, dict) and {"level", "reversals", "direction"} <= state.keys():
        yield name or "state", state["level"]
    elif isinstance(state, dict | list):
        for key, item in state.items() if isinstance(state, dict) else enumerate(state):
            yield from _staircases(item, f"{name} {key}".strip())


def states(session: Session) -> list[dict[str, Any]]:
    """The paradigm's state after each trial."""
    finished = session.history.finished_trials()
    return [json.loads(json.loads(each.checkpoint)["state"]) for each in finished]


def staircase_charts(session: Session) -> list[Chart]:
    levels = pd.DataFrame([dict(_staircases(state, "")) for state in states(session)])
    trials, charts = np.arange(len(levels)) + 1, []
    for name, level in levels.items():
        low, high = min(0, level.min()), max(0, level.max())
        caption = f"The level of “{name}” after each trial."
        chart = Chart.of(
            caption, ("Trial", 0.5, len(trials) + 0.5), ("Level", low, high * 1.05), "x"
        )
        charts.append(chart.add("line" if len(trials) > 1 else "dots", trials, level))
    return charts


def _share_chart(caption: str, x_label: str, y_label: str, x: Any, is_yes: Any) -> Chart:
    shares, pad = is_yes.groupby(x).mean(), (x.max() - x.min()) / 20 or 1
    chart = Chart.of(caption, (x_label, x.min() - pad, x.max() + pad), (y_label, 0, 1))
    return chart.add("dots", shares.index, shares)


def psychometric_chart(session: Session) -> Chart | None:
    """For the study's columns, or for a paradigm that returns `level` and `correct`."""
    trials = session.trials
    numbers = trials.select_dtypes(["number", "bool"]).astype(float)
    if "choice1" in trials and {"dots_left", "dots_right"} <= set(numbers):
        x, is_right = numbers.dots_right - numbers.dots_left, trials.choice1 == "right"
        labels = "Dots on the right, less dots on the left", "Share of right-hand choices"
        chart = _share_chart("First choices, practice included.", *labels, x, is_right)
        if (fit := logistic(x, is_right)).converged:
            along = np.linspace(chart.x.low, chart.x.high, 80)
            chart.caption += (
                f" Logistic fit: slope {fit.slope:.3f} a dot, intercept {fit.intercept:.2f}."
            )
            chart.add("line", along, fit(along))
        return chart
    if {"level", "correct"} <= set(numbers) and len(both := numbers[["level", "correct"]].dropna()):
        labels = "Level", "Share correct"
        return _share_chart("Accuracy, practice included.", *labels, both.level, both.correct)
    return None


def earnings(session: Session) -> dict[str, Any]:
    """The paradigm's summary or, if the session broke off, what the study's rule owes so far."""
    settings, state = session.settings, (states(session) or [{}])[-1]
    rule: list[Any] = [settings.get(name) for name in ("points_per_pound", "max_bonus_pounds")]
    if session.is_complete or None in rule or "points" not in state:
        return dict(session.summary)
    return {"points": state["points"], "bonus_pounds": bonus_pounds(state["points"], *rule)}


def mean_ledger(session: Session) -> list[dict[Any, Any]]:
    """For each phase and AOI, the mean over its runs in the main trials."""
    ledger, trials = session.ledger, session.trials
    main = ledger[ledger.finished & ledger.trial.isin(trials.trial[trials.practice == 0])]
    groups = main.groupby(["phase", "aoi"], sort=False)
    means = groups[["looked_ms", "shown_ms", "seen_ms", "visits"]].mean().astype(float)
    return means.assign(runs=groups.size()).reset_index().to_dict("records")
