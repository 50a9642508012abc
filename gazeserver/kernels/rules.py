"""The live kernel: tests each sample against the rules of a phase, and accumulates their dwell."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeserver.kernels.compiling import entry_point, kernel
from gazeserver.kernels.regions import Regions, contains, nearby, pack_regions
from gazeserver.kernels.rule import Rule, Trigger
from gazeserver.kernels.saccades import DETECTOR, new_detector
from gazeserver.kernels.triggers import apply_triggers, pack_triggers
from protocol.clock import MS, NEVER_NS
from protocol.geometry import Point, Screen
from protocol.samples import NO_SAMPLES

# Why a scan stopped. LOST and TIME_UP come before the first sample, which is still to be scanned.
NO_EVENT, SWITCHED, LOST, TIME_UP = range(4)

# Samples this late are a bursty link, not lost gaze, however short the blink grace.
_LINK_JITTER_NS = 20 * MS

_RULE = np.dtype(
    [(name, "f8") for name in ("dwell_ns", "away_ns", "away_px", "hysteresis_px", "steady_px")]
    + [(name, "?") for name in ("summed", "sticky", "from_first_flip")]
    # The state:
    + [(name, "f8") for name in ("dwelt_ns", "been_away_ns", "rest_x_px", "rest_y_px")]
    + [(name, "?") for name in ("on", "inside", "armed", "tainted", "listed")],
    align=True,
)
_STATE = np.dtype(
    [(name, "i8") for name in ("grace_ns", "start_ns", "lost_from_ns", "give_up_ns")]
    + [(name, "i8") for name in ("listed", "switched", "has_hysteresis", "opened_ns")]
    + [("detector", DETECTOR)]
)


@kernel
def _switch(rules: Any, index: int, on: bool, state: Any, switched: Any) -> None:
    rule = rules[index]
    if on != rule.on and (on or not rule.sticky):
        rule.on = on
        switched[state.switched] = index if on else ~index
        state.switched += 1


@kernel
def _leave(rule: Any) -> None:
    rule.inside = False
    if not rule.summed:
        rule.dwelt_ns = 0.0


@kernel
def _arm(rule: Any, inside: bool, clear_of_it: bool, period_ns: float) -> None:
    """Gaze has to come from outside. Edge noise and a lid's sweep are too brief to count."""
    if clear_of_it:
        rule.been_away_ns += period_ns
        rule.armed = rule.been_away_ns >= rule.away_ns
    elif inside:
        rule.armed = rule.been_away_ns > 0 and not rule.tainted
        rule.been_away_ns, rule.tainted = 0.0, True


@kernel
def _dwell(rule: Any, sample: Any) -> None:
    rule.inside = True
    off_x, off_y = sample.x_px - rule.rest_x_px, sample.y_px - rule.rest_y_px
    if rule.steady_px > 0 and math.hypot(off_x, off_y) > rule.steady_px:
        rule.dwelt_ns = 0.0
    rule.dwelt_ns += sample.period_ns
    weight = sample.period_ns / rule.dwelt_ns  # A running mean of where gaze rests.
    rule.rest_x_px += off_x * weight
    rule.rest_y_px += off_y * weight


@kernel
def _is_held_elsewhere(
    regions: Regions, rules: Any, listed: Any, x_px: float, y_px: float, elapsed_ns: int
) -> bool:
    """Whether hysteresis alone keeps some rule on. If another came on now, both would show."""
    for index in listed:
        rule = rules[index]
        if (
            rule.on
            and rule.hysteresis_px > 0
            and contains(regions, index, x_px, y_px, elapsed_ns, rule.hysteresis_px)
            and not contains(regions, index, x_px, y_px, elapsed_ns, 0.0)
            and not rule.sticky
        ):
            return True
    return False


@kernel
def _apply(
    regions: Regions, rules: Any, state: Any, listed: Any, switched: Any, sample: Any
) -> None:
    """One valid sample. Only listed rules cost time: those that gaze is in, or not yet armed."""
    x, y = sample.x_px, sample.y_px
    elapsed_ns = max(0, sample.time_ns - state.start_ns)
    first, end = nearby(regions, x, y)
    for index in regions.members[first:end]:
        if not rules[index].listed and contains(regions, index, x, y, elapsed_ns, 0.0):
            rules[index].listed = True
            listed[state.listed] = index
            state.listed += 1
    kept = 0
    for index in listed[: state.listed]:
        rule = rules[index]
        if not rule.from_first_flip or sample.time_ns >= state.start_ns:
            grow_px = rule.hysteresis_px if rule.inside else 0.0
            inside = contains(regions, index, x, y, elapsed_ns, grow_px)
            if not rule.armed:
                near = contains(regions, index, x, y, elapsed_ns, rule.away_px)
                _arm(rule, inside, not near, sample.period_ns)
            if inside and rule.armed:
                _dwell(rule, sample)
            else:
                _leave(rule)
            on = rule.inside and rule.dwelt_ns >= rule.dwell_ns
            if on and not rule.on and state.has_hysteresis:
                on = contains(regions, index, x, y, elapsed_ns, 0.0) and not _is_held_elsewhere(
                    regions, rules, listed[: state.listed], x, y, elapsed_ns
                )
            _switch(rules, index, on, state, switched)
        rule.listed = rule.inside or not rule.armed
        if rule.listed:
            listed[kept] = index
            kept += 1
    state.listed = kept


