"""What the engine puts on record, and what the experimenter asks of it."""

from bisect import bisect_right
from typing import Literal

from protocol.clock import MS
from protocol.codec import Message, message
from protocol.display import Ready
from protocol.geometry import Point, Screen

Value = int | float | str | bool | None


@message
class Started(Message):
    """The engine's first input: all that it knows of the rig."""

    time_ns: int
    display: Ready
    screen: Screen
    has_gaze: bool
    # A gap of this many periods is time without gaze. A session stored without it keeps 1.
    least_gap_periods: float = 1.0


@message
class Change(Message):
    """A layer had to appear or vanish. One undone before the latch has no flip."""

    scene: int
    layer: str
    visible: bool
    cause: Literal["gaze", "loss", "key", "paradigm"]
    sample_ns: int
    seq: int
    flip_ns: int | None = None
    margin_ns: int = 0
    late: bool = False
    received_ns: int = 0  # When the renderer had it, or the later change that it was shown with.


@message
class Sent(Message):
    """When the loop had decided on a `Show` and sent it. The engine itself reads no clock."""

    seq: int
    time_ns: int


@message
class Dwell(Message):
    """One AOI in one phase. What needs gaze is None without a gaze source."""

    name: str
    looked_ms: float | None
    shown_ms: float
    seen_ms: float | None
    visits: int | None
    first_entry_ms: float | None
    saccades: int | None  # Those that start and end inside it.


@message
class Visit(Message):
    name: str
    start_ms: float
    end_ms: float


@message
class Saccade(Message):
    start_ms: float
    end_ms: float
    start_px: Point
    end_px: Point


@message
class Exposure(Message):
    """A stretch for which a layer was on screen."""

    name: str
    start_ms: float
    end_ms: float


@message
class StepTiming(Message):
    planned_ms: float
    planned_frames: int
    actual_ms: float
    actual_frames: int

    @property
    def flagged(self) -> bool:
        """A missed refresh fell on one of its boundaries, or the phase was cut short."""
        return self.actual_frames != self.planned_frames


@message
class Fired(Message):
    """A trigger that fired, and the saccade that it fired in, if any."""

    name: str
    sample_ms: float
    seq: int  # Of its `Show`, and so of its `Sent` and `Change`s; 0 if it changed nothing.
    flip_ms: float | None
    saccade_start_ms: float | None
    saccade_end_ms: float | None
    from_deg: Point | None
    to_deg: Point | None
    in_flight: bool | None  # Shown before that saccade ended. None if not shown, or not known.
    blink: bool  # Gaze was lost close by, so a lid may have fired it.
    fell_back: bool  # The saccade crossed the line, but came to rest before it.


@message
class PhaseEnded(Message):
    """A phase's ledger. Times in ms run from its first flip."""

    scene: int
    name: str
    start_ns: int
    end_ns: int
    dwell: tuple[Dwell, ...]
    visits: tuple[Visit, ...]
    saccades: tuple[Saccade, ...]
    exposures: tuple[Exposure, ...]
    steps: tuple[StepTiming, ...]
    samples: int
    missing: int
    no_gaze_ms: float | None
    missed_frames: int
    fired: tuple[Fired, ...] = ()

    @property
    def flagged_steps(self) -> list[int]:
        """The indices of the flagged steps, but for those that an answer cut off."""
        flagged = [i for i, step in enumerate(self.steps) if step.flagged]
        # A missed refresh moves a boundary, but never brings the end forward.
        if sum(step.actual_frames - step.planned_frames for step in self.steps) < 0:
            return [i for i in flagged if any(step.actual_frames for step in self.steps[i + 1 :])]
        return flagged

    def saccade_at(self, time_ns: int) -> Saccade | None:
        """The saccade that was under way then."""
        time_ms = (time_ns - self.start_ns) / MS
        begun = bisect_right(self.saccades, time_ms, key=lambda saccade: saccade.start_ms)
        last = self.saccades[begun - 1] if begun else None
        return last if last and time_ms <= last.end_ms else None


@message
class Marker(Message):
    """An event for the tracker's file and for EEG, dated to its flip."""

    text: str
    time_ns: int
    code: int = 0  # 1 to 255 for a TTL pulse.


@message
class Files(Message):
    """The content of the pictures and font files of the scene before it. The parent adds it."""

    sha256: dict[str, str]  # By path, as the paradigm gave it.


@message
class TrialStarted(Message):
    trial: int  # Its row in trials.csv, if it is finished.
    attempt: int
    planned_trials: int
    time_ns: int


@message
class TrialFinished(Message):
    trial: int
    attempt: int
    time_ns: int
    row: dict[str, Value]
    checkpoint: str  # JSON: all that a resumed session starts from.


@message
class TrialBroken(Message):
    trial: int
    attempt: int
    time_ns: int
    reason: str


@message
class Notice(Message):
    """A line for the experimenter's terminal."""

    text: str


@message
class Finished(Message):
    """The engine's last word. Without a reason, the paradigm ran to its end."""

    reason: str
    summary: dict[str, Value]


@message
class Hung(Message):
    """From the loop: the experimenter stopped a paradigm that was stuck at this file and line."""

    place: str


@message
class Operator(Message):
    """From the experimenter. `stop` lets the trial finish; `abort` does not."""

    action: Literal["pause", "resume", "recalibrate", "stop", "abort"]
    time_ns: int
    reason: str = ""


@message
class Priority(Message):
    """Whether the system let the loop and the renderer run ahead of other programs."""

    raised: bool


@message
class Tick(Message):
    """Time has passed with nothing else to say so."""

    time_ns: int


@message
class Entry(Message):
    """A message in the journal, which came after this many samples of its segment."""

    after_samples: int
    is_input: bool
    content: Message


@message
class Page(Message):
    """A few hundredths of a second of the journal, on its way from the loop to the parent."""

    samples: bytes
    entries: tuple[Entry, ...]
