"""Checks a client's requests, and translates between them and the loop's messages. No I/O."""

import math
from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import chain

from gazeserver.experiments.served import OWN_COLUMNS
from protocol import serving
from protocol.clock import MS, SECOND
from protocol.codec import Message, field_values
from protocol.display import Flip, Pointer, Scene, Show
from protocol.errors import ProtocolError
from protocol.geometry import Aoi, Polygon, bounds
from protocol.limits import MAX_AOIS, MAX_POLYGON_CORNERS, MAX_TEXT_CHARACTERS, MAX_TRIGGERS
from protocol.records import PhaseEnded

ANSWERS = serving.Claimed, serving.Ok, serving.Refused, serving.DwellSoFar, PhaseEnded
_CLOCK_SLACK_NS = 5 * MS  # A measured offset between two clocks is not exact.
_LARGEST = 1e9  # Of any pixel or millisecond.
_MOST_COLUMNS = 1_000


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ProtocolError(otherwise)


def _check_names(names: Iterable[str]) -> None:
    most = serving.MAX_NAME_CHARACTERS
    _require(all(0 < len(name) <= most for name in names), f"A name has 1 to {most} characters.")


def _check_texts(values: Iterable[object]) -> None:
    fits = all(len(str(value)) <= MAX_TEXT_CHARACTERS for value in values)
    _require(fits, f"A text has at most {MAX_TEXT_CHARACTERS} characters.")


def _check_code(code: int) -> None:
    _require(code in range(256), f"A marker's code is 0 to 255, not {code}.")


def _check_aoi(aoi: Aoi) -> None:
    shape = aoi.shape
    if isinstance(shape, Polygon):
        _require(
            3 <= len(shape.corners) <= MAX_POLYGON_CORNERS,
            f"The polygon {aoi.name!r} must have 3 to {MAX_POLYGON_CORNERS} corners.",
        )
    numbers = chain(*shape.corners) if isinstance(shape, Polygon) else field_values(shape).values()
    finite = all(abs(number) < _LARGEST for number in (*numbers, *aoi.velocity_px_per_s))
    _require(finite, f"The AOI {aoi.name!r} has a number that is no position in pixels.")
    box = bounds(shape)
    _require(box.width > 0 and box.height > 0, f"The AOI {aoi.name!r} has no area.")


def _check_known(names: Iterable[str], known: Container[str]) -> None:
    for name in names:
        _require(name in known, f"{name!r:.60} is no AOI of this phase.")


def _check_rule(rule: serving.Rule | serving.Trigger, names: set[str]) -> None:
    _check_known([rule.aoi], names)
    amounts = [each for each in field_values(rule).values() if isinstance(each, int | float)]
    if isinstance(rule, serving.Trigger):
        amounts += map(abs, (*rule.heading, *rule.through_px))
        _check_known(filter(None, [rule.after]), names)
        _check_code(rule.code)
        _require(rule.event != "crossing" or any(rule.heading), "A crossing needs a heading.")
    _require(
        all(0 <= amount < _LARGEST for amount in amounts),
        f"The rule on {rule.aoi!r} has a time or a distance that is negative or not finite.",
    )


def _check_phase(asked: serving.StartPhase) -> None:
    names = {aoi.name for aoi in asked.aois}
    _require(len(asked.aois) <= MAX_AOIS, f"A phase has at most {MAX_AOIS} AOIs.")
    triggers = sum(isinstance(rule, serving.Trigger) for rule in asked.rules)
    _require(triggers <= MAX_TRIGGERS, f"A phase has at most {MAX_TRIGGERS} triggers.")
    _check_names([asked.name, *names])
    _require(len(names) == len(asked.aois), "Two AOIs have the same name.")
    for aoi in asked.aois:
        _check_aoi(aoi)
    ruled = {rule.aoi for rule in asked.rules}
    _require(len(ruled) == len(asked.rules), "An AOI has two rules. Add a second AOI of its shape.")
    for rule in asked.rules:
        _check_rule(rule, names)


