"""The study's exclusion rules, each reported with what it removed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from gazeserver.analysis.stats import logistic_slopes
from gazeserver.analysis.study import KEYS, SHORT_SAMPLING_MS, CannotRunError, Study

# A key held down reaches the end of the scale. Gaze never quite does.
TOP_RATING = {1: 100.0, 2: 95.0}
MOST_TOP_RATINGS = 0.75
SLOPE_LIMIT_SD = 2


@dataclass(frozen=True)
class Screening:
    rules: bool = True
    top_rating: float | None = None
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exclusion:
    rule: str
    participants: list[str]
    trials: int
    note: str = ""


def screen(study: Study, screening: Screening) -> tuple[Study, Study, list[Exclusion]]:
    """The study to analyse, the same with its short trials still in, and what each rule did."""
    done = []

    def remove(rule: str, names: Collection[str], note: str = "") -> None:
        nonlocal study
        hit = study.trials["participant"].isin(names)
        people = list(study.trials.loc[hit, "participant"].unique())
        done.append(Exclusion(rule, people, int(hit.sum()), note))
        study = study.keeping(~hit)

    top = screening.top_rating or TOP_RATING[study.experiment]
    ceiling = f"First confidence of {top:g} or more on over {MOST_TOP_RATINGS:.0%} of a session"
    slope = f"Slope of accuracy on confidence over {SLOPE_LIMIT_SD} SD below the group's mean"
    rules: dict[str, Callable[[Study], list[str]]] = {ceiling: partial(_at_ceiling, rating=top)}
    if study.experiment == 2:
        rules[slope] = _without_insight
    # A second pass would measure people against a group already trimmed.
    already_screened = study.screened == _people(study)
    for rule, find in rules.items() if screening.rules else ():
        try:
            if already_screened:
                raise CannotRunError("The authors had already screened these tables.")
            remove(rule, find(study))
        except CannotRunError as reason:
            remove(rule, [], f"Not applied. {reason}")
    if screening.rules and study.screened and (others := _people(study) - study.screened):
        remove("Absent from the authors' screened tables", others)
    if screening.exclude:
        remove("Named with --exclude", screening.exclude)

    if study.experiment == 1 or not screening.rules:
        return study, study, done
    short = study.trials["sampling_ms"] == SHORT_SAMPLING_MS
    note = ""
    try:
        study.select("sampling_ms", participants=0)
    except CannotRunError as reason:
        note = f"Not applied. {reason}"
    done.append(Exclusion(f"Sampling phase of {SHORT_SAMPLING_MS} ms", [], int(short.sum()), note))
    return study.keeping(~short), study, done


def _people(study: Study) -> frozenset[str]:
    return frozenset(study.trials["participant"].unique())


def _at_ceiling(study: Study, rating: float) -> list[str]:
    rows = study.select("confidence1")
    share = (rows["confidence1"] >= rating).groupby([rows[key] for key in KEYS]).mean()
    return list(share[share > MOST_TOP_RATINGS].index.get_level_values("participant"))


def _without_insight(study: Study) -> list[str]:
    rows = study.select("z_confidence1", "correct1")
    slopes = logistic_slopes(rows, "z_confidence1", "correct1")
    return list(slopes.index[slopes < slopes.mean() - SLOPE_LIMIT_SD * slopes.std()])
