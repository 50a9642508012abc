"""The look that all figures share."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
CONDITION_COLOURS = {"free": BLUE, "fixed": ORANGE}
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays editable.
    "svg.hashsalt": "gazeserver",  # The same data give the same file.
}


def to_svg(draw: Callable[[Figure], None]) -> str:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.4, 3.3), layout="constrained")
        draw(figure)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def points_with_errors(axes: Axes, x: pd.Series, y: pd.Series, **style: Any) -> None:
    """The mean of y and its standard error at each value of x."""
    summary = y.groupby(x).agg(["mean", "sem"])
    style.setdefault("fmt", "o")
    axes.errorbar(summary.index, summary["mean"], summary["sem"], ms=4, lw=1, **style)


def bin_centres(values: pd.Series, low: float, high: float, count: int) -> pd.Series:
    """NaN for values outside the range."""
    width = (high - low) / count
    centres = low + width * ((values - low) // width + 0.5)
    return centres.where((values >= low) & (values < high))


def swarm(axes: Axes, position: float, values: pd.Series) -> None:
    """One dot for each participant, spread so that they do not hide one another."""
    offsets = np.linspace(-0.15, 0.15, len(values) + 2)[1:-1]
    axes.plot(position + offsets, values, "o", color="black", markersize=2.5, alpha=0.5)
