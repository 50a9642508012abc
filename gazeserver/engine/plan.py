"""A phase as it is declared, in pixels and milliseconds."""

import math
from dataclasses import dataclass

from gazeserver.kernels.rule import Rule
from protocol.display import Awaited, Scene, Step
from protocol.geometry import Aoi, Point
from protocol.marks import Layer

BLINK_GRACE_MS = 150.0
VISIT_MS = 50.0


@dataclass(frozen=True, slots=True)
class Triggered:
    """A rule that reports has come on."""

    rule: int
    time_ns: int
    resting_px: Point


@dataclass(frozen=True, slots=True)
class TimedStep:
    duration_ms: float
    layers: tuple[int, ...] = ()

    def frames(self, frame_hz: float) -> int:
        """The nearest whole number, so equal durations are equal on screen; never none."""
        return max(1, math.floor(self.duration_ms * frame_hz / 1000 + 0.5))


@dataclass(frozen=True, slots=True)
class Onset:
    """A marker, sent whenever what these layers draw appears or, with none, at the first flip."""

    text: str
    code: int
    layers: tuple[int, ...] = ()
    carried_over: bool = False  # The phase before left it on screen.

    def is_on(self, visible: tuple[int, ...]) -> bool:
        return not self.layers or any(layer in visible for layer in self.layers)


@dataclass(frozen=True, slots=True, kw_only=True)
class PhasePlan:
    name: str
    layers: tuple[Layer, ...] = ()
    steps: tuple[TimedStep, ...] = ()  # With any, the phase ends when they do.
    rules: tuple[Rule, ...] = ()
    aois: tuple[Aoi, ...] = ()  # The rows of the ledger,
    aoi_layers: tuple[int, ...] = ()  # and for each the layer whose exposure counts (or -1).
    more_aoi_layers: tuple[tuple[int, int], ...] = ()  # A row, and a further layer that draws it.
    awaited: Awaited = Awaited()  # noqa: RUF009 (it is frozen)
    visible: tuple[int, ...] = ()
    markers: tuple[Onset, ...] = ()
    cover: tuple[int, ...] = ()  # Layers that hide all the others while drawn.
    blink_grace_ms: float = BLINK_GRACE_MS
    visit_ms: float = VISIT_MS
    itemised: bool = True  # List each visit, saccade and exposure: too many in a replay of hours.

    def scene(self, number: int, frame_hz: float) -> Scene:
        hidden_when_on = (layer for rule in self.rules for layer in rule.hides)
        return Scene(
            number,
            self.layers,
            tuple(Step(step.frames(frame_hz), step.layers) for step in self.steps),
            tuple(sorted({*self.visible, *hidden_when_on})),
            guarded=any(rule.shows or rule.hides for rule in self.rules)
            or any(layer.follows_gaze or layer.aperture for layer in self.layers),
            aois=self.aois,
            awaited=self.awaited,
            name=self.name,
        )
