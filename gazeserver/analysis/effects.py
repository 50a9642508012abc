"""The study's main effects alone, quickly enough to look for them in many simulated studies."""

import math

from gazeserver.analysis.behaviour import accuracy_gain, bias_growth, sampling_bias
from gazeserver.analysis.exclusions import Screening, screen
from gazeserver.analysis.findings import Findings
from gazeserver.analysis.glam.compare import analyse_glam
from gazeserver.analysis.regressions import fit_model, recipes
from gazeserver.analysis.study import Study

TERMS = {"z_bias": "bias_prevents_change", "z_bias:fixed": "bias_x_fixed"}


def directions(experiment: int) -> dict[str, int]:
    """The sign that each effect has in the paper."""
    both = {"accuracy_gain": 1, "sampling_bias": 1, "bias_growth": 1, "bias_prevents_change": -1}
    return both | ({"bias_x_fixed": 1, "glam_gamma": -1} if experiment == 2 else {})


def find_effects(whole: Study) -> dict[str, tuple[float, float]]:
    """The statistic and p of each effect that could be tested, after the usual exclusions."""
    findings = Findings(*screen(whole, Screening()))
    study, found = findings.study, {}
    for test in (accuracy_gain, sampling_bias, bias_growth):
        with findings.attempt(test.__name__):
            findings.tests[test.__name__] = test(study)
    with findings.attempt("change_of_mind"):
        terms = fit_model(study, recipes(study)["change_of_mind"]).terms
        found = {TERMS[name]: (it.statistic, it.p) for name, it in terms.items() if name in TERMS}
    if study.experiment == 2:
        analyse_glam(findings, "ml", seed=0, jobs=1)
    found |= {name: (test.t, test.p) for name, test in findings.tests.items()}
    return {name: result for name, result in found.items() if not math.isnan(result[1])}
