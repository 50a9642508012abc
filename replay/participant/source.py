"""The simulated participant as a gaze source. It plans one fixation at a time."""

from collections.abc import Sequence

import numpy as np

from protocol.clock import MS, NEVER_NS, SECOND, ns_from_ms
from protocol.codec import Message
from protocol.display import Awaited, Flip, Key, Scene
from protocol.errors import SessionError
from protocol.geometry import Rect, Screen, enclosing
from protocol.marks import Dots, Layer
from protocol.records import TrialStarted
from protocol.samples import NO_SAMPLES, Samples
from protocol.tracker import GazeSource
from replay.participant.behaviour import Act, Behaviour
from replay.participant.eye import Eye
from replay.participant.perception import extent, within
from replay.participant.policy import Policy
from replay.participant.pursuit import Pursuit

_REACTION_NS = 130 * MS
_PATIENCE_MINUTES = 10  # Without an end to it, virtual time would run on until the disk is full.
# Each second for which it chooses to look at a patch makes that patch seem this much fuller.
_FAVOUR_PER_S = 0.03


def _draws_the_eye(layer: Layer) -> bool:
    return bool(layer.marks) and not (layer.stays or layer.follows_gaze or layer.aperture)


class Participant(GazeSource):
    def __init__(self, screen: Screen, seed: Sequence[int], policy: Policy, start_ns: int) -> None:
        super().__init__()
        self._screen, self._policy = screen, policy
        self._random = np.random.default_rng(seed)
        self._eye = Eye(screen, self._random, start_ns)
        self._behaviour = Behaviour(screen, self._random, policy)
        self._acts = self._behaviour.respond(Awaited())
        self._planned: Samples = NO_SAMPLES
        self._announced = self._scene = Scene(0)
        self._pursuit = Pursuit(screen, self._scene, start_ns)
        self._aim_px = self._eye.at_px  # Where the spot that it looks at was as the scene began.
        self._visible: tuple[int, ...] = ()
        self._patches: dict[int, list[tuple[Rect, int]]] = {}
        self._reacts_ns = self._seen_to_ns = start_ns
        self._gives_up_ns = NEVER_NS

    def observe(self, seen: Message, now_ns: int) -> None:
        super().observe(seen, now_ns)
        if type(seen) is Scene:
            self._announced = seen
        elif type(seen) is TrialStarted:
            self._behaviour = Behaviour(self._screen, self._random, self._policy)
        elif type(seen) is Flip and seen.scene == self._announced.number:
            self._take_in(seen.flip_ns)
            self._notice(seen)

    def read(self, now_ns: int) -> Samples:
        self.next_read_ns()
        due = int(self._planned["time_ns"].searchsorted(now_ns, "right"))
        samples, self._planned = self._planned[:due], self._planned[due:]
        return samples

    def next_read_ns(self) -> int:
        if not len(self._planned):
            self._planned = self._plan()
        return self._eye.now_ns - len(self._planned) * MS

    def _notice(self, flip: Flip) -> None:
        if self._scene is not self._announced:
            self._scene, self._visible = self._announced, ()
            self._pursuit = Pursuit(self._screen, self._scene, flip.flip_ns)
            self._behaviour.appeared, self._aim_px = [], self._eye.at_px
            self._acts = self._behaviour.respond(self._scene.awaited)
            self._reacts_ns = flip.flip_ns + _REACTION_NS
            self._gives_up_ns = NEVER_NS
            if (awaited := self._scene.awaited).kind in ("fixate", "choose", "rate"):
                patience_ns = ns_from_ms(awaited.after_ms) + _PATIENCE_MINUTES * 60 * SECOND
                self._gives_up_ns = flip.flip_ns + patience_ns
            self._patches = {
                i: [(extent(mark), len(mark.centers)) for mark in layer.marks if type(mark) is Dots]
                for i, layer in enumerate(self._scene.layers)
            }
        if flip.closed:
            self._acts, self._gives_up_ns = self._behaviour.respond(Awaited()), NEVER_NS
            self._pursuit, self._aim_px = Pursuit(self._screen, Scene(0), 0), self._eye.at_px
        new = (self._scene.layers[i] for i in flip.visible if i not in self._visible)
        if appeared := list(filter(_draws_the_eye, new)):
            self._behaviour.appeared = [enclosing([*map(extent, each.marks)]) for each in appeared]
            if any(layer.timed for layer in appeared):
                self._reacts_ns = flip.flip_ns + _REACTION_NS
        self._visible = flip.visible

    def _take_in(self, until_ns: int) -> None:
        """Dots count only while they are on screen and the eye rests on them."""
        for_ns = until_ns - max(self._seen_to_ns, self._eye.landed_ns)
        self._seen_to_ns = max(self._seen_to_ns, until_ns)
        favour_per_s = _FAVOUR_PER_S if self._scene.awaited.kind == "sample" else 0.0
        for box, count in (patch for i in self._visible for patch in self._patches[i]):
            if for_ns > 0 and within(self._aim_px, box):
                self._behaviour.perception.see(box, count, for_ns, favour_per_s)

    def _plan(self) -> Samples:
        eye = self._eye
        if eye.now_ns > self._gives_up_ns:
            raise SessionError(
                f"The simulated participant could not answer the phase {self._scene.name!r} in "
                f"{_PATIENCE_MINUTES} minutes. Is its target too small, or off the screen?"
            )
        self._take_in(eye.now_ns)
        waiting_ms = (self._reacts_ns - eye.now_ns) / MS
        behaviour = self._behaviour
        behaviour.at_px = self._aim_px
        act = Act(self._aim_px, waiting_ms) if waiting_ms >= 1 else next(self._acts)
        self._aim_px = act.at_px or (None if act.key else behaviour.glance()) or self._aim_px
        target_px, velocity = self._pursuit.follow(self._aim_px, self._visible, eye.now_ns)
        samples = eye.look(target_px, act.for_ms, act.may_blink and not act.key, velocity)
        if act.key:
            up_ns = eye.now_ns - MS
            self._events += [
                Key(act.key, True, up_ns - max(0, round(act.for_ms) - 1) * MS),
                Key(act.key, False, up_ns),
            ]
        return samples
