"""Triggers: each fires once, and then follows the saccade that fired it to its end."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeserver.kernels.compiling import kernel
from gazeserver.kernels.regions import Regions, contains
from gazeserver.kernels.rule import Rule, Trigger
from gazeserver.kernels.saccades import ENDED, SPOILT, WOBBLE_NS, track_saccade
from protocol.clock import MS, NEVER_NS

_EVENTS = "crossing", "saccade_start", "saccade_end", "entry", "exit"
_CROSSING, _START, _END, _ENTRY, _EXIT = range(5)
_LID_NS = 50 * MS  # Gaze lost this soon after a trigger was already being dragged by the lid.
_OPENED_NS = 150 * MS  # Gaze that has not come to rest after this long is noisy, not dragged.

_TRIGGER = np.dtype(
    [(name, "i8") for name in ("rule", "event", "armed_ns", "fired_ns", "start_ns", "end_ns")]
    + [(name, "f8") for name in ("heading_x", "heading_y", "line_px", "min_deg", "dwell_ns")]
    + [(name, "f8") for name in ("dwelt_ns", "from_x_px", "from_y_px", "to_x_px", "to_y_px")]
    + [(name, "?") for name in ("before_line", "flying", "moving", "landed", "blink")],
    align=True,
)
_NO_TRIGGERS = np.zeros(0, _TRIGGER)


def pack_triggers(rules: Sequence[Rule]) -> NDArray[Any]:
    triggers = [(index, rule) for index, rule in enumerate(rules) if isinstance(rule, Trigger)]
    if not triggers:
        return _NO_TRIGGERS
    table = np.zeros(len(triggers), _TRIGGER)
    table["armed_ns"] = table["fired_ns"] = table["start_ns"] = NEVER_NS
    for row, (index, rule) in zip(table, triggers, strict=True):
        row["rule"], row["event"] = index, _EVENTS.index(rule.event)
        row["heading_x"], row["heading_y"] = rule.heading
        row["line_px"], row["min_deg"] = rule.line_px, rule.min_deg
        row["dwell_ns"] = rule.dwell_ms * MS
    return table


@kernel
def _suits(trigger: Any, detector: Any, x_px: float, y_px: float) -> bool:
    """Whether the present saccade is one that the trigger waits for."""
    way_x, way_y = x_px - detector.start_x_px, y_px - detector.start_y_px
    along = way_x * trigger.heading_x + way_y * trigger.heading_y
    aside = way_x * trigger.heading_y - way_y * trigger.heading_x
    is_new = detector.start_ns >= trigger.armed_ns
    return bool(is_new and detector.size_deg >= trigger.min_deg and along >= abs(aside))


@kernel
def _is_due(
    regions: Regions, trigger: Any, detector: Any, movement: int, sample: Any, state: Any
) -> bool:
    x, y, time_ns = sample.x_px, sample.y_px, sample.time_ns
    if trigger.event == _START:
        if not (detector.in_flight and detector.credible and _suits(trigger, detector, x, y)):
            return False
        x, y, time_ns = detector.start_x_px, detector.start_y_px, detector.start_ns
    inside = contains(regions, trigger.rule, x, y, max(0, time_ns - state.start_ns), 0.0)
    is_armed = time_ns >= trigger.armed_ns
    if trigger.event == _START:
        return inside
    if trigger.event == _END:
        return inside and movement == ENDED and _suits(trigger, detector, x, y)
    if trigger.event == _CROSSING:
        was_before = trigger.before_line
        trigger.before_line = x * trigger.heading_x + y * trigger.heading_y < trigger.line_px
        return bool(is_armed and inside and was_before and not trigger.before_line)
    is_open = time_ns > min(detector.trusted_from_ns, state.opened_ns)
    holds = is_armed and inside == (trigger.event == _ENTRY) and is_open
    trigger.dwelt_ns = trigger.dwelt_ns + sample.period_ns if holds else 0.0
    return bool(holds and trigger.dwelt_ns >= trigger.dwell_ns)


@kernel
def _follow(trigger: Any, detector: Any, movement: int, sample: Any) -> None:
    since_ns = sample.time_ns - trigger.fired_ns
    if (trigger.flying or since_ns <= _LID_NS) and sample.time_ns <= detector.trusted_from_ns:
        trigger.blink = not trigger.landed
        trigger.flying = trigger.moving = False
    if trigger.landed or trigger.blink:
        return
    # An onset is found a little after the fact, so the saccade may be announced after the trigger.
    flying = detector.in_flight and detector.start_ns <= trigger.fired_ns
    trigger.landed = (trigger.flying and movement == ENDED) or (
        since_ns == 0 and not flying and sample.time_ns - detector.end_ns < WOBBLE_NS
    )
    trigger.flying, trigger.moving = flying, flying and detector.moving
    if flying or trigger.landed:
        trigger.start_ns, trigger.end_ns = detector.start_ns, detector.end_ns
        trigger.from_x_px, trigger.from_y_px = detector.start_x_px, detector.start_y_px
        trigger.to_x_px, trigger.to_y_px = sample.x_px, sample.y_px


@kernel
def apply_triggers(regions: Regions, triggers: Any, state: Any, switched: Any, sample: Any) -> None:
    """One sample, valid or not. Those that fire are added to `switched`."""
    detector = state.detector
    movement = track_saccade(detector, sample)
    if detector.count == 1 or sample.time_ns > detector.trusted_from_ns:
        state.opened_ns = sample.time_ns + _OPENED_NS
    elif movement == SPOILT and detector.credible:
        state.opened_ns = 0  # No lid: a saccade ran on into noise or fast pursuit.
    for trigger in triggers:
        if (
            trigger.fired_ns == NEVER_NS
            and not math.isnan(sample.x_px)
            and _is_due(regions, trigger, detector, movement, sample, state)
        ):
            trigger.fired_ns = sample.time_ns
            switched[state.switched] = trigger.rule
            state.switched += 1
        if trigger.fired_ns != NEVER_NS:
            _follow(trigger, detector, movement, sample)
