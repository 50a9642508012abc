"""Runs the analyses in turn and gathers their results."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from gazeserver.analysis.behaviour import analyse_behaviour
from gazeserver.analysis.exclusions import Screening, screen
from gazeserver.analysis.findings import Findings, Progress, no_progress
from gazeserver.analysis.inputs import read_studies
from gazeserver.analysis.regressions import MixedModel, analyse_regressions
from gazeserver.analysis.study import KEYS, Study
from protocol.errors import InputError

SECTIONS = ("behaviour", "regressions", "glam")


@dataclass(frozen=True)
class Options:
    only: tuple[str, ...] = ()  # Empty for all the sections.
    screening: Screening = field(default_factory=Screening)
    glam_method: Literal["bayes", "ml"] = "bayes"
    seed: int = 0
    jobs: int = -1

    @property
    def sections(self) -> list[str]:
        return [name for name in SECTIONS if name in self.only or not self.only]


@dataclass(frozen=True)
class Analysis:
    options: Options
    experiments: list[Findings]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """All the numbers, for JSON. Beside Experiment 1, Experiment 2's names start `exp2_`."""
        found: dict[str, Any] = {"experiments": [], "tests": {}, "models": {}, "glam": None}
        skipped: dict[str, str] = {}
        for findings in self.experiments:
            study, prefix = findings.study, "" if findings is self.experiments[0] else "exp2_"
            found["experiments"].append(
                {
                    "experiment": study.experiment,
                    "source": study.source,
                    "participants": study.trials["participant"].nunique(),
                    "trials": len(study.trials),
                    "exclusions": [asdict(exclusion) for exclusion in findings.exclusions],
                    "psychometric_slopes": findings.psychometric_slopes,
                }
            )
            found["tests"] |= {prefix + name: asdict(t) for name, t in findings.tests.items()}
            found["models"] |= {prefix + name: _model(m) for name, m in findings.models.items()}
            skipped |= {prefix + name: reason for name, reason in findings.skipped.items()}
            if findings.glam:
                found["glam"] = {"method": findings.glam.method, **findings.glam.summary()}
        return dict(_without_nan(found | {"skipped": skipped, "notes": self.notes}))


def analyse(paths: Sequence[Path], options: Options, progress: Progress = no_progress) -> Analysis:
    studies, notes = read_studies(paths)
    people = {name for study in studies for name in study.trials["participant"].unique()}
    for name in options.screening.exclude:
        if name not in people:
            raise InputError(
                f"--exclude names {name!r}, but there is no such participant. "
                f"There are: {', '.join(sorted(people))}."
            )
    if options.screening.exclude and len(studies) > 1:
        raise InputError("--exclude could mean either experiment. Analyse one at a time.")
    experiments = [analyse_study(study, options, progress) for study in studies]
    for findings in experiments:
        notes += _gaps(findings.study) + _unpaired(findings.study)
    return Analysis(options, experiments, notes)


def analyse_study(study: Study, options: Options, progress: Progress = no_progress) -> Findings:
    findings = Findings(*screen(study, options.screening))
    if findings.study.trials.empty:
        rules = "; ".join(rule.rule for rule in findings.exclusions if rule.trials)
        findings.skipped["everything"] = (
            f"No trials are left after these exclusions: {rules}. --keep-all turns the rules off."
        )
        return findings
    findings.tables["trials"] = findings.study.tidy()
    if "behaviour" in options.sections:
        analyse_behaviour(findings)
    if "regressions" in options.sections:
        analyse_regressions(findings, progress)
    if "glam" in options.sections and study.experiment == 2:
        from gazeserver.analysis.glam.compare import analyse_glam  # Slow to import.

        analyse_glam(findings, options.glam_method, options.seed, options.jobs, progress)
    elif "glam" in options.only:
        findings.skipped["glam"] = "GLAM is fitted to Experiment 2 only."
    return findings


def _gaps(study: Study) -> list[str]:
    notes = []
    for condition, rows in study.trials.groupby("condition", sort=False):
        counts = rows.isna().sum()
        counts = counts[(counts > 0) & (counts < len(rows))]
        if gaps := ", ".join(f"{name} ({count})" for name, count in counts.items()):
            notes.append(
                f"Experiment {study.experiment}, {condition}: trials are left out of the analyses "
                f"that need a value they lack: {gaps}."
            )
            causes = (study.lacking.get((str(condition), name)) for name in counts.index)
            notes += dict.fromkeys(filter(None, causes))
    return notes


def _unpaired(study: Study) -> list[str]:
    """An ID typed another way on the second day would pass for two people."""
    alone = study.trials[KEYS].drop_duplicates().drop_duplicates("participant", keep=False)
    if len(study.conditions) < 2 or alone.empty:
        return []
    names = ", ".join(f"{name} ({condition})" for name, condition in alone.to_numpy())
    return [f"These have one condition only, and no part in the paired tests of both: {names}."]


def _model(model: MixedModel) -> dict[str, object]:
    statistic = "z" if model.recipe.logistic else "t"
    return {
        "formula": model.recipe.formula,
        "family": "logistic" if model.recipe.logistic else "linear",
        "trials": model.trials,
        "df": model.df,
        "converged": model.converged,
        "singular": model.singular,
        "bic": model.bic,
        "lowest_bic": model.lowest_bic,
        "terms": {
            name: {"estimate": term.estimate, "se": term.se, statistic: term.statistic, "p": term.p}
            for name, term in model.terms.items()
        },
    }


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
