"""Which moving thing a look is meant for. Looks are aimed at where things stood at first."""

from collections.abc import Iterable

from protocol.clock import SECOND
from protocol.display import Scene
from protocol.geometry import Point, Rect, Screen, bounds, enclosing
from replay.participant.perception import extent, within

_NEAR_DEG = 1.0  # A saccade that falls this short still finds its target.


class Pursuit:
    """One scene, from its first flip."""

    def __init__(self, screen: Screen, scene: Scene, start_ns: int) -> None:
        self._screen, self._scene, self._start_ns = screen, scene, start_ns
        self._moves = any(any(layer.velocity_px_per_s) for layer in scene.layers) or any(
            any(aoi.velocity_px_per_s) for aoi in scene.aois
        )

    def follow(self, aim_px: Point, visible: Iterable[int], now_ns: int) -> tuple[Point, Point]:
        """Where that spot is by now, and its velocity. What has left the screen is let go."""
        screen, velocity = self._screen, self._velocity(aim_px, visible) if self._moves else (0, 0)
        elapsed_s = (now_ns - self._start_ns) / SECOND
        at_px = aim_px[0] + velocity[0] * elapsed_s, aim_px[1] + velocity[1] * elapsed_s
        is_on_screen = within(at_px, Rect(0, 0, screen.width_px, screen.height_px))
        return (at_px, velocity) if is_on_screen else (aim_px, (0, 0))

    def _velocity(self, aim_px: Point, visible: Iterable[int]) -> Point:
        """That of the response's target there or, failing one, of the smallest thing drawn."""
        scene, targets = self._scene, set(self._scene.awaited.targets)
        awaited = [(bounds(a.shape), a.velocity_px_per_s) for a in scene.aois if a.shape in targets]
        drawn = [
            (enclosing([*map(extent, layer.marks)]), layer.velocity_px_per_s)
            for layer in (scene.layers[i] for i in visible)
            if layer.marks and not layer.follows_gaze
        ]
        for things, reach_px in (awaited, 0), (drawn, self._screen.size_px(_NEAR_DEG)):
            there = [
                (box.width * box.height, velocity)
                for box, velocity in things
                if abs(aim_px[0] - box.center[0]) <= box.width / 2 + reach_px
                and abs(aim_px[1] - box.center[1]) <= box.height / 2 + reach_px
            ]
            if there:
                return min(there)[1]
        return 0, 0
