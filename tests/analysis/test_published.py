"""The study's values, computed from the authors' tables by the command itself."""

from html.parser import HTMLParser

import pandas as pd
import pytest
from pytest import approx
from scipy.stats import ttest_rel

from tests.analysis.published_glam import glam_checks

T_VALUES = {
    "accuracy_gain": 8.742,
    "sampling_bias": 7.277,
    "exp2_accuracy_gain": 7.141,
    "exp2_accuracy_gain_with_short_trials": 6.799,
    "exp2_sampling_bias": 3.164,
    "exp2_sampling_bias_3000ms": 2.929,
    "exp2_sampling_bias_5000ms": 3.497,
    "exp2_sampling_bias_7000ms": 2.861,
    "exp2_free_vs_fixed_correct2": 1.513,
    "exp2_free_vs_fixed_change_count": 0.739,
    "exp2_free_vs_fixed_change": 0.825,
    "exp2_free_vs_fixed_corrected": 1.501,
    "exp2_free_vs_fixed_confidence1": -1.381,
    "exp2_free_vs_fixed_confidence2": 0.503,
    "exp2_free_vs_fixed_patch_saccades": -4.221,
    "exp2_free_vs_fixed_slope1": 0.837,
    "exp2_free_vs_fixed_slope2": 3.204,
}
# Estimate and t or z in Experiment 1, then in Experiment 2.
MAIN_MODELS = {
    ("sampling", "intercept"): [(-0.268, -8.48), (-0.150, -2.63)],
    ("sampling", "left1"): [(0.512, 9.64), (0.303, 2.90)],
    ("sampling", "dot_difference"): [(0.052, 13.03), (0.044, 9.21)],
    ("sampling", "z_confidence1"): [(-0.080, -2.88), (-0.090, -2.43)],
    ("sampling", "left1:z_confidence1"): [(0.190, 5.26), (0.213, 4.29)],
    ("change_of_mind", "intercept"): [(-1.174, -5.59), (-1.052, -3.77)],
    ("change_of_mind", "z_bias"): [(-1.238, -11.03), (-1.387, -7.19)],
    ("change_of_mind", "root_dot_gap"): [(-0.240, -3.03), (-0.250, -2.64)],
    ("change_of_mind", "z_confidence1"): [(-0.584, -10.11), (-0.564, -8.73)],
    ("change_of_mind", "fixed"): [None, (-0.085, -0.59)],
    ("change_of_mind", "z_bias:fixed"): [None, (1.296, 6.77)],
}
OTHER_MODELS = {
    ("confidence2", "z_bias"): [9.31, 5.81],
    ("confidence2", "change"): [-9.81, -6.19],
    ("confidence2", "z_bias:change"): [-10.44, -3.92],
    ("control_total_time", "z_confidence1"): [None, -4.01],
    ("control_dot_total_sampling", "left1:z_dot_total"): [-1.84, -1.26],
    ("control_dots_chosen_sampling", "left1:z_dots_chosen"): [-1.85, -1.04],
    ("control_order_free", "left_first"): [None, -0.88],
    ("control_dot_total_accuracy", "z_dot_total"): [-2.41, 0.09],
    ("control_dot_total_confidence1", "z_dot_total"): [1.50, 2.61],
    ("control_dot_total_confidence_change", "z_dot_total"): [-2.87, -2.22],
    ("control_dot_total_change", "z_dot_total"): [2.16, -0.84],
}
BIC = {
    "sampling_1": [14960.8, 6200.4],
    "sampling_2": [14677.8, 6171.5],
    "sampling_3": [14334.9, 6117.8],
    "sampling_4": [14804.2, 6211.3],
    "sampling": [14340.8, 6174.9],
    "sampling_6": [14462.1, 6289.7],
    "change_1": [6009.7, 4508.5],
    "change_2": [4933.4, 4474.5],
    "change_3": [None, 4272.1],
    "change_4": [4793.0, 4315.7],
    "change_of_mind": [4760.4, 4251.6],
}


