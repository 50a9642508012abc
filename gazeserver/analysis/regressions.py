"""The mixed models. Each has a random intercept and a random slope for every term, by participant,
all correlated. Linear ones are fitted by REML and logistic ones by the Laplace approximation."""

import math
import warnings
from dataclasses import dataclass, replace

import glmm
import pandas as pd

from gazeserver.analysis.findings import Findings, Progress, no_progress
from gazeserver.analysis.stats import two_sided_p
from gazeserver.analysis.study import CONDITIONS, CannotRunError, Study

FEWEST_PARTICIPANTS = 3
LOGISTIC_OUTCOMES = ("change", "correct1")


@dataclass(frozen=True)
class Recipe:
    formula: str  # The fixed part. An interaction is written `a:b`.
    conditions: tuple[str, ...] | None = ("free",)  # None for all that there are.
    rivals: str = ""  # Models that share this name are compared by BIC.
    on_looked_time: bool = False

    @property
    def outcome(self) -> str:
        return self.formula.split(" ~ ")[0]

    @property
    def terms(self) -> list[str]:
        return self.formula.split(" ~ ")[1].split(" + ")

    @property
    def logistic(self) -> bool:
        return self.outcome in LOGISTIC_OUTCOMES


@dataclass(frozen=True)
class Term:
    estimate: float
    se: float
    statistic: float  # t in a linear model, z in a logistic one.
    p: float


@dataclass(frozen=True)
class MixedModel:
    recipe: Recipe
    trials: int
    df: int | None  # Participants - 1 for t; None for z.
    converged: bool
    singular: bool
    bic: float
    terms: dict[str, Term]
    by_participant: pd.DataFrame  # Fixed plus random effect, a column for each term.
    lowest_bic: bool = False


def _interacting(first: str, second: str) -> str:
    return f"{first} + {second} + {first}:{second}"


def recipes(study: Study) -> dict[str, Recipe]:
    """`sampling` and `change_of_mind` are the paper's main models, and stand among their rivals."""
    confident_choice = _interacting("left1", "z_confidence1")
    sampling = {
        "sampling_1": "left1",
        "sampling_2": "dot_difference",
        "sampling_3": "left1 + dot_difference",
        "sampling_4": confident_choice,
        "sampling": f"{confident_choice} + dot_difference",
        "sampling_6": f"{confident_choice} + dot_difference + z_rt1_ms + left1:z_rt1_ms",
    }
    third = "root_dot_gap + z_bias + z_confidence1"
    change = {
        "change_1": "root_dot_gap",
        "change_2": "root_dot_gap + z_bias",
        "change_of_mind" if study.experiment == 1 else "change_3": third,
        "change_4": f"{third} + z_rt1_ms",
    }
    found = {
        name: Recipe(f"z_left_bias ~ {terms}", rivals="sampling")
        for name, terms in sampling.items()
    } | {name: Recipe(f"change ~ {terms}", None, "change") for name, terms in change.items()}
    if study.experiment == 2:
        formula = f"change ~ {third} + fixed + z_bias:fixed"
        found["change_of_mind"] = Recipe(formula, CONDITIONS, "change")
    found["confidence2"] = Recipe(f"z_confidence2 ~ z_dot_gap + {_interacting('z_bias', 'change')}")
    if study.trials["looked_left_ms"].notna().any():
        for name in ("sampling", "change_of_mind"):
            found[f"{name}_looked"] = replace(found[name], rivals="", on_looked_time=True)
    return found | _controls(study.experiment, third)


