"""Turns views into pixels, repainting only what differs from the view before."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from protocol.display import Scene
from protocol.geometry import Point
from protocol.marks import Figure, Mark
from renderer.display import Chore
from renderer.gpu import Box, Gpu, Texture
from renderer.sprites import WHITE
from renderer.stage import View
from renderer.textures import TextureCache

_MOST_BOXES = 6  # More damaged boxes than this are repainted as one.
_BAND_PX = 128  # A large mark is rehearsed in bands, so that no step takes long.
_ORIGIN = (0.0, 0.0)


class _Sheet:
    """A scene's textures, and the canvas that holds one view of it."""

    def __init__(self, gpu: Gpu, canvas: int, scale: float, scene: Scene, textures: list[Texture]):
        """`textures` has each layer's marks, then the apertures of those layers that have one."""
        self._gpu, self.canvas, self._scale = gpu, canvas, scale
        self.scene, self.textures = scene, textures
        self._owners = [i for i, layer in enumerate(scene.layers) for _ in layer.marks]
        opened = [i for i, layer in enumerate(scene.layers) if layer.aperture]
        self._apertures = dict(zip(opened, textures[len(self._owners) :], strict=True))
        self._firsts = np.cumsum([0, *(len(layer.marks) for layer in scene.layers)]).tolist()
        # A row for each of left, top, right and bottom; a column for each mark.
        boxes = [_box(texture, _ORIGIN) for texture in textures[: len(self._owners)]]
        self._home = np.array(boxes, np.int64).reshape(-1, 4).T.copy()
        self._boxes = self._home.copy()
        self.view = View(scene)
        self._visible: set[int] = set()
        self._offsets_px: dict[int, Point] = {}
        self._gaze_px = _ORIGIN

    def turn_to(self, view: View) -> list[Box]:
        """Make `view` the one to paint. Returns the boxes in which it differs from the last."""
        scale, before = self._scale, self.view
        visible = self._visible if view.visible == before.visible else set(view.visible)
        offsets_px = {i: (x * scale, y * scale) for i, (x, y) in view.offsets_px}
        moved = {i for i, _ in offsets_px.items() ^ self._offsets_px.items()}
        changed = moved | (set() if visible is self._visible else visible ^ self._visible)
        if view.gaze_px != before.gaze_px:
            changed.update(self._apertures)

        damage = [self._extent(i) for i in changed & self._visible]
        self.view, self._visible, self._offsets_px = view, visible, offsets_px
        if view.gaze_px:
            self._gaze_px = view.gaze_px[0] * scale, view.gaze_px[1] * scale
        for i in moved:
            x_px, y_px = offsets_px.get(i, _ORIGIN)
            shift = [[math.floor(x_px)], [math.floor(y_px)], [math.ceil(x_px)], [math.ceil(y_px)]]
            marks = slice(self._firsts[i], self._firsts[i + 1])
            self._boxes[:, marks] = self._home[:, marks] + shift
        damage += [self._extent(i) for i in changed & visible]
        return _merged([box for each in damage if (box := _overlap(each, self._gpu.whole))])

    def _extent(self, layer: int) -> Box:
        if layer in self._apertures:
            return _box(self._apertures[layer], self._gaze_px)
        lefts, tops, rights, bottoms = self._boxes[
            :, self._firsts[layer] : self._firsts[layer + 1]
        ].tolist()
        return (min(lefts), min(tops), max(rights), max(bottoms)) if lefts else (0, 0, 0, 0)

    def paint(self, box: Box) -> Iterator[None]:
        """Repaint a box of the canvas, one mark a step."""
        gpu, (lefts, tops, rights, bottoms) = self._gpu, self._boxes
        gpu.aim(self.canvas, box)
        gpu.clear()
        touching = (lefts < box[2]) & (tops < box[3]) & (rights > box[0]) & (bottoms > box[1])
        for mark in touching.nonzero()[0].tolist():
            layer = self._owners[mark]
            if layer not in self._visible:
                continue
            offset_px = self._offsets_px.get(layer, _ORIGIN)
            if layer not in self._apertures:
                gpu.quad(self.textures[mark], offset_px)
            elif opening := _overlap(self._extent(layer), box):
                gpu.aim(self.canvas, opening)
                gpu.quad(self.textures[mark], offset_px, self._apertures[layer], self._gaze_px)
                gpu.aim(self.canvas, box)
            yield


