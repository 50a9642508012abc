"""What the participant believes about the dots, from the time for which it really saw them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from protocol.clock import SECOND
from protocol.geometry import Ellipse, Point, Polygon, Rect, Shape, bounds
from protocol.marks import Dots, Figure, Lettering, Mark, Picture, Pixels, Stroke

# As shares of the count. They give about 71% right at 50 against 55 after a first glance, and
# 78% after sampling, as in Kaanders et al. 2022.
_LASTING_NOISE = 0.09
_NOISE_AFTER_A_SECOND = 0.05


@lru_cache(maxsize=1024)
def extent(mark: Mark) -> Rect:
    match mark:
        case Figure(shape):
            return bounds(shape)
        case Dots(points, size_px) | Stroke(points, _, size_px):
            box = bounds(Polygon(points or ((0, 0),)))
            return Rect(
                box.left - size_px, box.top - size_px, box.right + size_px, box.bottom + size_px
            )
        case Lettering(center=center, size_px=size_px):
            return bounds(Ellipse(*center, size_px, size_px))
        case Picture(box=box) | Pixels(box=box):
            return box


def within(point: Point, shape: Shape) -> bool:
    box = bounds(shape)
    return box.left <= point[0] < box.right and box.top <= point[1] < box.bottom


@dataclass
class _Impression:
    box: Rect
    mean: float
    seen_s: float = 0.0
    evidence: float = 0.0
    favour: float = 0.0


class Perception:
    """The memory of one trial."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._impressions: dict[Rect, _Impression] = {}

    def see(self, box: Rect, count: int, for_ns: int, favour_per_s: float) -> None:
        """Evidence accumulates, so its error falls with the root of the time seen."""
        normal, seen_s = self._random.normal, for_ns / SECOND
        if box not in self._impressions:
            self._impressions[box] = _Impression(box, normal(count, _LASTING_NOISE * count))
        impression = self._impressions[box]
        noise = _NOISE_AFTER_A_SECOND * count * math.sqrt(seen_s)
        impression.evidence += normal(impression.mean * seen_s, noise)
        impression.seen_s += seen_s
        impression.favour += favour_per_s * seen_s

    def best(self, targets: tuple[Shape, ...]) -> tuple[int, float] | None:
        """The target with the most dots, and the chance of being right. None if it saw no dots."""
        beliefs = [self._belief(target) for target in targets]
        known = [belief for belief in beliefs if belief]
        if not known or len(targets) < 2:
            return None
        # A patch that it never saw is as likely to hold more as fewer.
        typical = sum(count for count, _ in known) / len(known)
        guesses = [each or (typical + self._random.normal(), typical) for each in beliefs]
        second, first = sorted(range(len(guesses)), key=lambda i: guesses[i])[-2:]
        lead = guesses[first][0] - guesses[second][0]
        doubt = math.hypot(guesses[first][1], guesses[second][1]) or 1.0
        return first, 0.5 + math.erf(lead / doubt / math.sqrt(2)) / 2

    def _belief(self, target: Shape) -> tuple[float, float] | None:
        for each in reversed(self._impressions.values()):
            if within(each.box.center, target):
                count = each.evidence / each.seen_s
                error = math.hypot(_LASTING_NOISE, _NOISE_AFTER_A_SECOND / math.sqrt(each.seen_s))
                return count * (1 + each.favour), abs(count) * error
        return None
