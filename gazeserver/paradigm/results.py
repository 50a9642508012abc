"""What a phase hands back to the paradigm."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

from gazeserver.paradigm.stimuli import Stimulus
from gazeserver.paradigm.triggers import Trigger
from protocol.clock import MS
from protocol.display import Key
from protocol.records import Dwell, Exposure, Fired, PhaseEnded, Saccade, StepTiming, Visit

_T = TypeVar("_T")


class Ledger:
    """`ledger[stimulus]` or `ledger["name"]` is that AOI's looked, shown and seen time."""

    def __init__(
        self, record: PhaseEnded, rows: dict[Stimulus, int], key: Key | None, by_key: bool
    ) -> None:
        """`by_key`: keys chose what was shown, so where gaze went makes no switch."""
        self.start_ns = record.start_ns
        self.duration_ms = (record.end_ns - record.start_ns) / MS
        self.no_gaze_ms = record.no_gaze_ms
        self.dwell = record.dwell
        self.visits: tuple[Visit, ...] = record.visits
        self.saccades: tuple[Saccade, ...] = record.saccades
        self.exposures: tuple[Exposure, ...] = record.exposures
        self.steps: tuple[StepTiming, ...] = record.steps
        self.key = key.name if key else None  # The key that ended the phase, and when.
        self.key_ms = (key.time_ns - record.start_ns) / MS if key else None
        stays = self.exposures if by_key or self.no_gaze_ms is None else self.visits
        self.switches = sum(a != b for a, b in pairwise(each.name for each in stays))
        self._fired = {each.name: each for each in record.fired}
        self._rows: dict[Stimulus | str, Dwell] = {row.name: row for row in record.dwell}
        self._rows.update({watched: record.dwell[row] for watched, row in rows.items()})

    def __getitem__(self, watched: Stimulus | str) -> Dwell:
        if isinstance(watched, str) and f"{watched}#2" in self._rows:
            raise LookupError(f"Several AOIs are named {watched!r}. Give each its own name.")
        if watched not in self._rows:
            names = ", ".join(row.name for row in self.dwell) or "nothing"
            raise LookupError(f"That is no AOI of this phase, whose ledger holds: {names}.")
        return self._rows[watched]

    def fired(self, trigger: Trigger) -> Fired | None:
        """When and how a trigger fired; None if it did not."""
        return self._fired.get(trigger.label)

    def visits_to(self, watched: Stimulus | str) -> list[Visit]:
        name = self[watched].name
        return [visit for visit in self.visits if visit.name == name]

    def onset_ms(self, watched: Stimulus | str) -> float | None:
        """The flip that first showed an AOI's stimulus; None if none did."""
        name = self[watched].name
        return next((each.start_ms for each in self.exposures if each.name == name), None)


@dataclass(frozen=True, slots=True)
class Response(Generic[_T]):
    """The option chosen, the rating given or the key pressed."""

    value: _T
    rt_ms: float  # From the first flip or, after a lock-out, from its end.
    ledger: Ledger
