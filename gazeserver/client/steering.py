"""The program that runs the experiment: trials, phases, rules, flips and markers."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from gazeserver.client.connection import Disconnected, Refusal, checked
from gazeserver.client.listener import Listener
from protocol import serving
from protocol.clock import now_ns
from protocol.codec import Message
from protocol.display import Pointer
from protocol.geometry import Aoi, Point, Shape
from protocol.records import Dwell, PhaseEnded, Value

_REPEAT_NS = 2_000_000
_GOODBYE_POLLS = 100


class Event(NamedTuple):
    """The rule on an AOI came on or went off, at the sample of this time."""

    aoi: str
    on: bool
    time_ns: int


class Ledger(dict[str, Dwell]):
    """Each AOI's looked, shown and seen time. `phase` has the visits, saccades and the rest."""

    def __init__(self, phase: PhaseEnded) -> None:
        super().__init__((dwell.name, dwell) for dwell in phase.dwell)
        self.phase = phase


class Client(Listener):
    """`gaze`, `active`, `events`, `flipped`, `mark` and `point` never wait; the others do.

    Times are on this machine's `time.perf_counter_ns()`.
    """

    _ROLE, _PORTS_ON = "steer", 0

    def __init__(self, *where: Any, planned_trials: int = 0, **options: Any) -> None:
        """The other arguments are a `Listener`'s."""
        super().__init__(*where, **options)
        self._markers: list[tuple[str, int]] = []
        self._in_phase = False
        self._on: frozenset[str] = frozenset()
        self._events: list[Event] = []
        self._seq = self._read_seq = self._read_ns = 0
        self._told: tuple[tuple[str, ...], int] | None = None
        self._told_ns = 0
        self._pointed_px: Point | None = None
        self._connection.on_news = self._note
        try:
            claimed = self._connection.ask(serving.Claim("client", planned_trials), serving.Claimed)
        except BaseException:
            self._connection.close()
            raise
        self.participant, self.seed = claimed.participant, claimed.seed
        self.finished_trials = claimed.finished_trials

    def check_size(self, size_px: Iterable[float]) -> None:
        """Give it the window's size: on another than the server's, every position would be off."""
        if (size := tuple(map(round, size_px))) != self.size_px:
            raise Refusal(f"The window has {size} pixels, but the server's screen {self.size_px}.")

    def calibrate(self) -> None:
        """The server opens a window of its own for it. Without a tracker it returns at once."""
        self._connection.ask(serving.Calibrate("calibrate"), serving.Ok)

    def check_drift(self) -> None:
        """A drift check, and a calibration if it fails."""
        self._connection.ask(serving.Calibrate("check_drift"), serving.Ok)

    def start_trial(self, practice: bool = False) -> None:
        if self._clock.offset_ns:
            self._connection.send(self._clock.report)
        self._connection.ask(serving.StartTrial(bool(practice)), serving.Ok)

    def end_trial(self, /, **row: Value) -> None:
        """The arguments are the trial's columns in trials.csv."""
        self._connection.ask(serving.EndTrial(row), serving.Ok)
        self.finished_trials += 1

    def break_trial(self, reason: str) -> None:
        """The attempt goes to attempts.csv, and the next one has the same trial number."""
        self._connection.ask(serving.BreakTrial(reason), serving.Ok)

    def start_phase(
        self,
        name: str,
        aois: Mapping[str, Shape] | Iterable[Aoi] = (),
        rules: Iterable[serving.Rule | serving.Trigger] = (),
        task: Literal["sample", "fixate", "read"] = "sample",
    ) -> None:
        """Rules hold from now. The ledger runs from the first flip that is reported."""
        listed = [Aoi(*each) for each in aois.items()] if isinstance(aois, Mapping) else aois
        request = serving.StartPhase(name, tuple(listed), tuple(map(self._wired, rules)), task)
        if not self._in_phase:
            self._events = []
        self._connection.ask(request, serving.Ok)
        self._in_phase, self._told = True, None

    def active(self) -> frozenset[str]:
        """The AOIs whose rules are on."""
        self._read()
        return self._on

    def events(self) -> list[Event]:
        """Every switch of a rule in this phase since the last call, oldest first."""
        self._read()
        events, self._events = self._events, []
        return events

    def flipped(
        self, shown: Iterable[str] = (), time_ns: int | None = None, missed: int = 0
    ) -> None:
        """Call it right after each flip, with the AOIs whose stimuli that flip shows."""
        flip_ns, offset_ns = self._stamp(time_ns), self._clock.offset_ns
        self._connection.take_news()
        names = (shown,) if isinstance(shown, str) else tuple(shown)
        # Without vertical sync a loop flips more often than the server takes messages.
        is_repeat = (names, self._read_seq) == self._told and flip_ns < self._told_ns + _REPEAT_NS
        if self._in_phase and (missed or not is_repeat):
            self._told, self._told_ns = (names, self._read_seq), flip_ns
            read_ns = self._read_ns + offset_ns if self._read_ns else 0
            self._connection.send(serving.Flipped(flip_ns, names, self._read_seq, read_ns, missed))
        self._send_markers(flip_ns)

    def mark(self, text: str, code: int = 0, *, now: bool = False) -> None:
        """A marker for the journal, the tracker's file and EEG, dated to the next flip or now."""
        if now:
            self._connection.send(serving.SendMarker(text, self._stamp(None), code))
        else:
            checked(serving.SendMarker(text, 0, code))  # Here, and not at the flip.
            self._markers.append((text, code))

    def point(self, position_px: Point) -> None:
        """The mouse's position, which is the gaze under `--gaze mouse`."""
        if (at_px := self._on_wire(position_px)) != self._pointed_px:
            self._pointed_px = at_px
            self._connection.send(Pointer(at_px, self._stamp(None)))

    def dwell(self) -> dict[str, Dwell]:
        """The running phase's ledger so far."""
        answer = self._connection.ask(serving.ReadDwell(self._stamp(None)), serving.DwellSoFar)
        return {dwell.name: dwell for dwell in answer.dwell}

    def end_phase(self, time_ns: int | None = None) -> Ledger:
        """Call it right after the flip that clears the phase's stimuli, in place of `flipped`."""
        flip_ns = self._stamp(time_ns)
        self._send_markers(flip_ns)
        return Ledger(self._connection.ask(serving.EndPhase(flip_ns), PhaseEnded))

    def close(self, reason: str = "") -> None:
        """End the session: as complete or, with a reason, as one that can be resumed."""
        try:
            with suppress(Disconnected):
                if not self._connection.ended:
                    self._send_markers(self._stamp(None))  # No flip will come to date them.
                    self._connection.send(serving.Goodbye(reason[:1000]))
                for _ in range(_GOODBYE_POLLS):
                    if last := self._connection.receive(50):
                        self._connection.note(last)
        finally:
            super().close()
        if not reason:
            self._connection.raise_refusal()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(f"The client stopped on {error!r}." if error else "")

    def _wired(self, rule: serving.Rule | serving.Trigger) -> serving.Rule | serving.Trigger:
        if not isinstance(rule, serving.Trigger):
            return rule
        if isinstance(rule.heading, str):
            raise Refusal(f"A heading is a vector, as (1, 0) for right, not {rule.heading!r}.")
        heading = float(rule.heading[0]), float(rule.heading[1]) * self._down
        return replace(rule, heading=heading, through_px=self._on_wire(rule.through_px))

    def _read(self) -> None:
        self._connection.take_news()
        self._read_seq, self._read_ns = self._seq, now_ns()

    def _note(self, news: Message) -> None:
        if type(news) is serving.Switched:
            on, time_ns = frozenset(news.on), news.sample_ns - self._clock.offset_ns
            self._events += [Event(aoi, False, time_ns) for aoi in sorted(self._on - on)]
            self._events += [Event(aoi, True, time_ns) for aoi in sorted(on - self._on)]
            self._on, self._seq = on, news.seq
        elif type(news) is PhaseEnded:
            self._in_phase, self._on = False, frozenset()
            self._seq = self._read_seq = 0
        elif type(news) is serving.Ok:
            self._read_ns = now_ns()  # A phase starts with every rule off: no need to ask.

    def _stamp(self, time_ns: int | None) -> int:
        return (now_ns() if time_ns is None else round(time_ns)) + self._clock.offset_ns

    def _send_markers(self, flip_ns: int) -> None:
        while self._markers:
            text, code = self._markers.pop(0)
            self._connection.send(serving.SendMarker(text, flip_ns, code))
