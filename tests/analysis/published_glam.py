"""GLAM's published values and their tolerances, for the tests and the benchmark."""

import pandas as pd


def glam_checks(result, fits, data):
    """(what, value found, lowest allowed, highest allowed) from `analyze --json` and its fits."""
    glam = result["glam"]
    tests = {name.removeprefix("exp2_"): test for name, test in result["tests"].items()}

    def near(name, published, tolerances):
        for condition, value, slack in zip(("free", "fixed"), published, tolerances, strict=True):
            yield f"{name}, {condition}", glam[condition][name], value - slack, value + slack

    yield from near("gamma", (0.81, 0.98), (0.05, 0.02))
    yield from near("tau", (1.44, 1.13), (0.3, 0.3))
    yield from near("nu", (8.07e-5, 8.70e-5), (8.07e-6, 8.70e-6))
    yield from near("sigma", (0.0077, 0.0076), (0.00077, 0.00076))
    yield from near("gaze_influence_observed", (0.148, 0.016), (0.002, 0.002))
    yield from near("gaze_influence_simulated", (0.112, 0.033), (0.03, 0.03))
    yield from near("r_mean_rt_ms", (0.95, 0.95), (0.05, 0.05))
    yield "t of observed gaze influence", tests["glam_gaze_influence_observed"]["t"], 2.698, 2.718
    for name, low, high in [
        ("gamma", 0, 0.01),
        ("nu", 0.05, 1),
        ("sigma", 0.05, 1),
        ("gaze_influence_simulated", 0, 0.05),
        ("gamma_thirds", 0, 0.05),
    ]:
        yield f"p of {name}", tests[f"glam_{name}"]["p"], low, high
    yield "AIC advantage, free", glam["free"]["aic_advantage"], 0, float("inf")
    yield "AIC advantage, fixed", glam["fixed"]["aic_advantage"], -float("inf"), 0

    theirs = pd.read_csv(data / "glam/GlamCP2020_params_indiv_GazeBias_exp2_2ndChoice_Free.csv")
    ours = fits[fits.condition == "free"].reset_index()
    yield "r with the authors' free gamma", ours.gamma.corr(theirs.gamma), 0.85, 1
    if glam["method"] == "bayes":
        yield from near("waic", (-524.6, -531.5), (2, 2))
        yield from near("waic_no_bias", (-526.2, -529.0), (2, 2))
        for condition, low, high in (("free", 0, float("inf")), ("fixed", -float("inf"), 0)):
            advantage = glam[condition]["waic"] - glam[condition]["waic_no_bias"]
            yield f"WAIC advantage, {condition}", advantage, low, high
        yield "worst R-hat", fits.rhat.max(), 0.95, 1.05