def _controls(experiment: int, change_terms: str) -> dict[str, Recipe]:
    sampling = "z_left_bias ~ dot_difference + "
    formulas = {
        "total_time": "z_total_exposure ~ z_confidence1 + z_dot_gap",
        "dot_total_sampling": sampling + _interacting("left1", "z_dot_total"),
        "dots_chosen_sampling": sampling + _interacting("left1", "z_dots_chosen"),
        "dot_total_accuracy": "correct1 ~ z_dot_gap + z_dot_total",
        "dot_total_confidence1": "z_confidence1 ~ z_dot_gap + z_dot_total",
        "dot_total_confidence_change": "z_confidence_change ~ z_dot_gap + z_dot_total",
        "dot_total_change": f"change ~ {change_terms} + z_dot_total",
    }
    controls = {f"control_{name}": Recipe(formula) for name, formula in formulas.items()}
    for condition in CONDITIONS if experiment == 2 else ():
        controls[f"control_order_{condition}"] = Recipe(sampling + "left_first", (condition,))
    return controls


def design(study: Study, recipe: Recipe) -> pd.DataFrame:
    """Columns `participant`, `y`, and `x0`, `x1`… for the terms in order."""
    factors = [term.split(":") for term in recipe.terms]
    rows = (study.on_looked_time() if recipe.on_looked_time else study).select(
        recipe.outcome,
        *(name for names in factors for name in names),
        conditions=recipe.conditions,
        participants=FEWEST_PARTICIPANTS,
    )
    for name in rows.columns[2:][rows.iloc[:, 2:].nunique() < 2]:
        raise CannotRunError(f"{name} is the same on every trial.")
    products = {f"x{i}": rows[names].prod(axis="columns") for i, names in enumerate(factors)}
    return rows[["participant"]].assign(y=rows[recipe.outcome], **products)


def fit_model(study: Study, recipe: Recipe) -> MixedModel:
    rows = design(study, recipe)
    people, size = rows["participant"].nunique(), len(recipe.terms) + 1
    if len(rows) <= people * size:
        raise CannotRunError(
            f"Too few trials: {len(rows)} cannot support {size} effects for each of {people} "
            "participants."
        )
    slopes = " + ".join(rows.columns[2:])
    with warnings.catch_warnings(action="ignore"):  # They repeat what the fit's flags say.
        fit = glmm.fit(
            {name: rows[name].to_numpy() for name in rows.columns},
            f"y ~ {slopes} + (1 + {slopes} | participant)",
            "binomial" if recipe.logistic else "gaussian",
            # "rx" gives the published standard errors: lme4's `vcov(fit, use.hessian = FALSE)`.
            **({"wald_se": "rx"} if recipe.logistic else {"satterthwaite": False}),
        )
    names = ["intercept", *recipe.terms]
    df = None if recipe.logistic else people - 1
    terms, by_participant = {}, pd.DataFrame()
    if fit.converged:  # The numbers of a failed fit would be quoted all the same, so none are kept.
        for name, estimate, se in zip(names, fit.beta.tolist(), fit.se.tolist(), strict=True):
            statistic = estimate / se if se > 0 else math.nan
            terms[name] = Term(estimate, se, statistic, two_sided_p(statistic, df or math.inf))
        block = fit.ranef_blocks[0]
        by_participant = pd.DataFrame(block["values"] + fit.beta, block["levels"], names)
    bic = float(fit.bic) if fit.converged else math.nan
    return MixedModel(
        recipe, len(rows), df, bool(fit.converged), bool(fit.singular), bic, terms, by_participant
    )


def analyse_regressions(findings: Findings, progress: Progress = no_progress) -> None:
    wanted, models = recipes(findings.study), findings.models
    for done, (name, recipe) in enumerate(wanted.items(), 1):
        with findings.attempt(name):
            models[name] = fit_model(findings.study, recipe)
        progress("Regressions", done, len(wanted))
    for rivals in ("sampling", "change"):
        fits = {name: m for name, m in models.items() if m.recipe.rivals == rivals and m.converged}
        # BIC compares only fits to the same trials.
        if len(fits) > 1 and len({model.trials for model in fits.values()}) == 1:
            best = min(fits, key=lambda name: fits[name].bic)
            models[best] = replace(models[best], lowest_bic=True)
        elif len(fits) > 1:
            findings.skipped[f"best_{rivals}_model"] = (
                "Empty cells leave the models with different trials, so BIC cannot rank them."
            )
