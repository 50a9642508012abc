"""Puts a phase together from stimuli, and turns degrees into pixels on the way."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from gazeserver.engine.plan import Onset, PhasePlan, TimedStep
from gazeserver.kernels.rule import Rule
from gazeserver.paradigm.limits import ElementCount
from gazeserver.paradigm.locked import GazeMask, GazeWindow, Locked, parts_of, whole
from gazeserver.paradigm.stimuli import Stimulus, marks_of, off_screen
from gazeserver.paradigm.triggers import everywhere
from gazeserver.paradigm.words import Word
from protocol.display import Awaited
from protocol.geometry import Aoi, Point, Screen, Shape, bounds
from protocol.limits import MAX_AOIS, MAX_LAYERS
from protocol.marks import Color, Figure, Layer

# Gaze left on a target by the phase before must first be this far off it, for this long.
# Both exceed what tracker noise and the lid's sweep round a blink produce.
_LEAVE_DEG = 0.5
_LEAVE_MS = 100.0


def checked_ms(duration_ms: float) -> float:
    if isinstance(duration_ms, str | None) or not 0 <= duration_ms < float("inf"):
        raise ValueError(f"A duration is a number of ms, 0 or more; not {duration_ms!r:.40}.")
    return float(duration_ms)


class Draft:
    def __init__(
        self, name: str, screen: Screen, background: Color, backdrop: Iterable[Stimulus] = ()
    ) -> None:
        self.name, self.screen = name, screen
        self._blank = Figure(whole(screen), background)
        self.layers: list[Layer] = []
        self.steps: list[TimedStep] = []
        self.rules: list[Rule] = []
        self.markers: list[Onset] = []  # Besides those of its stimuli.
        self.awaited = Awaited()
        self.visible: tuple[int, ...] = ()  # Ruled layers that are drawn at first.
        self.rows: dict[Stimulus, int] = {}  # Each watched stimulus's row in the ledger.
        self._aois: list[Aoi] = []
        self._layer_of: dict[Stimulus, int] = {}
        self._layers_with: dict[Stimulus, list[int]] = {}  # Its own, and those it is a part of.
        self._names: dict[Stimulus, str] = {}
        self._name_counts: Counter[str] = Counter()
        self._elements = ElementCount()
        self._backdrop = {self.draw(each, stays=True) for each in backdrop}

    def draw(
        self, drawn: Stimulus, stays: bool = False, timed: bool = False, ruled: bool = False
    ) -> int:
        """A stimulus's layer. Flags are as in `Layer`, and add to those of earlier calls."""
        if drawn not in self._layer_of:
            self._add_layer(drawn)
        number = self._layer_of[drawn]
        layer = self.layers[number]
        self.layers[number] = replace(
            layer,
            stays=layer.stays or stays,
            timed=layer.timed or (timed and number not in self._backdrop),
            ruled=layer.ruled or ruled,
        )
        return number

    def _add_layer(self, drawn: Stimulus) -> None:
        name, number = self._name_of(drawn), len(self.layers)
        if number == MAX_LAYERS:
            raise ValueError(f"A phase can hold {MAX_LAYERS} stimuli. Join some in a Group.")
        self._layers_with.setdefault(drawn, []).append(number)
        for part in parts_of(drawn):
            if isinstance(part, Locked):
                raise ValueError(f"A {type(part).__name__} cannot be part of another stimulus.")
            if any(part.velocity_deg_per_s) and part.velocity_deg_per_s != drawn.velocity_deg_per_s:
                raise ValueError(f"A part of {name!r} cannot move alone. Give the whole its speed.")
            if part.marker:
                self._name_of(part)  # Namesakes are numbered in the order of drawing.
            self._layers_with.setdefault(part, []).append(number)
        marks, aperture = tuple(self._elements.of(marks_of(drawn, self.screen))), None
        if isinstance(drawn, GazeWindow):
            marks, aperture = (self._blank, *marks), drawn.aperture(self.screen)
        self._layer_of[drawn] = number
        self.layers.append(
            Layer(
                marks,
                name,
                velocity_px_per_s=self._velocity_px_per_s(drawn),
                follows_gaze=isinstance(drawn, GazeMask),
                aperture=aperture,
            )
        )

    def stimuli_on(self, layers: Collection[int]) -> list[Stimulus]:
        return [each for each, layer in self._layer_of.items() if layer in layers]

    def watch(self, watched: Stimulus, area: Shape | None = None) -> Aoi:
        """Give a stimulus a row in the ledger, whether or not it is drawn."""
        if watched not in self.rows:
            if len(self._aois) == MAX_AOIS:
                raise ValueError(f"A phase can watch {MAX_AOIS} AOIs.")
            name, velocity = self._name_of(watched), self._velocity_px_per_s(watched)
            if layers := self._carriers(watched):  # A part moves with its whole.
                velocity = self.layers[self._layer_of.get(watched, layers[0])].velocity_px_per_s
            self.rows[watched] = len(self._aois)
            self._aois.append(Aoi(name, area or watched.area(self.screen), velocity))
        return self._aois[self.rows[watched]]

    def add_rule(self, watched: Stimulus, area: Shape | None = None, **terms: Any) -> Aoi:
        """`terms` are as in `Rule`."""
        aoi = self._on_screen(self.watch(watched, area))
        self.rules.append(Rule(aoi, **terms))
        checked_ms(self.rules[-1].dwell_ms)
        return aoi

    def add_answer(self, target: Stimulus, hold_ms: float, **terms: Any) -> Aoi:
        """A rule that reports once gaze has come to the target from outside, and held there."""
        return self.add_rule(
            target,
            reports=True,
            dwell_ms=hold_ms,
            from_first_flip=True,
            away_ms=_LEAVE_MS,
            away_px=self.screen.size_px(_LEAVE_DEG),
            **terms,
        )

    def place(self, name: str, area: Stimulus | Shape) -> Aoi:
        """A trigger's AOI. A stimulus gets a row in the ledger too."""
        aoi = self._on_screen(self.watch(area)) if isinstance(area, Stimulus) else Aoi("", area)
        return replace(aoi, name=name)

    def layer_of(self, drawn: Stimulus) -> int:
        """The first of the layers that draw it."""
        if not (layers := self._carriers(drawn)):
            raise ValueError(f"The phase {self.name!r} never draws {self._name_of(drawn)!r}.")
        return layers[0]

    def _carriers(self, shown: Stimulus) -> list[int]:
        """The layers that put a stimulus on screen."""
        return self._layers_with.get(shown.source if isinstance(shown, Word) else shown, [])

    def _on_screen(self, aoi: Aoi) -> Aoi:
        box, screen = bounds(aoi.shape), self.screen
        on_screen = min(
            box.right, box.bottom, screen.width_px - box.left, screen.height_px - box.top
        )
        if on_screen <= 0 and not any(aoi.velocity_px_per_s):
            raise off_screen(f"The AOI {aoi.name!r} lies", screen)
        return aoi

    def add_step(self, duration_ms: float, layers: tuple[int, ...] = ()) -> None:
        if checked_ms(duration_ms):
            self.steps.append(TimedStep(float(duration_ms), layers))

    def plan(
        self, blink_grace_ms: float, visit_ms: float, on_screen: Iterable[Stimulus] = ()
    ) -> PhasePlan:
        layers, rules = tuple(self.layers), tuple(self.rules)
        cover: tuple[int, ...] = ()
        if policies := {each.when_lost for each in self._layer_of if isinstance(each, Locked)}:
            # A window or mask left behind by lost gaze would give away what it is there to hide.
            cover = (len(layers),) if "blank" in policies else ()
            layers += (Layer((self._blank,), "gaze lost", ruled=True),) * len(cover)
            rules += (Rule(Aoi("gaze", everywhere(self.screen)), hides=cover),)
        carriers = [self._carriers(each) or [-1] for each in self.rows]
        return PhasePlan(
            name=self.name,
            layers=layers,
            steps=tuple(self.steps),
            rules=rules,
            aois=tuple(self._aois),
            aoi_layers=tuple(each[0] for each in carriers),
            more_aoi_layers=tuple((row, i) for row, each in enumerate(carriers) for i in each[1:]),
            awaited=self.awaited,
            visible=self.visible,
            markers=(*self._onsets(on_screen), *self.markers),
            cover=cover,
            blink_grace_ms=blink_grace_ms,
            visit_ms=visit_ms,
        )

    def _onsets(self, on_screen: Iterable[Stimulus]) -> list[Onset]:
        carried_over = {part for each in on_screen for part in (each, *parts_of(each))}
        return [
            Onset(self._name_of(each), each.marker, tuple(layers), each in carried_over)
            for each, layers in self._layers_with.items()
            if each.marker
        ]

    def _name_of(self, named: Stimulus) -> str:
        if not isinstance(named, Stimulus):
            raise TypeError(f"Expected a stimulus such as Text or Circle, not {named!r:.40}.")
        if named not in self._names:
            name = named.name or type(named).__name__.lower()
            self._name_counts[name] += 1
            count = self._name_counts[name]
            self._names[named] = name if count == 1 else f"{name}#{count}"
        return self._names[named]

    def _velocity_px_per_s(self, moving: Stimulus) -> Point:
        """Constant on the screen, and as stated when passing its centre."""
        px_per_deg = self.screen.size_px(1e-3) * 1e3
        across, up = (moving.source if isinstance(moving, Word) else moving).velocity_deg_per_s
        return across * px_per_deg, -up * px_per_deg if up else 0.0
