"""GLAM across a study: fits to even trials, simulation of odd ones, and free against fixed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from gazeserver.analysis.findings import Findings, Progress, no_progress
from gazeserver.analysis.glam.fit import maximise, sample
from gazeserver.analysis.glam.model import Choices, Parameters, simulate
from gazeserver.analysis.logistic import logistic
from gazeserver.analysis.stats import paired_test
from gazeserver.analysis.study import CONDITIONS, KEYS, CannotRunError, Study

Method = Literal["bayes", "ml"]

FEWEST_TRIALS = 16
REPEATS = 50
SUMMARIES = ("mean_rt_ms", "accuracy", "gaze_influence")
COMPARED = {
    "gamma": "γ, the weight of the unattended side",
    "tau": "τ, sensitivity",
    "nu": "ν, speed",
    "sigma": "σ, noise",
    "gaze_influence_observed": "gaze influence in held-out trials",
    "gaze_influence_simulated": "gaze influence in simulated trials",
}


@dataclass(frozen=True)
class Comparison:
    method: Method
    fits: pd.DataFrame  # One row for each participant and condition.
    held_out: pd.DataFrame  # KEYS and the fields of `Choices`, as is the next.
    simulated: pd.DataFrame

    def summary(self) -> dict[str, dict[str, object]]:
        """For each condition: means over participants, and how well the simulation predicts."""
        found: dict[str, dict[str, object]] = {}
        for condition, fits in self.fits.groupby("condition", sort=False):
            columns = [*COMPARED, "waic", "waic_no_bias"]
            with np.errstate(invalid="ignore", divide="ignore"):
                agreement = {
                    f"r_{name}": fits[f"{name}_observed"].corr(
                        fits[f"{name}_simulated"], min_periods=3
                    )
                    for name in SUMMARIES
                }
            found[str(condition)] = {
                "participants": len(fits),
                "unconverged": list(fits.loc[~fits["converged"], "participant"]),
                **{name: float(fits[name].mean()) for name in columns if name in fits},
                "aic_advantage": float((fits["aic_no_bias"] - fits["aic"]).sum()),
                **agreement,
            }
        return found


def glam_trials(study: Study, condition: str) -> pd.DataFrame:
    """The fixed condition goes by the time shown, which the participant could not steer."""
    measure = "shown" if condition == "fixed" else "exposure"
    left, right = f"{measure}_left_ms", f"{measure}_right_ms"
    rows = study.select(
        "dots_left", "dots_right", "left2", "rt2_ms", left, right, conditions=[condition]
    )
    rows = rows[(rows[left] + rows[right] > 0) & (rows["rt2_ms"] > 0)]
    rows = rows.rename(columns={"left2": "chose_left", "rt2_ms": "rt_ms"})
    return rows.assign(gaze_left=rows[left] / (rows[left] + rows[right]))[[*KEYS, *Choices._fields]]


def gaze_influence(trials: pd.DataFrame) -> float:
    """How much likelier the left is chosen when looked at longer, beyond what the dots explain."""
    difference = trials["dots_left"] - trials["dots_right"]
    residual = trials["chose_left"] - logistic(difference, trials["chose_left"])(difference)
    longer = trials["gaze_left"] > 0.5
    return float(residual[longer].mean() - residual[~longer].mean())


def analyse_glam(
    findings: Findings, method: Method, seed: int, jobs: int, progress: Progress = no_progress
) -> None:
    study, sessions = findings.study, []
    for condition in study.conditions:
        with findings.attempt(f"glam_{condition}"):
            usable = glam_trials(study, condition)
            for name in study.select(conditions=[condition])["participant"].unique():
                rows = usable[usable["participant"] == name]
                if len(rows) >= FEWEST_TRIALS and rows["rt_ms"][::2].nunique() > 1:
                    sessions.append(rows)
                else:
                    findings.skipped[f"glam_{condition}_{name}"] = (
                        f"GLAM needs {FEWEST_TRIALS} or more trials with time on a patch, and "
                        "varied response times."
                    )
    if not sessions:
        return

    # Maximum likelihood is over sooner than worker processes start.
    parallel = Parallel(jobs if method == "bayes" else 1, return_as="generator")
    results = []
    progress("GLAM", 0, len(sessions))
    for result in parallel(delayed(_fit_session)(rows, method, seed) for rows in sessions):
        results.append(result)
        progress("GLAM", len(results), len(sessions))
    fits = pd.DataFrame([row for row, _ in results])
    findings.glam = Comparison(
        method,
        fits,
        held_out=pd.concat([rows[1::2] for rows in sessions], ignore_index=True),
        simulated=pd.concat([simulated for _, simulated in results], ignore_index=True),
    )
    findings.tables["glam"] = fits
    _compare_conditions(findings, fits)


def _compare_conditions(findings: Findings, fits: pd.DataFrame) -> None:
    def test(name: str, words: str, rows: pd.DataFrame, *columns: str) -> None:
        with findings.attempt(f"glam_{name}"):
            values = []
            for condition, column in zip(CONDITIONS, columns, strict=True):
                if not (fits["condition"] == condition).any():
                    raise CannotRunError(f"There are no GLAM fits in the {condition} condition.")
                values.append(rows[rows["condition"] == condition].set_index("participant")[column])
            findings.tests[f"glam_{name}"] = paired_test(f"Free against fixed: {words}", *values)

    for name, words in COMPARED.items():
        test(name, words, fits, name, name)
    if not fits["converged"].all():
        test("gamma_converged", "γ, converged fits only", fits[fits["converged"]], "gamma", "gamma")
    words = "γ by maximum likelihood, with free gaze coarsened to the three fixed shares"
    test("gamma_thirds", words, fits, "gamma_thirds", "gamma_ml")


def _fit_session(
    rows: pd.DataFrame, method: Method, seed: int
) -> tuple[dict[str, object], pd.DataFrame]:
    keys = {key: rows[key].iloc[0] for key in KEYS}
    # Seeded by who it is, so that a fit does not depend on who else is in the study.
    rng = np.random.default_rng([seed, *"/".join(keys.values()).encode()])
    fitted, held_out = _choices(rows[::2]), rows[1::2]
    best, plain = (maximise(fitted, gaze_bias=bias) for bias in (True, False))
    parameters, converged = best.parameters, best.converged and plain.converged
    details = {f"{name}_ml": value for name, value in parameters._asdict().items()}
    details |= {"aic": best.aic, "aic_no_bias": plain.aic}

    details["gamma_thirds"] = np.nan
    if keys["condition"] == "free":
        thirds = np.digitize(rows["gaze_left"], rows["gaze_left"].quantile([1 / 3, 2 / 3]), True)
        coarse = _choices(rows.assign(gaze_left=(thirds + 1) / 4)[::2])
        details["gamma_thirds"] = maximise(coarse, gaze_bias=True).parameters.gamma

    if method == "bayes":
        posterior, rival = (sample(fitted, gaze_bias=bias, rng=rng) for bias in (True, False))
        parameters, converged = posterior.parameters, posterior.converged and rival.converged
        for name, low, high in zip(Parameters._fields, posterior.low, posterior.high, strict=True):
            details |= {f"{name}_low": low, f"{name}_high": high}
        details |= {
            "waic": posterior.waic,
            "waic_no_bias": rival.waic,
            "rhat": max(posterior.rhat, rival.rhat),
            "effective_draws": min(posterior.effective_draws, rival.effective_draws),
        }

    simulated = pd.DataFrame(
        keys | simulate(parameters, _choices(held_out), REPEATS, rng)._asdict()
    )
    for kind, trials in (("observed", held_out), ("simulated", simulated)):
        right = (2 * trials["chose_left"] - 1) * (trials["dots_left"] - trials["dots_right"]) > 0
        values = trials["rt_ms"].mean(), right.mean(), gaze_influence(trials)
        details |= {f"{name}_{kind}": value for name, value in zip(SUMMARIES, values, strict=True)}
    head = keys | {"fitted_trials": len(fitted.rt_ms), "converged": converged}
    return head | parameters._asdict() | details, simulated


def _choices(rows: pd.DataFrame) -> Choices:
    return Choices(*(np.array(rows[name], dtype=float) for name in Choices._fields))
