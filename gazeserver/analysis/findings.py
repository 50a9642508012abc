"""What the analyses of one experiment found, and what they could not do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from gazeserver.analysis.exclusions import Exclusion
from gazeserver.analysis.stats import TTest
from gazeserver.analysis.study import CannotRunError, Study

if TYPE_CHECKING:
    from gazeserver.analysis.glam.compare import Comparison
    from gazeserver.analysis.regressions import MixedModel

# Told the stage, how many of its steps are done, and how many it has.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Picture:
    section: str
    caption: str
    svg: str


@dataclass
class Findings:
    study: Study
    with_short_trials: Study
    exclusions: list[Exclusion]
    tests: dict[str, TTest] = field(default_factory=dict)
    psychometric_slopes: dict[str, float] = field(default_factory=dict)
    models: "dict[str, MixedModel]" = field(default_factory=dict)
    glam: "Comparison | None" = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Picture] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def has_results(self) -> bool:
        return bool(self.tests or self.models or self.glam or "participants" in self.tables)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except CannotRunError as reason:
            self.skipped[name] = str(reason)
