"""Which figures a set of findings gets, with their captions."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from matplotlib.figure import Figure

from gazeserver.analysis.figures import behaviour
from gazeserver.analysis.figures.canvas import to_svg
from gazeserver.analysis.findings import Findings, Picture

Plan = Iterator[tuple[str, Callable[[Figure], None], str]]


def draw_figures(findings: Findings, sections: Collection[str]) -> None:
    plans = {"behaviour": _behaviour, "regressions": _regressions, "glam": _glam}
    for section in sections:
        for name, draw, caption in plans[section](findings):
            with findings.attempt(f"figure_{name}"):
                findings.figures[name] = Picture(section, caption, to_svg(draw))


def economic_figure() -> Picture:
    caption = (
        "The model's allocation of time, and what follows from it, for three weights θ of a belief "
        "that remembers only the choice. Prior SD 5 dots, noise SD 10 dots, k = 4; not fitted."
    )
    return Picture("economic", caption, to_svg(behaviour.economic_predictions))


def _behaviour(findings: Findings) -> Plan:
    captions = {
        behaviour.psychometric: "Choices ± SEM with logistic fits, all trials pooled.",
        behaviour.sampling_shares: "Free sampling: means, and a line for each participant.",
        behaviour.bias_by_confidence: "Free sampling: bias ± SEM in eight bins of confidence.",
        behaviour.change_by_share: (
            "Changes of mind ± SEM in bins of ten or more trials, with quadratic fits. The share "
            "is of the phase when free, and of the time on both patches when fixed."
        ),
    }
    if "fixed" in findings.study.conditions:
        captions[behaviour.change_by_time_shown] = (
            "Fixed viewing: changes of mind ± SEM in bins of ten or more trials."
        )
    for draw, caption in captions.items():
        yield draw.__name__, partial(draw, findings.study), caption


def _regressions(findings: Findings) -> Plan:
    for name, words in (("sampling", "Sampling"), ("change_of_mind", "Change of mind")):
        if (model := findings.models.get(name)) and model.converged:
            caption = f"{words}: fixed effects ± SE, and a dot for each participant."
            yield f"{name}_model", partial(behaviour.coefficients, model), caption


def _glam(findings: Findings) -> Plan:
    from gazeserver.analysis.figures import glam  # Brings in numba, which behaviour does not need.

    if findings.glam:
        for condition in findings.glam.fits["condition"].unique():
            caption = f"{condition.title()}: held-out trials (± SEM over participants) and model."
            yield f"glam_{condition}", partial(glam.predictions, findings.glam, condition), caption
        caption = "Parameters, a dot for each participant. γ = 1 means that gaze has no effect."
        yield "glam_parameters", partial(glam.parameters, findings.glam), caption
