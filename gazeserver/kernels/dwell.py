"""The ledger's kernel: looked and seen time, visits and saccades, by sample time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gazeserver.kernels.compiling import entry_point, kernel
from gazeserver.kernels.regions import Regions, contains, nearby, pack_regions
from gazeserver.kernels.saccades import ENDED, new_detector, track_saccade
from protocol.clock import NEVER_NS
from protocol.geometry import Aoi, Screen
from protocol.samples import NO_SAMPLES, Samples

_TALLY = np.dtype(
    [(name, "f8") for name in ("looked_ns", "seen_ns", "gaze_then_ns")]
    + [(name, "i8") for name in ("shown", "saccades", "entered", "first_entry_ns")]
    + [(name, "i8") for name in ("stay_start_ns", "stay_end_ns", "losses_then")]
)
_TOTALS = np.dtype(
    [(name, "i8") for name in ("start_ns", "grace_ns", "visit_ns", "samples", "missing")]
    + [(name, "i8") for name in ("covered_to_ns", "gaze_to_ns", "losses", "visits", "saccades")]
    + [(name, "f8") for name in ("gaze_ns", "no_gaze_ns", "least_gap_periods")]
)
_FOUND_AT_ONCE = 256


@kernel
def _look(tally: Any, index: int, totals: Any, visits: Any, sample: Any) -> None:
    # Whether the last stay ended is decided on gaze's return, so other AOIs cost nothing.
    away = totals.gaze_ns - tally.gaze_then_ns >= max(totals.visit_ns, 1)
    if not tally.entered:
        tally.entered = True
        tally.first_entry_ns = tally.stay_start_ns = sample.time_ns
    elif away or totals.losses != tally.losses_then:
        if tally.stay_end_ns - tally.stay_start_ns >= totals.visit_ns:
            visit = visits[totals.visits]
            visit[0], visit[1], visit[2] = tally.stay_start_ns, tally.stay_end_ns, index
            totals.visits += 1
        tally.stay_start_ns = sample.time_ns
    tally.stay_end_ns = sample.time_ns + round(sample.period_ns)
    tally.gaze_then_ns, tally.losses_then = totals.gaze_ns + sample.period_ns, totals.losses
    tally.looked_ns += sample.period_ns
    if tally.shown:
        tally.seen_ns += sample.period_ns


@kernel
def _land(
    regions: Regions, tallies: Any, totals: Any, detector: Any, saccades: Any, sample: Any
) -> None:
    from_x, from_y, x, y = detector.start_x_px, detector.start_y_px, sample.x_px, sample.y_px
    left_ns, landed_ns = detector.start_ns - totals.start_ns, detector.end_ns - totals.start_ns
    found = saccades[totals.saccades]
    found[0], found[1], found[2], found[3] = left_ns, landed_ns, from_x, from_y
    found[4], found[5] = x, y
    totals.saccades += 1
    first, end = nearby(regions, x, y)
    for index in regions.members[first:end]:
        if contains(regions, index, x, y, landed_ns, 0.0):
            tallies[index].saccades += contains(regions, index, from_x, from_y, left_ns, 0.0)


@kernel
def _count(
    regions: Regions,
    tallies: Any,
    all_totals: Any,
    detectors: Any,
    visits: Any,
    saccades: Any,
    samples: Any,
    toggles: Any,
    until_ns: int,
) -> tuple[int, int]:
    totals, toggled = all_totals[0], 0
    totals.visits = totals.saccades = 0
    for used in range(len(samples)):
        sample = samples[used]
        if sample.time_ns >= until_ns or max(totals.visits, totals.saccades) >= _FOUND_AT_ONCE:
            return used, toggled
        movement = track_saccade(detectors[0], sample)
        if sample.time_ns < totals.start_ns:
            continue
        while toggled < len(toggles) and toggles[toggled, 0] <= sample.time_ns:
            tallies[toggles[toggled, 1]].shown = toggles[toggled, 2]
            toggled += 1
        totals.samples += 1
        gap_ns = sample.time_ns - totals.covered_to_ns
        # Up to a period at the start belongs to the sample before the phase.
        if gap_ns >= sample.period_ns * (totals.least_gap_periods if totals.samples > 1 else 1.0):
            totals.no_gaze_ns += gap_ns
        totals.covered_to_ns = sample.time_ns + round(sample.period_ns)
        x, y = sample.x_px, sample.y_px
        if math.isnan(x):
            totals.missing += 1
            totals.no_gaze_ns += sample.period_ns
            continue
        if sample.time_ns - totals.gaze_to_ns > max(totals.grace_ns, sample.period_ns / 2):
            totals.losses += 1
        totals.gaze_to_ns = totals.covered_to_ns
        first, end = nearby(regions, x, y)
        for index in regions.members[first:end]:
            if contains(regions, index, x, y, sample.time_ns - totals.start_ns, 0.0):
                _look(tallies[index], index, totals, visits, sample)
        totals.gaze_ns += sample.period_ns
        if movement == ENDED:
            _land(regions, tallies, totals, detectors[0], saccades, sample)
    return len(samples), toggled


class DwellCounter:
    """Counts a phase's samples, in order, against what was on screen at the time of each."""

    def __init__(
        self,
        aois: tuple[Aoi, ...],
        screen: Screen,
        start_ns: int,
        grace_ns: int,
        visit_ns: int,
        least_gap_periods: float = 1.0,
    ) -> None:
        self.tallies = np.zeros(len(aois), _TALLY)
        totals = start_ns, grace_ns, visit_ns, 0, 0, start_ns, start_ns, 0, 0, 0, 0, 0
        self._totals = np.array([(*totals, least_gap_periods)], _TOTALS)
        self._visits = np.empty((_FOUND_AT_ONCE + len(aois), 3), np.int64)
        self._saccades = np.empty((_FOUND_AT_ONCE, 6))
        self._workspace = (
            pack_regions(aois),
            self.tallies,
            self._totals,
            new_detector(screen),
            self._visits,
            self._saccades,
        )
        self._ended_visits: list[Sequence[int]] = []
        # Start and end in ns from the first flip, then x and y of the start and of the end.
        self.saccades: list[Sequence[float]] = []

    @property
    def totals(self) -> np.void:
        totals: np.void = self._totals[0]
        return totals

    def count(self, samples: Samples, toggles: list[tuple[int, int, bool]], until_ns: int) -> int:
        """Count the samples before `until_ns` and say how many those were.

        Each toggle is a time, an AOI and whether it is shown from then. Those used are removed.
        """
        counted, table, totals = 0, _toggle_table(toggles), self.totals
        while True:
            used, toggled = _count_now(*self._workspace, samples[counted:], table, until_ns)
            counted, table = counted + used, table[toggled:]
            del toggles[:toggled]
            self._ended_visits += self._visits[: totals["visits"]].tolist()
            self.saccades += self._saccades[: totals["saccades"]].tolist()
            if max(totals["visits"], totals["saccades"]) < _FOUND_AT_ONCE:
                return counted

    def visits(self) -> list[tuple[int, ...]]:
        """The start, end and AOI of each visit so far, in order."""
        visit_ns = self.totals["visit_ns"]
        stays = self.tallies[["entered", "stay_start_ns", "stay_end_ns"]].tolist()
        last = [
            (start_ns, end_ns, index)
            for index, (entered, start_ns, end_ns) in enumerate(stays)
            if entered and end_ns - start_ns >= visit_ns
        ]
        return sorted([*map(tuple, self._ended_visits), *last])


def _toggle_table(toggles: list[tuple[int, int, bool]]) -> Any:
    return np.array(toggles, np.int64).reshape(-1, 3)


_EXAMPLE = DwellCounter((), Screen.nominal(1, 1), 0, 0, 0)._workspace
_count_now = entry_point(_count, *_EXAMPLE, NO_SAMPLES, _toggle_table([]), NEVER_NS)