@kernel
def _give_up(rules: Any, states: Any, listed: Any, switched: Any) -> int:
    state = states[0]
    state.switched = 0
    state.lost_from_ns = state.give_up_ns = NEVER_NS
    for index in listed[: state.listed]:
        _leave(rules[index])
        _switch(rules, index, False, state, switched)
    return int(state.switched)


@kernel
def _scan(
    regions: Regions,
    rules: Any,
    states: Any,
    listed: Any,
    switched: Any,
    triggers: Any,
    samples: Any,
    until_ns: int,
) -> tuple[int, int, int, int, int]:
    state, time_ns = states[0], 0
    state.switched = 0
    for used in range(len(samples)):
        sample = samples[used]
        missing = math.isnan(sample.x_px)
        past_grace = missing and sample.time_ns - state.grace_ns >= state.lost_from_ns
        lost = past_grace or sample.time_ns > state.give_up_ns
        if lost or sample.time_ns >= until_ns:
            lost_ns = min(sample.time_ns, state.give_up_ns)
            if used:
                return NO_EVENT, used, 0, time_ns, state.give_up_ns
            if lost and lost_ns <= until_ns:
                return LOST, 0, 0, lost_ns, state.give_up_ns
            return TIME_UP, 0, 0, until_ns, state.give_up_ns
        time_ns = sample.time_ns
        if len(triggers):
            apply_triggers(regions, triggers, state, switched, sample)
        if missing:
            for index in listed[: state.listed]:
                rules[index].been_away_ns, rules[index].tainted = 0.0, True
            continue
        state.lost_from_ns = time_ns + round(sample.period_ns)
        state.give_up_ns = state.lost_from_ns + max(state.grace_ns, _LINK_JITTER_NS)
        _apply(regions, rules, state, listed, switched, sample)
        if state.switched:
            return SWITCHED, used + 1, state.switched, time_ns, state.give_up_ns
    return NO_EVENT, len(samples), 0, time_ns, state.give_up_ns


def _workspace(
    rules: Sequence[Rule], grace_ns: int, screen: Screen
) -> tuple[Regions, NDArray[Any], NDArray[Any], NDArray[np.int64], NDArray[np.int64], NDArray[Any]]:
    rows, unarmed = [], []
    for index, rule in enumerate(rules):
        armed = rule.away_ms is None
        if not armed:
            unarmed.append(index)
        times = rule.dwell_ms * MS, (rule.away_ms or 0) * MS
        sizes = rule.away_px, rule.hysteresis_px, rule.steady_px
        flags = rule.summed, rule.sticky, rule.from_first_flip
        # A trigger passes for listed though it is not on the list, so `_apply` never takes it up.
        listed = not armed or isinstance(rule, Trigger)
        rows.append((*times, *sizes, *flags, 0, 0, 0, 0, False, False, armed, False, listed))
    has_hysteresis = any(rule.hysteresis_px for rule in rules)
    state = grace_ns, NEVER_NS, NEVER_NS, NEVER_NS, len(unarmed), 0, has_hysteresis, 0
    return (
        pack_regions(tuple(rule.aoi for rule in rules)),
        np.array(rows, _RULE),
        np.array([(*state, new_detector(screen)[0])], _STATE),
        np.array(unarmed + [0] * (len(rules) - len(unarmed)), np.int64),
        np.zeros(len(rules), np.int64),
        pack_triggers(rules),
    )


# Compiled on import, so before the first sample.
_EXAMPLE = _workspace((), 0, Screen.nominal(1, 1))
_scan_now = entry_point(_scan, *_EXAMPLE, NO_SAMPLES, 0)
_give_up_now = entry_point(_give_up, *_EXAMPLE[1:5])


class Watch:
    """The rules of one phase.

    `scan(samples, until_ns)` stops at the first thing that happens. It returns why, the samples
    used, how many rules switched, when, and the time at which to `give_up` if no gaze follows.
    `switched` then starts with those rules: the index of one now on, ~index of one now off.
    """

    def __init__(self, rules: Sequence[Rule], grace_ns: int, screen: Screen) -> None:
        workspace = _workspace(rules, grace_ns, screen)
        _, self._rules, self._states, _, switched, self.triggers = workspace
        self.switched = switched.data
        self.scan = partial(_scan_now, *workspace)
        self.give_up = partial(_give_up_now, *workspace[1:5])

    def start(self, first_flip_ns: int) -> None:
        self._states["start_ns"] = first_flip_ns

    def resting_px(self, index: int) -> Point:
        """The mean position of gaze during the rule's present dwell."""
        return float(self._rules["rest_x_px"][index]), float(self._rules["rest_y_px"][index])
