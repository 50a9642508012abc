"""The program behind `replay`: one phase, with a patch of dots in each AOI while gaze is there."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gazeserver.engine.plan import PhasePlan
from gazeserver.kernels.rule import Rule
from gazeserver.paradigm.dots import scatter_in_disc
from protocol.display import Key
from protocol.geometry import Aoi, Ellipse, Polygon, Shape, bounds
from protocol.marks import Dots, Figure, Layer
from protocol.records import Finished, Operator
from protocol.tracker import GazeEnded

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine, Event

_DOT_SHARE = 0.07  # Of the AOI's shorter side.
# In a disc that reaches the corners of the square from -1 to 1.
_PATTERN = math.sqrt(2) * np.array(scatter_in_disc(80, 0.11, np.random.default_rng(0)))


class _Stopped(Exception):
    pass


def fill_with_dots(shape: Shape) -> Dots:
    box = bounds(shape)
    diameter_px = max(1.0, _DOT_SHARE * min(box.width, box.height))
    reach = np.linalg.norm(_PATTERN, 2 if isinstance(shape, Ellipse) else np.inf, axis=1)
    half_size = np.maximum(0, np.array([box.width, box.height]) / 2 - diameter_px)
    centers = [(x, y) for x, y in (_PATTERN[reach <= 1] * half_size + box.center).tolist()]
    if isinstance(shape, Polygon):
        from gazeserver.kernels.regions import contains, pack_regions

        regions = pack_regions((Aoi("", shape),))
        centers = [at for at in centers if contains(regions, 0, *at, 0, 0.0)]
    return Dots(tuple(centers), diameter_px, (255, 255, 255))


def reveal_plan(aois: tuple[Aoi, ...], blink_grace_ms: float, visit_ms: float) -> PhasePlan:
    patches = [Layer((fill_with_dots(aoi.shape),), aoi.name, ruled=True) for aoi in aois]
    outlines = Layer(tuple(Figure(aoi.shape, (90, 90, 90), 1) for aoi in aois), "outlines")
    return PhasePlan(
        name="replay",
        layers=(*patches, outlines),
        rules=tuple(Rule(aoi, shows=(i,)) for i, aoi in enumerate(aois)),
        aois=aois,
        aoi_layers=tuple(range(len(aois))),
        blink_grace_ms=blink_grace_ms,
        visit_ms=visit_ms,
        itemised=False,
    )


def _stop_on_request(event: "Event") -> None:
    match event:
        case Key("escape", down=True):
            raise _Stopped("Stopped by Esc.")
        case Operator("abort", reason=reason):
            raise _Stopped(reason)


async def reveal_until_gaze_ends(plan: PhasePlan, engine: "Engine") -> Finished:
    engine.supervise = _stop_on_request
    try:
        engine.open(plan)
        await engine.started()
        await engine.record(True)  # Only now, so that the ledger holds the very first sample.
        while not isinstance(await engine.wait(), GazeEnded):
            pass
        await engine.close()
    except _Stopped as stopped:
        return Finished(str(stopped), {})
    return Finished("", {})