class Desk:
    def __init__(self, refresh_hz: float, opened_ns: int) -> None:
        self._refresh_hz, self._opened_ns = refresh_hz, opened_ns
        self._is_waiting = self._in_trial = False
        self._scene: Scene | None = None
        self._layers: dict[str, int] = {}
        self._last: Flip | None = None
        self._seq = self._counted_to_ns = 0

    def from_client(self, request: Message, now_ns: int) -> list[Message]:
        """What the loop is to be told. Raises ProtocolError, and changes nothing, to refuse."""
        match request:
            case serving.Flipped():
                return [self._flip(request, now_ns)]
            case serving.SendMarker(text, time_ns, code):
                _check_texts([text])
                _check_code(code)
                self._check_time(time_ns, self._opened_ns, now_ns)
            case Pointer(position_px):
                valid = all(abs(at_px) < _LARGEST for at_px in position_px)
                return [Pointer(position_px if valid else (math.nan, math.nan), now_ns)]
            case serving.Goodbye(reason):
                _check_texts([reason])
            case serving.ClockOffset():
                pass
            case _:
                _require(not self._is_waiting, "Wait for the answer to the last request first.")
                told = self._ask(request, now_ns)
                self._is_waiting = True
                return told
        return [request]

    def from_loop(self, emitted: Message, now_ns: int) -> Message | None:
        """What the client is to be told."""
        scene = self._scene
        if type(emitted) is Show and scene and emitted.scene == scene.number:
            self._seq = emitted.seq
            names = tuple(scene.layers[i].name for i in emitted.visible)
            return serving.Switched(emitted.seq, names, emitted.cause_ns)
        if type(emitted) is Scene and emitted.number > 0:
            self._scene, self._last, self._seq, self._counted_to_ns = emitted, None, 0, now_ns
            self._layers = {layer.name: i for i, layer in enumerate(emitted.layers)}
        elif isinstance(emitted, ANSWERS):
            self._is_waiting = False
            return emitted
        return None

    def _ask(self, request: Message, now_ns: int) -> list[Message]:
        if isinstance(request, serving.ReadDwell | serving.EndPhase):
            return self._count(request, now_ns)
        _require(not self._scene, "A phase is running. End it first.")
        match request:
            case serving.Claim(planned_trials=planned):
                _require(0 <= planned < _LARGEST, f"{planned} is no number of trials.")
            case serving.StartPhase():
                _check_phase(request)
            case serving.Calibrate():
                _require(not self._in_trial, "A trial is running. End it or break it first.")
            case serving.StartTrial():
                _require(not self._in_trial, "A trial is running. End it or break it first.")
                self._in_trial = True
            case serving.EndTrial() | serving.BreakTrial():
                _require(self._in_trial, "No trial is running. Start one first.")
                row = request.row if isinstance(request, serving.EndTrial) else {}
                _require(len(row) <= _MOST_COLUMNS, f"A row has at most {_MOST_COLUMNS} columns.")
                _check_names(row)
                _check_texts([*row.values(), getattr(request, "reason", "")])
                taken = min(row.keys() & OWN_COLUMNS, default="")
                _require(not taken, f"gazeserver fills in the column {taken!r}. Rename yours.")
                self._in_trial = False
            case _:
                raise ProtocolError(f"A client cannot send {type(request).__name__}.")
        return [request]

    def _count(self, request: serving.ReadDwell | serving.EndPhase, now_ns: int) -> list[Message]:
        _require(self._scene, "No phase is running. Start one first.")
        time_ns = self._check_time(request.time_ns, self._counted_to_ns, now_ns)
        # Where no flip is reported, the phase runs from when it was asked for.
        told = [] if self._last else [self._flip(serving.Flipped(self._counted_to_ns), now_ns)]
        if isinstance(request, serving.ReadDwell):
            self._counted_to_ns = time_ns
            return [*told, serving.ReadDwell(time_ns)]
        assert self._last
        closing = self._flip(serving.Flipped(time_ns, seq=self._last.seq), now_ns)
        self._scene = None
        return [*told, replace(closing, closed=True)]

    def _flip(self, told: serving.Flipped, now_ns: int) -> Flip:
        _require(self._scene, "No phase is running. Start one first.")
        assert self._scene
        flip_ns = self._check_time(told.time_ns, self._counted_to_ns, now_ns)
        _check_known(told.shown, self._layers)
        _require(0 <= told.seq <= self._seq, f"No Switched of this phase had seq {told.seq}.")
        _require(0 <= told.missed < _LARGEST, f"{told.missed} is no number of missed refreshes.")
        read_ns = min(told.read_ns, flip_ns) if told.read_ns > 0 else flip_ns
        self._counted_to_ns = flip_ns
        self._last = Flip(
            self._scene.number,
            round(flip_ns * self._refresh_hz / SECOND),
            flip_ns,
            told.seq,
            tuple(sorted({self._layers[name] for name in told.shown})),
            step=-1,
            closed=False,
            # More would excuse a change that a slow client showed frames too late.
            margin_ns=min(flip_ns - read_ns, round(SECOND / self._refresh_hz)),
            missed=told.missed,
            received_ns=read_ns,
        )
        return self._last

    @staticmethod
    def _check_time(time_ns: int, earliest_ns: int, now_ns: int) -> int:
        advice = "Times are nanoseconds on the server's clock, and come in order."
        early_ms, late_ms = (earliest_ns - time_ns) / MS, (time_ns - now_ns) / MS
        _require(time_ns <= now_ns + _CLOCK_SLACK_NS, f"That is {late_ms:.0f} ms ahead. {advice}")
        _require(
            time_ns >= earliest_ns - _CLOCK_SLACK_NS,
            f"That is {early_ms:.0f} ms before the start, or before the last report. {advice}",
        )
        return max(time_ns, earliest_ns)
