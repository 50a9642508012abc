"""Figures of choices and sampling, of the mixed models, and of the economic model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeserver.analysis.economic import EconomicModel
from gazeserver.analysis.economic_trials import simulate_trials
from gazeserver.analysis.figures.canvas import (
    BLUE,
    CONDITION_COLOURS,
    GREEN,
    GREY,
    ORANGE,
    bin_centres,
    points_with_errors,
    swarm,
)
from gazeserver.analysis.logistic import logistic
from gazeserver.analysis.regressions import MixedModel
from gazeserver.analysis.study import Study

LABELS = {
    "z_left_bias": "left − right time (z)",
    "change": "the log odds of a change of mind",
    "left1": "Chose left",
    "z_confidence1": "Confidence",
    "dot_difference": "Dots,\nleft − right",
    "root_dot_gap": "√ dot\ndifference",
    "z_bias": "Bias",
    "fixed": "Fixed",
}


def psychometric(study: Study, figure: Figure) -> None:
    rows = study.select("dot_difference", "left1", "left2")
    reach = max(15.0, float(rows["dot_difference"].abs().quantile(0.95)))
    near, grid = rows[rows["dot_difference"].abs() <= reach], np.linspace(-reach, reach)
    axes = figure.subplots()
    for choice, label, colour in (("left1", "First", GREY), ("left2", "Second", GREEN)):
        points_with_errors(axes, near["dot_difference"], near[choice], color=colour)
        curve = logistic(rows["dot_difference"], rows[choice])
        if curve.converged:
            axes.plot(grid, curve(grid), color=colour)
        slope = f", slope {curve.slope:.3f}" if curve.converged else ""
        axes.plot([], [], "o-", color=colour, markersize=4, label=f"{label} choice{slope}")
    axes.set(xlabel="Dots, left − right", ylabel="P(choose left)", ylim=(-0.03, 1.03))
    axes.legend(loc="lower right", fontsize=8)


def sampling_shares(study: Study, figure: Figure) -> None:
    rows = study.select("chosen_share", "unchosen_share", conditions=["free"])
    means = rows.groupby("participant").mean(numeric_only=True)
    axes = figure.subplots()
    axes.bar(["Chosen", "Unchosen"], means.mean(), color=[BLUE, GREY], alpha=0.6)
    axes.plot([0, 1], means.T, "o-", color="black", markersize=2.5, linewidth=0.5, alpha=0.5)
    axes.set(xlabel="Patch, by the first choice", ylabel="Share of the sampling phase")


def bias_by_confidence(study: Study, figure: Figure) -> None:
    rows = study.select("z_bias", "z_confidence1", conditions=["free"])
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.5)
    bins = bin_centres(rows["z_confidence1"], -2, 2, 8)
    points_with_errors(axes, bins, rows["z_bias"], color=BLUE, fmt="o-")
    axes.set(xlabel="First confidence (z)", ylabel="Chosen − unchosen time (z)")


def _share_bins(share: pd.Series) -> pd.Series:
    """A mean of a few trials would swamp the scale, so such bins are left out."""
    bins = bin_centres(share, 0.175, 0.825, 13)
    return bins.where(bins.map(bins.value_counts()) >= 10)


def change_by_share(study: Study, figure: Figure) -> None:
    axes = figure.subplots()
    for condition in study.conditions:
        whole = "sampling_ms" if condition == "free" else "total_exposure"
        rows = study.select("change", "chosen_ms", whole, conditions=[condition])
        rows = rows[rows[whole] > 0]
        share, colour = rows["chosen_ms"] / rows[whole], CONDITION_COLOURS[condition]
        bins = _share_bins(share)
        points_with_errors(axes, bins, rows["change"], color=colour, label=condition.title())
        if bins.nunique() >= 3:
            grid = np.linspace(bins.min(), bins.max())
            curve = np.polynomial.Polynomial.fit(share, rows["change"], 2)
            axes.plot(grid, curve(grid), color=colour)
    axes.set(xlabel="Chosen patch's share of the time", ylabel="P(change of mind)", ylim=(0, None))
    axes.legend()


def change_by_time_shown(study: Study, figure: Figure) -> None:
    rows = study.select("change", "chosen_shown_ms", "sampling_ms", conditions=["fixed"])
    share = _share_bins(rows["chosen_shown_ms"] / rows["sampling_ms"])
    axes = figure.subplots()
    points_with_errors(axes, share, rows["change"], color=ORANGE, fmt="o-")
    axes.set(xlabel="Chosen patch's share of the time shown", ylabel="P(change of mind)")
    axes.set(xlim=(0.15, 0.85), ylim=(0, min(1.03, 1.5 * axes.get_ylim()[1])))


def coefficients(model: MixedModel, figure: Figure) -> None:
    terms = {name: term for name, term in model.terms.items() if name != "intercept"}
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.bar(
        [" ×\n".join(LABELS[factor] for factor in name.split(":")) for name in terms],
        [term.estimate for term in terms.values()],
        yerr=[term.se for term in terms.values()],
        color=BLUE,
        alpha=0.6,
    )
    for position, name in enumerate(terms):
        swarm(axes, position, model.by_participant[name])
    axes.set(ylabel=f"Effect on {LABELS[model.recipe.outcome]}")
    axes.tick_params(axis="x", labelsize=8)


def economic_predictions(figure: Figure) -> None:
    figure.set_size_inches(9, 3)
    share, change, accuracy = figure.subplots(1, 3)
    confidences = np.linspace(0, 1)
    for theta, colour in ((0, BLUE), (0.5, GREEN), (1, ORANGE)):
        model = EconomicModel(theta)
        shares = [model.chosen_share(confidence) for confidence in confidences]
        share.plot(confidences, shares, color=colour, label=f"θ = {theta}")
        trials = simulate_trials(model, 20_000, np.random.default_rng(0))
        bins = bin_centres(trials["confidence1"], 0, 0.8, 5)
        points_with_errors(change, bins, trials["change"], color=colour, fmt="o-")
        means = trials[["correct1", "correct2"]].mean()
        accuracy.plot(["First", "Second"], means, "o-", color=colour, markersize=4, linewidth=1)
    share.set(xlabel="First confidence", ylabel="Chosen patch's share of the time")
    share.legend()
    change.set(xlabel="First confidence", ylabel="P(change of mind)", ylim=(0, None))
    accuracy.set(xlabel="Choice", ylabel="Accuracy", xlim=(-0.4, 1.4))