class Painter:
    def __init__(self, gpu: Gpu, folder: str, scale: float, wake: Callable[[], None]) -> None:
        self._gpu, self._scale = gpu, scale
        self._cache = TextureCache(gpu, folder, scale, wake)
        # The next scene is painted on the spare canvas while this one is still on screen.
        self._spare_canvas = gpu.new_canvas()
        self._sheet = _Sheet(gpu, gpu.new_canvas(), scale, Scene(0), [])
        self._rehearsed: _Sheet | None = None
        self._back_is_stale = True

    def prepare(self, marks: Iterable[Mark]) -> Chore:
        return self._cache.fetch(marks)

    def rehearse(self, view: View) -> Chore:
        gpu, layers = self._gpu, view.scene.layers
        marks = view.scene.marks
        marks += [Figure(layer.aperture, WHITE) for layer in layers if layer.aperture]
        textures: list[Texture] = []
        self._rehearsed = None
        yield from self._cache.fetch(marks, textures)
        sheet = _Sheet(gpu, self._spare_canvas, self._scale, view.scene, textures)
        yield True
        sheet.turn_to(view)
        width, height = gpu.size_px
        for top in range(0, height, _BAND_PX):
            band = 0, top, width, min(top + _BAND_PX, height)
            for _ in sheet.paint(band):
                gpu.finish()
                yield True
                gpu.aim(sheet.canvas, band)
        self._rehearsed = sheet

    def draw(self, view: View) -> None:
        """Bring the back buffer up to `view`, and wait until that is done."""
        if view.scene is not self._sheet.scene:
            self._open(view)
        gpu, sheet = self._gpu, self._sheet
        damage = [] if view == sheet.view else sheet.turn_to(view)
        for box in damage:
            for _ in sheet.paint(box):
                pass
        if self._back_is_stale:
            damage, self._back_is_stale = [gpu.whole], False
        for box in damage:
            gpu.show(sheet.canvas, box)
        if damage:
            gpu.finish()

    def _open(self, view: View) -> None:
        if not self._rehearsed or self._rehearsed.scene is not view.scene:
            for can_go_on in self.rehearse(view):
                if not can_go_on:
                    time.sleep(0.0002)
        assert self._rehearsed
        self._spare_canvas, self._sheet = self._sheet.canvas, self._rehearsed
        self._rehearsed, self._back_is_stale = None, True
        self._cache.keep_only(self._sheet.textures)

    def overlay(self, marks: Iterable[Mark]) -> None:
        self._gpu.aim(0, self._gpu.whole)
        for mark in marks:
            texture = self._gpu.upload(self._cache.rasterize(mark))
            self._gpu.quad(texture)
            self._gpu.delete(texture)

    def swapped(self) -> None:
        """A swap leaves the back buffer undefined."""
        self._back_is_stale = True


def _box(texture: Texture, offset_px: Point) -> Box:
    left, top = texture.left + offset_px[0], texture.top + offset_px[1]
    right, bottom = left + texture.width, top + texture.height
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def _overlap(a: Box, b: Box) -> Box | None:
    box = max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
    return box if box[0] < box[2] and box[1] < box[3] else None


def _merged(boxes: list[Box]) -> list[Box]:
    """A layer that has moved a little damages nearly the same box twice."""
    if len(boxes) > _MOST_BOXES or (len(boxes) == 2 and _overlap(*boxes)):
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return [(min(lefts), min(tops), max(rights), max(bottoms))]
    return boxes
