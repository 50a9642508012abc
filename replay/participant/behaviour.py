"""What the participant does about each kind of awaited response."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from protocol.display import Awaited
from protocol.geometry import Ellipse, Point, Polygon, Rect, Screen, Shape, bounds
from replay.participant.perception import Perception, within
from replay.participant.policy import Policy

_VISIT_MS = 850  # The mean stay on one of two patches: about five switches in six seconds.
_GLANCE_MS = 15  # It notices a change on screen only between acts.
_BLINKS_FOR_MS = 1000  # Of a hold. After that it keeps its eyes open, as people learn to.
_REFLEX_ERRORS = 0.15  # The share of antisaccades that first go to the target.


class Act(NamedTuple):
    """Look somewhere, or with None at what is newest on screen, while holding a key."""

    at_px: Point | None
    for_ms: float
    key: str = ""
    may_blink: bool = True


Acts = Iterator[Act]


def _widest_span(polygon: Polygon, y_px: float) -> Rect | None:
    """The longest stretch inside the polygon at this height."""
    crossings_px = sorted(
        x1 + (x2 - x1) * (y_px - y1) / (y2 - y1)
        for (x1, y1), (x2, y2) in pairwise((*polygon.corners, polygon.corners[0]))
        if (y1 > y_px) != (y2 > y_px)
    )
    pairs = zip(crossings_px[::2], crossings_px[1::2], strict=True)
    spans = [Rect(left, y_px, right, y_px) for left, right in pairs]
    return max(spans, key=lambda span: span.width, default=None)


class Behaviour:
    """The course of one trial."""

    def __init__(self, screen: Screen, random: np.random.Generator, policy: Policy) -> None:
        self._screen, self._random, self._policy = screen, random, policy
        self.perception = Perception(random)
        self.at_px = screen.point_px(0, 0)
        self.appeared: list[Rect] = []  # What came on together last, in this scene.
        self._glances = count(int(random.integers(60)))
        self._chosen: Shape | None = None
        self._chance_right: float | None = None

    def glance(self) -> Point | None:
        """A spot on what appeared last. Of several things, each has its turn."""
        if not self.appeared:
            return None
        return self.spot_in(self.appeared[next(self._glances) % len(self.appeared)])

    def respond(self, awaited: Awaited) -> Acts:
        """Never runs out: a response that was not taken is made again."""
        if awaited.after_ms:
            yield Act(None, awaited.after_ms)
        match awaited.kind:
            case "fixate":
                yield from self._hold(self.spot_in(awaited.targets[0], 0.1), math.inf)
            case "choose":
                yield from self._choose(awaited)
            case "rate":
                yield from self._rate(awaited)
            case "sample":
                yield from self._sample(awaited)
            case "read":
                yield from self._read(awaited)
            case "look" | "look_away":
                yield from self._orient(awaited)
        while True:
            yield Act(None, self._about(700 if awaited.keys else 230))
            if awaited.keys:
                yield Act(None, 80, awaited.keys[-1])

    def spot_in(self, shape: Shape, spread: float = 0.45) -> Point:
        box = bounds(shape)
        y, (across, down) = box.center[1], self._random.uniform(-spread, spread, 2).tolist()
        y += down * box.height / 2
        if isinstance(shape, Polygon):  # Its box's centre may lie outside it.
            box = _widest_span(shape, y) or box
        return box.center[0] + across * box.width / 2, y

    def _about(self, mean_ms: float) -> float:
        return self._random.gamma(9, mean_ms / 9)

    def _hold(self, at_px: Point, for_ms: float) -> Acts:
        """In short acts, so that it notices the next screen."""
        held_ms = 0
        while held_ms < for_ms:
            yield Act(at_px, 150, may_blink=held_ms < _BLINKS_FOR_MS)
            held_ms += 150

    def _clear_of(self, targets: tuple[Shape, ...]) -> Point:
        screen = self._screen
        shares = (0.5, 0.35, 0.65, 0.02, 0.98)
        spots = ((x * screen.width_px, y * screen.height_px) for y in shares for x in shares)
        reach_px = screen.size_px(1)
        boxes = [bounds(target) for target in targets]
        grown = [Ellipse(*b.center, b.width / 2 + reach_px, b.height / 2 + reach_px) for b in boxes]
        clear = (spot for spot in spots if not any(within(spot, each) for each in grown))
        return next(clear, (screen.width_px / 2, -2 * reach_px))

    def _answer_by_gaze(
        self, aim: Callable[[], Point], targets: tuple[Shape, ...], think_ms: float
    ) -> Acts:
        """If that is not taken, it looks right off the screen, aims anew and holds for longer."""
        away_px = self._clear_of(targets)
        for tries in count():
            yield Act(away_px, 150 + think_ms)
            yield from self._hold(aim(), 2000 * 2**tries)
            away_px = self._screen.width_px / 2, -self._screen.width_px

    def _read(self, awaited: Awaited) -> Acts:
        """It skips short words, looks twice at long ones, and now and then goes back."""
        random, words = self._random, [bounds(target) for target in awaited.targets]
        for before, word in zip([None, *words], words, strict=False):
            width_deg = self._screen.size_deg(word.width)
            if before and random.random() > 0.4 * width_deg:
                continue
            for _ in range(1 + (random.random() < 0.08 * width_deg)):
                spot_px = word.center[0] + random.normal(0, word.width / 6), word.center[1]
                yield Act(spot_px, self._about(220))
            if before and random.random() < 0.1:
                yield Act(before.center, self._about(200))
        while awaited.keys:
            yield Act(self.at_px, self._about(300))
            yield Act(None, 80, awaited.keys[-1])

    def _orient(self, awaited: Awaited) -> Acts:
        """It holds still until something appears, then looks there or to the other side."""
        random, noticed, idle_ms = self._random, None, 0
        while not awaited.keys or idle_ms < 1500:
            if not self.appeared or self.appeared is noticed:
                idle_ms += _GLANCE_MS
                yield Act(self.at_px, _GLANCE_MS)
                continue
            noticed, idle_ms = self.appeared, 0
            goal_px = x_px, y_px = noticed[-1].center
            yield Act(self.at_px, self._about(45))
            if awaited.kind == "look_away":
                reflex = random.random() < _REFLEX_ERRORS
                yield from (
                    self._saccade_to(goal_px) if reflex else [Act(self.at_px, self._about(90))]
                )
                goal_px = self._screen.width_px - x_px, self._screen.height_px - y_px
            for _ in "primary", "corrective":
                if self.appeared is noticed:
                    yield from self._saccade_to(goal_px)

    def _saccade_to(self, goal_px: Point) -> Acts:
        """Saccades fall about a tenth short."""
        if math.dist(self.at_px, goal_px) > self._screen.size_px(0.7):
            (from_x, from_y), (x, y), gain = self.at_px, goal_px, self._random.normal(0.92, 0.05)
            yield Act(
                (from_x + gain * (x - from_x), from_y + gain * (y - from_y)), self._about(130)
            )

    def _choose(self, awaited: Awaited) -> Acts:
        options = len(awaited.keys if awaited.by_key else awaited.targets)
        best = self.perception.best(awaited.targets)
        index, self._chance_right = best or (int(self._random.integers(options)), None)
        self._chosen = awaited.targets[index] if awaited.targets else None
        think_ms = self._about(300 + 1400 * (1 - (self._chance_right or 0.8)))
        if not awaited.by_key:
            aim = partial(self.spot_in, awaited.targets[index], 0.3)
            yield from self._answer_by_gaze(aim, awaited.targets, think_ms)
        while True:
            yield Act(None, think_ms)
            yield Act(None, 80, awaited.keys[index])

    def _rate(self, awaited: Awaited) -> Acts:
        """Its chance of being right or, where there was nothing to count, anything."""
        random, line = self._random, bounds(awaited.targets[0])
        felt = random.normal(self._chance_right, 0.06) if self._chance_right else random.random()
        fraction = min(0.99, max(0.01, felt))
        at_px = line.left + fraction * line.width, line.center[1]
        if not awaited.by_key:
            reach = Ellipse(*line.center, line.width, self._screen.size_px(4))
            yield from self._answer_by_gaze(lambda: at_px, (reach,), self._about(100))
        yield Act(at_px, self._about(250))
        travel = fraction - awaited.start
        if awaited.speed_per_s:
            yield Act(at_px, 1000 * abs(travel) / awaited.speed_per_s, awaited.keys[travel > 0])

    def _sample(self, awaited: Awaited) -> Acts:
        random, targets = self._random, awaited.targets
        weights = np.ones(len(targets))
        chosen = [self._chosen and within(bounds(t).center, self._chosen) for t in targets]
        if len(targets) > 1 and any(chosen):
            share = min(0.95, max(0.05, self._policy(2 * (self._chance_right or 0.5) - 1)))
            weights[chosen.index(True)] = share / (1 - share) * (len(targets) - 1)
        weights /= weights.sum()
        # With a key to end the phase, it stops once it has seen everything once or twice.
        endless = awaited.by_key or not awaited.keys
        first = int(random.choice(len(targets), p=weights)) if targets else 0
        for visit in count() if endless and targets else range(len(targets) * 3 // 2):
            index = (first + visit) % len(targets)
            left_ms = random.gamma(5, _VISIT_MS * len(targets) * weights[index] / 5)
            if awaited.by_key:
                yield Act(self.spot_in(targets[index]), 60, awaited.keys[index])
            elif random.random() < 0.4:
                yield Act(self._clear_of(targets), self._about(200))
            while left_ms > 0:
                fixation_ms = self._about(300)
                yield Act(self.spot_in(targets[index]), max(80, min(fixation_ms, left_ms)))
                left_ms -= fixation_ms
