"""Messages between the loop and the renderer. None of them is ever dropped."""

from typing import Literal

from protocol.codec import Message, message
from protocol.geometry import Aoi, Point, Rect, Shape
from protocol.marks import Color, Layer, Lettering, Mark

# To the renderer.


@message
class Setup(Message):
    """The answer to `Hello`. The renderer opens its display and says `Ready`."""

    display: Literal["window", "virtual"]
    width_px: int
    height_px: int
    refresh_hz: float = 60.0  # Used only where the display has no vertical sync.
    fullscreen: bool = False
    screen: int = 0
    immediate: bool = False  # Flip the moment a change arrives (variable-refresh monitors).
    cursor: bool = False  # Show the mouse cursor, and report `Pointer`.
    background: Color = (0, 0, 0)
    folder: str = "."


@message
class Step(Message):
    frames: int  # At `Ready.frame_hz`.
    layers: tuple[int, ...] = ()


@message
class Awaited(Message):
    """The response that a scene waits for, never the right answer."""

    kind: Literal[
        "nothing", "key", "fixate", "choose", "rate", "sample", "read", "look", "look_away"
    ] = "nothing"
    targets: tuple[Shape, ...] = ()
    keys: tuple[str, ...] = ()
    # The keys answer: one for each target or, to rate, down, up and confirm. Else gaze answers,
    # and the keys end the phase.
    by_key: bool = False
    # To rate by key: the marker's start and its speed under a held key, in lengths of the scale.
    start: float = 0.5
    speed_per_s: float = 0.0
    after_ms: float = 0.0  # Keys before this are ignored.


@message
class Scene(Message):
    """One phase, whole. It starts at its first flip and replaces the scene before it.

    It closes when its schedule runs out or, with or without one, on `Close`.
    """

    number: int  # Negative for the tracker's own screens, which the engine ignores.
    layers: tuple[Layer, ...] = ()
    schedule: tuple[Step, ...] = ()
    visible: tuple[int, ...] = ()  # The ruled layers to draw until the first `Show`.
    guarded: bool = False  # Gaze rules are armed: blank their layers if the server falls silent.
    aois: tuple[Aoi, ...] = ()
    awaited: Awaited = Awaited()
    name: str = ""

    @property
    def marks(self) -> list[Mark]:
        return [mark for layer in self.layers for mark in layer.marks]


@message
class Show(Message):
    """The whole state of a scene's ruled layers. The newest one wins."""

    scene: int
    seq: int
    visible: tuple[int, ...]
    offsets_px: tuple[tuple[float, float, float], ...] = ()  # Layer, then its shift in x and y.
    cause_ns: int = 0  # The time of the sample or key behind it.


@message
class Gaze(Message):
    """The newest sample (NaN where lost), sent after every read. It is the heartbeat too."""

    sample_ns: int
    x_px: float
    y_px: float


@message
class Close(Message):
    scene: int


@message
class Prepare(Message):
    """Build these ahead of the scene that needs them."""

    marks: tuple[Mark, ...]


@message
class MeasureWords(Message):
    lettering: Lettering


@message
class Beep(Message):
    kind: Literal["target", "good", "error"]


# From the renderer.


@message
class Ready(Message):
    width_px: int
    height_px: int
    refresh_hz: float
    paced: bool  # No vertical sync: a timer stands in for the refresh.
    frame_hz: float  # What schedules count: refreshes, or clock ticks in immediate presentation.
    description: str = ""  # Window system and graphics driver.
    draw_ns: int = 0  # A typical draw and swap.


@message
class Flip(Message):
    """A refresh at which something changed or was missed, and otherwise a few each second."""

    scene: int
    frame: int
    flip_ns: int  # When the swap returned, which is not when light left the panel.
    seq: int  # Of the `Show` in force; 0 before the first.
    visible: tuple[int, ...]  # Every layer drawn.
    step: int  # Of the schedule; -1 without one, and once closed.
    closed: bool
    margin_ns: int  # A sample later than this before a refresh waits for the next one.
    missed: int = 0  # Refreshes missed since the last report.
    received_ns: int = 0  # When the renderer had that `Show`.
    gaze_ns: int = 0  # The sample on which gaze-locked layers were placed.
    blanked: bool = False  # The server was silent, so guarded layers were not drawn.


@message
class Key(Message):
    name: str  # pyglet's name in lower case: "left", "space", "return", "escape", "a", "1".
    down: bool
    time_ns: int
    modifiers: tuple[Literal["shift", "ctrl", "alt"], ...] = ()


@message
class Pointer(Message):
    position_px: Point  # NaN outside the window.
    time_ns: int


@message
class Focus(Message):
    held: bool
    time_ns: int


@message
class Words(Message):
    """The answer to `MeasureWords`: each word and its box, in reading order."""

    words: tuple[str, ...]
    boxes: tuple[Rect, ...]


@message
class Failed(Message):
    """The sender cannot go on, and says why."""

    reason: str
    exit_status: int = 1
