"""Accuracy, sampling bias, and free against fixed viewing: paired tests on participants' means."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from gazeserver.analysis.findings import Findings
from gazeserver.analysis.logistic import logistic
from gazeserver.analysis.stats import TTest, logistic_slopes, paired_test
from gazeserver.analysis.study import CONDITIONS, KEYS, CannotRunError, Study

FREE_AGAINST_FIXED = {
    "correct2": "accuracy of the second choice",
    "change": "rate of changes of mind",
    "corrected": "rate of changes from wrong to right",
    "confidence1": "first confidence",
    "confidence2": "second confidence",
    "patch_saccades": "saccades within a patch",
}


def analyse_behaviour(findings: Findings) -> None:
    for name, test in _tests(findings.study, findings.with_short_trials):
        with findings.attempt(name):
            findings.tests[name] = test()
    for choice in "12":
        with findings.attempt(f"psychometric_curve{choice}"):
            rows = findings.study.select("dot_difference", f"left{choice}")
            curve = logistic(rows["dot_difference"], rows[f"left{choice}"])
            if not curve.converged:
                raise CannotRunError("The logistic fit did not converge: too few varied trials.")
            findings.psychometric_slopes[f"choice{choice}"] = curve.slope
    sessions = findings.study.tidy().drop(columns="trial").groupby(KEYS, sort=False)
    findings.tables["participants"] = sessions.mean().assign(trials=sessions.size()).reset_index()


def accuracy_gain(study: Study) -> TTest:
    means = _means(study.select("correct2", "correct1"))
    return paired_test("Accuracy: second choice against first", means.correct2, means.correct1)


def sampling_bias(study: Study) -> TTest:
    """Where the sampling phase varies in length, times are shares of it."""
    unit, words = ("ms", "ms") if study.experiment == 1 else ("share", "share of the phase")
    return _chosen_against_unchosen(study, unit, words)


def bias_growth(study: Study) -> TTest:
    rows = study.select("z_bias", "z_confidence1", conditions=["free"]).set_index("participant")
    confidence = rows["z_confidence1"] - rows["z_confidence1"].groupby(level=0).transform("mean")
    spread = (confidence**2).groupby(level=0).sum()
    slopes = (confidence * rows["z_bias"]).groupby(level=0).sum() / spread.where(spread > 1e-9)
    return paired_test(
        "Slope of sampling bias on confidence (both z), against 0", slopes, slopes * 0
    )


def _tests(study: Study, with_short_trials: Study) -> Iterator[tuple[str, Callable[[], TTest]]]:
    yield "accuracy_gain", partial(accuracy_gain, study)
    yield "sampling_bias", partial(sampling_bias, study)
    yield "bias_growth", partial(bias_growth, study)
    if study.trials["looked_left_ms"].notna().any():
        yield "sampling_bias_looked", partial(sampling_bias, study.on_looked_time())
        yield "bias_growth_looked", partial(bias_growth, study.on_looked_time())
    if study.experiment == 1:
        return
    lengths_ms = with_short_trials.trials["sampling_ms"]
    if len(lengths_ms) > len(study.trials):
        yield "accuracy_gain_with_short_trials", partial(accuracy_gain, with_short_trials)
    for length_ms in sorted(lengths_ms.dropna().unique()):
        part = with_short_trials.keeping(lengths_ms == length_ms)
        words = f"ms, in phases of {length_ms:g} ms"
        yield f"sampling_bias_{length_ms:g}ms", partial(_chosen_against_unchosen, part, "ms", words)
    for variable in FREE_AGAINST_FIXED:
        yield f"free_vs_fixed_{variable}", partial(_means_by_condition, study, variable)
    yield "free_vs_fixed_change_count", partial(_changes_by_condition, study)
    for choice, words in (("1", "first"), ("2", "second")):
        yield f"free_vs_fixed_slope{choice}", partial(_slopes_by_condition, study, choice, words)


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("participant").mean(numeric_only=True)


def _chosen_against_unchosen(study: Study, unit: str, words: str) -> TTest:
    chosen, unchosen = f"chosen_{unit}", f"unchosen_{unit}"
    means = _means(study.select(chosen, unchosen, conditions=["free"]))
    about = f"Free sampling: chosen patch against unchosen ({words})"
    return paired_test(about, means[chosen], means[unchosen])


def _means_by_condition(study: Study, variable: str) -> TTest:
    means = (_means(study.select(variable, conditions=[name]))[variable] for name in CONDITIONS)
    return paired_test(f"Free against fixed: {FREE_AGAINST_FIXED[variable]}", *means)


def _changes_by_condition(study: Study) -> TTest:
    counts = study.select("change", conditions=CONDITIONS).groupby(KEYS[::-1])["change"].sum()
    about = "Free against fixed: number of changes of mind"
    return paired_test(about, counts.loc["free"], counts.loc["fixed"])


def _slopes_by_condition(study: Study, choice: str, words: str) -> TTest:
    variables = "z_dot_difference", f"left{choice}"
    # One scale for both conditions, or wider differences would pass for a steeper slope.
    rows = study.select(*variables, conditions=CONDITIONS)
    slopes = (logistic_slopes(rows[rows["condition"] == name], *variables) for name in CONDITIONS)
    return paired_test(f"Free against fixed: psychometric slope of the {words} choice", *slopes)
