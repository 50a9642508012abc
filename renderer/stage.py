"""The frame logic: what each refresh shows, and what to report of it. No I/O and no clock.

The window, the virtual display and virtual time all drive this one class.
"""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from protocol.clock import MS, SECOND
from protocol.codec import Message
from protocol.display import Close, Flip, Gaze, Scene, Show
from protocol.geometry import Point

SILENCE_NS = 250 * MS
_REPORT_EVERY_NS = 250 * MS


class View(NamedTuple):
    """All that decides one frame's pixels, and the state that they stand for."""

    scene: Scene
    visible: tuple[int, ...] = ()
    offsets_px: tuple[tuple[int, Point], ...] = ()  # Of the layers that are off their place.
    gaze_px: Point | None = None  # Where apertures are; None in a scene without any.
    seq: int = 0
    step: int = -1
    closed: bool = False
    blanked: bool = False
    received_ns: int = 0
    gaze_ns: int = 0


class Stage:
    def __init__(self, frame_hz: float) -> None:
        self._frame_hz = frame_hz
        self._gaze: Gaze | None = None
        self._heard_ns = 0
        self._missed = 0
        self._reported_ns = 0
        self._open(Scene(0))
        self._flipped = View(self.scene)
        self._start_frame: int | None = 0
        self._stale = False

    def _open(self, scene: Scene) -> None:
        self.scene = scene
        self._show, self._received_ns = Show(scene.number, 0, scene.visible), 0
        self._start_frame = None
        self._closed = False
        self._step_ends = list(accumulate(step.frames for step in scene.schedule))
        layers = list(enumerate(scene.layers))
        self._plain = {i for i, layer in layers if not (layer.ruled or layer.timed)}
        self._staying = {i for i, layer in layers if layer.stays}
        self._moving = [i for i, layer in layers if any(layer.velocity_px_per_s)]
        self._locked = {i for i, layer in layers if layer.follows_gaze or layer.aperture}

    def receive(self, received: Message, now_ns: int) -> None:
        self._heard_ns = max(self._heard_ns, now_ns)
        if type(received) is Gaze:
            if received.x_px == received.x_px:  # Lost gaze is never a position.
                self._stale |= self._gaze is None and bool(self._locked)
                self._gaze = received
            return
        if type(received) is Show and received.scene == self.scene.number:
            self._show, self._received_ns = received, now_ns
        elif type(received) is Scene:
            self._open(received)
        elif type(received) is Close and received.scene == self.scene.number:
            self._closed = True
        else:
            return
        self._stale = True

    def next_frame(self, frame: int) -> int | None:
        """The first frame from `frame` on that something already received makes different."""
        if self._stale or self._start_frame is None:
            return frame
        if self._closed or not self._step_ends:
            return None
        return max(frame, self._start_frame + self._step_ends[self._flipped.step])

    @property
    def follows_gaze(self) -> bool:
        return bool(self._locked)

    def first_view(self, scene: Scene) -> View:
        """What a scene that has not been received yet would open with."""
        trial = Stage(self._frame_hz)
        trial._open(scene)
        trial._gaze = self._gaze
        return trial.compose(0)

    def compose(self, frame: int, now_ns: int | None = None, gaze_of: View | None = None) -> View:
        """What refresh number `frame` should show. With `now_ns`, silence is noticed too.

        An early draw leaves gaze-locked layers where `gaze_of` has them: they move at the latch.
        """
        scene, show = self.scene, self._show
        # Counted from the first flip, so a missed refresh moves no later boundary.
        elapsed = 0 if self._start_frame is None else frame - self._start_frame
        step = bisect_right(self._step_ends, elapsed) if self._step_ends else -1
        # A scene is shown at least once, so that every phase has a first flip.
        closed = self._start_frame is not None and (self._closed or step == len(self._step_ends))
        blanked = scene.guarded and now_ns is not None and now_ns - self._heard_ns > SILENCE_NS

        ruled = () if blanked else show.visible
        timed = scene.schedule[step].layers if step >= 0 and not closed else ()
        visible = self._plain.union(
            [i for i in ruled if not scene.layers[i].timed],
            [i for i in timed if not scene.layers[i].ruled or i in ruled],
        )
        if closed:
            visible &= self._staying
        gaze = self._gaze if self._locked and not blanked else None
        if gaze is None:
            visible -= self._locked

        offsets = {int(i): (x_px, y_px) for i, x_px, y_px in show.offsets_px}
        for i in self._moving:
            speed_x, speed_y = scene.layers[i].velocity_px_per_s
            offsets[i] = speed_x * elapsed / self._frame_hz, speed_y * elapsed / self._frame_hz
        gaze_px = None if gaze is None else (gaze.x_px, gaze.y_px)
        if gaze_px and gaze_of and gaze_of.gaze_px:
            gaze_px = gaze_of.gaze_px
        if gaze_px:
            offsets |= {i: gaze_px for i in self._locked if scene.layers[i].follows_gaze}
        return View(
            scene,
            tuple(sorted(visible)),
            tuple(offsets.items()),
            gaze_px,
            show.seq,
            -1 if closed else step,
            closed,
            blanked and not closed,
            self._received_ns,
            gaze.sample_ns if gaze else 0,
        )

    def flipped(
        self, view: View, frame: int, flip_ns: int, margin_ns: int, missed: int = 0
    ) -> Flip | None:
        """Note that `view` reached the screen at refresh `frame`; returns a report if one is due.

        Nothing may be received between composing a view and this call.
        """
        before, self._flipped = self._flipped, view
        self._missed += missed
        self._stale = self._closed and not view.closed
        self._closed |= view.closed
        if self._start_frame is None:
            self._start_frame = frame
        if (
            view.scene is before.scene
            and (view.seq, view.step, view.closed) == (before.seq, before.step, before.closed)
            and (view.visible, view.blanked) == (before.visible, before.blanked)
            and view.gaze_ns == before.gaze_ns
            and not self._missed
            and flip_ns - self._reported_ns < _REPORT_EVERY_NS
        ):
            return None
        missed, self._missed, self._reported_ns = self._missed, 0, flip_ns
        return Flip(
            view.scene.number,
            frame,
            flip_ns,
            view.seq,
            view.visible,
            view.step,
            view.closed,
            margin_ns,
            missed,
            view.received_ns,
            view.gaze_ns,
            view.blanked,
        )


def refresh_ns(frame: int, frame_hz: float) -> int:
    """When a paced refresh falls. Its grid starts at the clock's zero, so programs share it."""
    return round(frame * SECOND / frame_hz)


def frame_after(time_ns: int, frame_hz: float) -> int:
    """The first paced refresh later than `time_ns`."""
    frame = int(time_ns * frame_hz / SECOND)
    while refresh_ns(frame, frame_hz) <= time_ns:
        frame += 1
    return frame
