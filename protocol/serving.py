"""Messages between `gazeserver serve` and another program. docs/protocol.md is their reference."""

from typing import Literal

from protocol.codec import Message, message
from protocol.geometry import Aoi, Point, Screen
from protocol.records import Dwell, Value

MAX_REQUEST_BYTES = 2 * 2**20
MAX_LISTENER_BYTES = 256  # Of a request from anyone but the peer that has claimed the session.
MAX_REQUESTS_PER_S = 2_000
MAX_NAME_CHARACTERS = 200
# `Ready.description` where a client draws: the refresh is then taken on trust, not measured.
CLIENT_DISPLAY = "drawn by a client, which reported its own flips"

TriggerEvent = Literal["crossing", "saccade_start", "saccade_end", "entry", "exit"]
ONSET_DEG = 0.5  # Clear of a tracker's noise; a whole degree takes 4 ms longer.

# Anyone with a key may send these two.


@message
class Hello(Message):
    """The same in every version of the protocol, as is `Refused`."""

    version: int


@message
class Ping(Message):
    pass


# These need the key that steers.


@message
class Claim(Message):
    part: Literal["client", "renderer"] = "client"
    planned_trials: int = 0


@message
class StartTrial(Message):
    practice: bool = False


@message
class EndTrial(Message):
    row: dict[str, Value]


@message
class BreakTrial(Message):
    reason: str


@message
class Rule(Message):
    """On once gaze has dwelt in the AOI of this name; off when it leaves."""

    aoi: str
    dwell_ms: float = 0.0
    summed: bool = False
    sticky: bool = False
    from_first_flip: bool = False
    away_ms: float | None = None
    away_px: float = 0.0
    hysteresis_px: float = 0.0
    steady_px: float = 0.0


@message
class Trigger(Message):
    """Comes on once, at a movement of the eye in the AOI of this name, and stays on."""

    aoi: str
    event: TriggerEvent
    heading: Point = (0.0, 0.0)
    through_px: Point = (0.0, 0.0)  # A point of the line to cross, which is square to the heading.
    min_deg: float = ONSET_DEG
    dwell_ms: float = 0.0
    after: str = ""  # Armed by the flip that first shows this AOI; else by the first flip.
    code: int = 0  # Of its marker.


@message
class StartPhase(Message):
    name: str
    aois: tuple[Aoi, ...] = ()
    rules: tuple[Rule | Trigger, ...] = ()
    task: Literal["sample", "fixate", "read"] = "sample"  # For the simulated participant.


@message
class Flipped(Message):
    time_ns: int
    shown: tuple[str, ...] = ()
    seq: int = 0  # Of the newest `Switched` that was read for this frame,
    read_ns: int = 0  # and when.
    missed: int = 0


@message
class ReadDwell(Message):
    time_ns: int


@message
class EndPhase(Message):
    time_ns: int


@message
class SendMarker(Message):
    text: str
    time_ns: int
    code: int = 0


@message
class Calibrate(Message):
    task: Literal["calibrate", "check_drift"] = "calibrate"


@message
class ClockOffset(Message):
    """For the record: what the peer adds to its own clock, and the round trip that it rests on."""

    offset_ns: int
    round_trip_ns: int


@message
class Goodbye(Message):
    reason: str = ""  # Without one, the session is complete.


# From the server.


@message
class Welcome(Message):
    screen: Screen
    refresh_hz: float


@message
class Pong(Message):
    time_ns: int


@message
class Claimed(Message):
    participant: str
    seed: int
    finished_trials: int


@message
class Ok(Message):
    pass


@message
class Refused(Message):
    """The request had no effect."""

    request: str
    reason: str


@message
class Switched(Message):
    """The whole state of the rules. The newest one wins."""

    seq: int
    on: tuple[str, ...]
    sample_ns: int


@message
class DwellSoFar(Message):
    dwell: tuple[Dwell, ...]


@message
class Dismiss(Message):
    """To a renderer on a second machine: close the window, and wait for the next `Setup`."""


@message
class Alive(Message):
    """From the gateway to the loop, which would take a client's long silence for a hang."""
