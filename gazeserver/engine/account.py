"""The ledger of one phase, from its samples and its flips."""

from collections import Counter
from dataclasses import replace

from gazeserver.engine.firings import Firings
from gazeserver.engine.plan import PhasePlan
from gazeserver.kernels.dwell import DwellCounter
from protocol.clock import MS, ns_from_ms
from protocol.display import Flip
from protocol.records import Dwell, Exposure, PhaseEnded, Saccade, Started, StepTiming, Visit
from protocol.samples import SAMPLE, samples_from_bytes

_COUNT_AT_BYTES = 256 * SAMPLE.itemsize


class Account:
    """Samples wait here until a later flip has told what was on screen at their time."""

    def __init__(
        self,
        plan: PhasePlan,
        rig: Started,
        first: Flip,
        waiting: bytearray,
        firings: Firings | None,
    ) -> None:
        self._firings = firings
        self._plan, self._rig, self._first, self._waiting = plan, rig, first, waiting
        grace_ns, visit_ns = ns_from_ms(plan.blink_grace_ms), ns_from_ms(plan.visit_ms)
        self._counter = DwellCounter(
            plan.aois, rig.screen, first.flip_ns, grace_ns, visit_ns, rig.least_gap_periods
        )
        self._aois_of_layer: dict[int, list[int]] = {}  # A text has one for each word.
        for aoi, layer in *enumerate(plan.aoi_layers), *plan.more_aoi_layers:
            self._aois_of_layer.setdefault(layer, []).append(aoi)
        self._toggles: list[tuple[int, int, bool]] = []
        self._shown_since_ns: dict[int, int] = {}
        self._shown_ns = [0] * len(plan.aois)
        self._exposures: list[tuple[int, int, int]] = []
        self._step_starts: list[Flip] = []
        self._missed = -first.missed  # Those came before the phase.

    def on_flip(self, flip: Flip) -> None:
        self._missed += flip.missed
        is_covered = any(layer in flip.visible for layer in self._plan.cover)
        drawn = () if flip.closed or is_covered else flip.visible
        shown = {aoi for layer in drawn for aoi in self._aois_of_layer.get(layer, ())}
        for aoi in sorted(shown.symmetric_difference(self._shown_since_ns)):
            self._toggles.append((flip.flip_ns, aoi, aoi in shown))
            if aoi in shown:
                self._shown_since_ns[aoi] = flip.flip_ns
                continue
            since_ns = self._shown_since_ns.pop(aoi)
            self._shown_ns[aoi] += flip.flip_ns - since_ns
            if self._plan.itemised:
                self._exposures.append((since_ns, flip.flip_ns, aoi))
        # A step that missed refreshes swallowed whole starts and ends on the same flip.
        reached = len(self._plan.steps) if flip.closed else flip.step
        self._step_starts += [flip] * (reached + 1 - len(self._step_starts))
        if len(self._waiting) >= _COUNT_AT_BYTES:
            self._count(flip.flip_ns)

    def _count(self, until_ns: int) -> None:
        counted = self._counter.count(samples_from_bytes(self._waiting), self._toggles, until_ns)
        del self._waiting[: counted * SAMPLE.itemsize]
        if not self._plan.itemised:
            self._counter.saccades.clear()

    def so_far(self, until_ns: int) -> tuple[Dwell, ...]:
        """Each AOI's dwell in mid-phase."""
        self._count(until_ns)
        dwell = list(self._dwell(Counter(aoi for _, _, aoi in self._counter.visits())))
        for aoi, since_ns in self._shown_since_ns.items():
            shown_ms = dwell[aoi].shown_ms + (until_ns - since_ns) / MS
            dwell[aoi] = replace(dwell[aoi], shown_ms=shown_ms)
        return tuple(dwell)

    def close(self, end_ns: int) -> PhaseEnded:
        self._count(end_ns)
        plan, totals, start_ns = self._plan, self._counter.totals, self._first.flip_ns
        names, visits = [aoi.name for aoi in plan.aois], self._counter.visits()
        no_gaze_ns = float(totals["no_gaze_ns"]) + max(0, end_ns - int(totals["covered_to_ns"]))

        def stretch(since_ns: int, until_ns: int, aoi: int) -> tuple[str, float, float]:
            return names[aoi], (since_ns - start_ns) / MS, (until_ns - start_ns) / MS

        return PhaseEnded(
            self._first.scene,
            plan.name,
            start_ns,
            end_ns,
            self._dwell(Counter(aoi for _, _, aoi in visits)),
            tuple(Visit(*stretch(*visit)) for visit in visits if plan.itemised),
            tuple(
                Saccade(left_ns / MS, landed_ns / MS, (from_x, from_y), (to_x, to_y))
                for left_ns, landed_ns, from_x, from_y, to_x, to_y in self._counter.saccades
            ),
            tuple(Exposure(*stretch(*exposure)) for exposure in sorted(self._exposures)),
            self._steps(),
            int(totals["samples"]),
            int(totals["missing"]),
            min(no_gaze_ns, end_ns - start_ns) / MS if self._rig.has_gaze else None,
            self._missed,
            self._firings.close(start_ns, end_ns, self._rig.screen) if self._firings else (),
        )

    def _dwell(self, visits: Counter[int]) -> tuple[Dwell, ...]:
        columns = ["looked_ns", "seen_ns", "entered", "first_entry_ns", "saccades"]
        dwell = []
        for aoi, tally in enumerate(self._counter.tallies[columns].tolist()):
            looked_ns, seen_ns, entered, first_entry_ns, saccades = tally
            name, shown_ms = self._plan.aois[aoi].name, self._shown_ns[aoi] / MS
            entry_ms = (first_entry_ns - self._first.flip_ns) / MS if entered else None
            dwell.append(
                Dwell(name, looked_ns / MS, shown_ms, seen_ns / MS, visits[aoi], entry_ms, saccades)
                if self._rig.has_gaze
                else Dwell(name, None, shown_ms, None, None, None, None)
            )
        return tuple(dwell)

    def _steps(self) -> tuple[StepTiming, ...]:
        starts, frame_hz = self._step_starts, self._rig.display.frame_hz
        return tuple(
            StepTiming(
                step.duration_ms,
                step.frames(frame_hz),
                (end.flip_ns - start.flip_ns) / MS,
                end.frame - start.frame,
            )
            for step, start, end in zip(self._plan.steps, starts, starts[1:], strict=False)
        )