def by_experiment(values):
    return [(prefix, it) for prefix, it in zip(("", "exp2_"), values, strict=True) if it]


def statistic(term):
    return term.get("t", term.get("z"))


def check_behaviour(result):
    for name, t in T_VALUES.items():
        test = result["tests"][name]
        assert test["t"] == approx(t, abs=0.01), name
        assert test["df"] == (17 if name.startswith("exp2") else 27)
    assert result["tests"]["sampling_bias"]["means"] == approx([1956, 1563], abs=0.5)
    assert result["tests"]["exp2_sampling_bias"]["p"] == approx(0.00567, abs=1e-5)
    slopes = [list(study["psychometric_slopes"].values()) for study in result["experiments"]]
    assert slopes == [approx([0.168, 0.265], abs=0.001), approx([0.200, 0.279], abs=0.001)]
    rules = result["experiments"][1]["exclusions"]
    assert [rule["participants"] for rule in rules] == [["8", "12"], ["16"], ["6", "23"], []]
    assert sum(rule["trials"] for rule in rules) == 4160 + 4328 - 4500


def check_models(models):
    for (model, name), values in MAIN_MODELS.items():
        for prefix, (estimate, t_or_z) in by_experiment(values):
            term = models[prefix + model]["terms"][name]
            tolerance = 0.002 if name == "dot_difference" else 0.01
            assert term["estimate"] == approx(estimate, abs=tolerance), (prefix, model, name)
            assert statistic(term) == approx(t_or_z, abs=0.1), (prefix, model, name)
    for (model, name), values in OTHER_MODELS.items():
        for prefix, t_or_z in by_experiment(values):
            term = models[prefix + model]["terms"][name]
            assert statistic(term) == approx(t_or_z, abs=0.1), (prefix, model, name)
    for model, values in BIC.items():
        for prefix, bic in by_experiment(values):
            assert models[prefix + model]["bic"] == approx(bic, abs=1), (prefix, model)
    best = {name for name, model in models.items() if model["lowest_bic"]}
    assert best == {"sampling_3", "change_of_mind", "exp2_sampling_3", "exp2_change_of_mind"}
    assert models["exp2_sampling"]["df"] == 17
    assert models["exp2_sampling"]["terms"]["left1"]["p"] == approx(0.010, abs=0.001)


def check_glam(result, out, data):
    fits = pd.read_csv(out / "tables/exp2_glam.csv")
    for what, value, low, high in glam_checks(result, fits, data):
        assert low <= value <= high, what
    converged_for_the_authors = fits[~fits.participant.isin([1, 2, 7, 11, 15, 18, 24])]
    gamma = converged_for_the_authors.pivot(index="participant", columns="condition").gamma
    assert ttest_rel(gamma.free, gamma.fixed).pvalue < 0.05


def check_report(out):
    links = []
    parser = HTMLParser()
    parser.handle_starttag = lambda _, pairs: links.extend(
        value for key, value in pairs if key in ("href", "src")
    )
    page = (out / "report.html").read_text("utf-8")
    parser.feed(page)
    pictures = [link for link in links if link.startswith("data:image/svg")]
    assert len(pictures) == len(list(out.glob("figures/*.svg"))) == 17
    assert all((out / link).is_file() for link in set(links) - set(pictures))
    assert all(f'"n">{value}' in page for value in ("8.74", "7.28", "6.77", "4251.6"))
    assert len(pd.read_csv(out / "tables/exp2_trials.csv")) == 4500


@pytest.mark.filterwarnings("error")
def test_one_command_reproduces_the_study(cli, tmp_path, data):
    out = tmp_path / "results"
    status, result, err = cli("analyze", data, "--out", out, "--glam", "ml")
    assert (status, result["skipped"]) == (0, {})
    assert "GLAM: 36 of 36" in err
    check_behaviour(result)
    check_models(result["models"])
    check_glam(result, out, data)
    check_report(out)
