"""Matches each change of visibility with the flip that showed it."""

from typing import Literal, NamedTuple

from protocol.clock import SECOND
from protocol.display import Flip, Scene
from protocol.records import Change

Cause = Literal["gaze", "loss", "key", "paradigm"]


class _Pending(NamedTuple):
    layer: int
    visible: bool
    cause: Cause
    sample_ns: int
    seq: int


class Changes:
    def __init__(self, scene: Scene, frame_hz: float) -> None:
        self._scene = scene
        self._period_ns = SECOND / frame_hz
        self._pending: list[_Pending] = []
        self._before: Flip | None = None

    def add(self, was: set[int], now: set[int], cause: Cause, sample_ns: int, seq: int) -> None:
        self._pending += [_Pending(i, i in now, cause, sample_ns, seq) for i in sorted(was ^ now)]

    def settle(self, flip: Flip) -> list[Change]:
        before, self._before = self._before, flip
        due = [each for each in self._pending if each.seq <= flip.seq or flip.closed]
        del self._pending[: len(due)]
        if before is None:
            return []  # What the first flip shows is where the phase starts, not a change.
        last = {each.layer: each for each in due}
        changes = []
        for each in due:
            name = self._scene.layers[each.layer].name
            decided = flip.scene, name, each.visible, each.cause, each.sample_ns, each.seq
            was_drawn, is_drawn = each.layer in before.visible, each.layer in flip.visible
            if (
                each is last[each.layer]
                and (each.visible or not flip.closed)
                and was_drawn != is_drawn == each.visible
            ):
                late = flip.flip_ns - self._period_ns > each.sample_ns + flip.margin_ns
                changes.append(
                    Change(*decided, flip.flip_ns, flip.margin_ns, late, flip.received_ns)
                )
            else:
                changes.append(Change(*decided))
        return changes
