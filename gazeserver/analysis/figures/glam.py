"""Figures of GLAM's parameters, and of its simulations beside the held-out trials."""

import pandas as pd
from matplotlib.figure import Figure

from gazeserver.analysis.figures.canvas import CONDITION_COLOURS, points_with_errors, swarm
from gazeserver.analysis.glam.compare import Comparison
from gazeserver.analysis.study import standardised

PANELS = [
    ("gap", "z_rt", "Dots, absolute difference", "Response time (z)"),
    ("difference", "chose_left", "Dots, left − right", "P(choose left)"),
    ("advantage", "chose_left", "Gaze share, left − right", "P(choose left)"),
    ("advantage", "corrected", "Gaze share, left − right", "P(left), corrected for dots"),
]


def predictions(glam: Comparison, condition: str, figure: Figure) -> None:
    figure.set_size_inches(9, 2.6)
    held_out, simulated = (
        _plotted(trials[trials["condition"] == condition])
        for trials in (glam.held_out, glam.simulated)
    )
    colour = CONDITION_COLOURS[condition]
    for axes, (x, y, xlabel, ylabel) in zip(figure.subplots(1, 4), PANELS, strict=True):
        seen, modelled = (_binned(trials, x, y, held_out[x]) for trials in (held_out, simulated))
        points_with_errors(axes, seen[x], seen[y], color="black", label="Held out")
        axes.plot(modelled.groupby(x)[y].mean(), color=colour, label="Model")
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.set_ylim({"chose_left": (0, 1), "corrected": (-0.3, 0.3)}.get(y, (None, None)))
    figure.axes[1].legend(fontsize=8, handlelength=1)


def parameters(glam: Comparison, figure: Figure) -> None:
    figure.set_size_inches(9, 2.6)
    labels = {"gamma": "γ", "tau": "τ", "nu": "ν", "sigma": "σ"}
    groups = list(glam.fits.groupby("condition", sort=False))
    for axes, (name, label) in zip(figure.subplots(1, 4), labels.items(), strict=True):
        for position, (condition, fits) in enumerate(groups):
            if fits[name].nunique() > 1:
                colour = CONDITION_COLOURS[str(condition)]
                violin = axes.violinplot([fits[name]], [position], showextrema=False)
                violin["bodies"][0].set(color=colour, alpha=0.4)
            swarm(axes, position, fits[name])
        axes.set_xticks(range(len(groups)), [str(condition).title() for condition, _ in groups])
        axes.ticklabel_format(axis="y", scilimits=(-2, 3))
        axes.set(ylabel=label)


def _plotted(trials: pd.DataFrame) -> pd.DataFrame:
    difference = trials["dots_left"] - trials["dots_right"]
    usual = trials["chose_left"].groupby([trials["participant"], difference]).transform("mean")
    return trials.assign(
        difference=difference,
        gap=difference.abs(),
        advantage=(2 * trials["gaze_left"] - 1).round(2),
        z_rt=standardised(trials["rt_ms"], trials["participant"]),
        corrected=trials["chose_left"] - usual,
    )


def _binned(trials: pd.DataFrame, x: str, y: str, reference: pd.Series) -> pd.DataFrame:
    """Each participant's mean of y in up to 8 bins of x, each placed at its held-out mean."""
    edges = reference.quantile([eighth / 8 for eighth in range(1, 8)]).unique()
    places = reference.groupby(edges.searchsorted(reference)).mean()
    place = pd.Series(edges.searchsorted(trials[x]), trials.index).map(places).rename(x)
    return trials.groupby([trials["participant"], place])[y].mean().reset_index()
