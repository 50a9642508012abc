"""The experimenter's window: the participant's screen, small, with the AOIs and the gaze trace."""

import math
from dataclasses import replace
from itertools import groupby

from protocol.display import Gaze, Scene, Setup
from protocol.geometry import Aoi, Ellipse, Point, bounds
from protocol.marks import Figure, Layer, Lettering, Mark, Stroke
from protocol.monitor import Glimpse, Staged
from renderer.stage import Stage, View
from renderer.window_display import WindowDisplay

AOI_COLOR, GAZE_COLOR, _CAPTION_COLOR = (0, 200, 120), (255, 70, 70), (255, 200, 0)
_MOST_LABELS = 50
_CLOCK_HZ = 1000


class Monitor(WindowDisplay):
    def __init__(self, width_px: int, height_px: int, screen: int) -> None:
        own = Setup("window", width_px, height_px, screen=screen, immediate=True, cursor=True)
        super().__init__(own, lambda _: None, caption="gazeserver monitor")
        self._size_px, self._scale = (width_px, height_px), 1.0
        self._staged = Staged(own, Scene(0))
        self._stage = Stage(_CLOCK_HZ)

    def stage(self, staged: Staged) -> None:
        if staged == self._staged:
            return
        if staged.setup != self._staged.setup:
            self._fit(staged.setup)
        self._staged, scene = staged, staged.scene
        outlines = [self._outline(aoi, len(scene.aois) <= _MOST_LABELS) for aoi in scene.aois]
        self._stage = Stage(_CLOCK_HZ)
        self._stage.receive(replace(scene, layers=(*scene.layers, *outlines), schedule=()), 0)
        self._stage.flipped(self._stage.compose(0), 0, 0, 0)

    def _fit(self, setup: Setup) -> None:
        """In the same window: a new one would take the keyboard from the participant's."""
        from renderer.gpu import Gpu
        from renderer.painter import Painter

        self._scale = min(self._size_px[0] / setup.width_px, self._size_px[1] / setup.height_px)
        self._gpu = Gpu(self._window.size_px, self._window.corner_px, setup.background)
        self._painter = Painter(self._gpu, setup.folder, self._scale, lambda: None)

    def _outline(self, aoi: Aoi, is_labelled: bool) -> Layer:
        box, px = bounds(aoi.shape), 1 / self._scale
        marks: list[Mark] = [Figure(aoi.shape, AOI_COLOR, 1.5 * px)]
        if is_labelled:
            at_px = box.center[0], box.top - 9 * px
            marks.append(Lettering(aoi.name, at_px, 12 * px, AOI_COLOR, 400 * px))
        return Layer(tuple(marks), velocity_px_per_s=aoi.velocity_px_per_s)

    def show(self, glimpse: Glimpse) -> None:
        stage, scene = self._stage, self._staged.scene
        if glimpse.show.scene != scene.number:  # Its scene was dropped, and will come again.
            self.say(glimpse.caption)
            return
        for x_px, y_px in glimpse.trace_px:
            stage.receive(Gaze(0, x_px, y_px), 0)
        stage.receive(glimpse.show, 0)
        outlines = range(len(scene.layers), len(stage.scene.layers))
        view = stage.compose(glimpse.elapsed_ms)
        self.draw(view._replace(visible=(*glimpse.show.visible, *outlines)))
        self._finish([*self._trace(glimpse.trace_px)], glimpse.caption)

    def say(self, text: str) -> None:
        self.draw(View(self._stage.scene))
        self._finish([], text)

    def _trace(self, trace_px: tuple[Point, ...]) -> list[Mark]:
        px, marks = 1 / self._scale, list[Mark]()
        for is_lost, run in groupby(trace_px, lambda point: math.isnan(point[0])):
            points = tuple(dict.fromkeys(run))
            if not is_lost and len(points) > 1:
                marks.append(Stroke(points, GAZE_COLOR, 1.5 * px))
        if trace_px and not math.isnan(trace_px[-1][0]):
            marks.append(Figure(Ellipse(*trace_px[-1], 7 * px, 7 * px), GAZE_COLOR, 2 * px))
        return marks

    def _finish(self, marks: list[Mark], caption: str) -> None:
        setup, px = self._staged.setup, 1 / self._scale
        width_px, height_px = self._size_px[0] * px, self._size_px[1] * px
        edge = (0, setup.height_px), (setup.width_px, setup.height_px), (setup.width_px, 0)
        if setup.width_px < width_px - px or setup.height_px < height_px - px:
            marks.append(Stroke(edge, (128, 128, 128), px))
        at_px = width_px / 2, height_px - 20 * px
        self.overlay([*marks, Lettering(caption, at_px, 14 * px, _CAPTION_COLOR, width_px)])
        self.swap()
