"""A continuous rating scale, set by gaze or by keys."""

from collections.abc import Iterable

from gazeserver.engine.plan import Triggered
from gazeserver.paradigm.base import RigBase, T, must_await
from gazeserver.paradigm.definition import S
from gazeserver.paradigm.draft import Draft, checked_ms
from gazeserver.paradigm.keys import key_names
from gazeserver.paradigm.results import Response
from gazeserver.paradigm.stimuli import (
    Paint,
    Position,
    Rectangle,
    Size,
    Stimuli,
    Stimulus,
    Text,
    box_px,
    fits,
    off_screen,
    rgb,
    stimulus,
)
from protocol.clock import MS, NEVER_NS, SECOND, ns_from_ms
from protocol.display import Awaited, Key
from protocol.geometry import Rect, Screen, Shape
from protocol.marks import Mark, Stroke

_SETTLE_MS = 100.0  # The marker goes where gaze has rested this long, not where it passes.


@stimulus
class Scale(Stimulus):
    """A horizontal line with a tick under each label, evenly spaced from `low` to `high`."""

    center_deg: Position = (0.0, -8.0)
    width_deg: Size = 24.0
    low: float = 0.0
    high: float = 100.0
    labels: tuple[str, ...] = ("0", "50", "100")
    color: Paint = "white"
    marker_color: Paint = "orange"
    reach_deg: Size = 2.0  # Gaze this near the line is on the scale.

    def line_px(self, screen: Screen) -> Rect:
        return box_px(screen, self.center_deg, self.width_deg, 0.7)

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        line, color, line_px = self.line_px(screen), rgb(self.color), screen.size_px(0.08)
        if not fits(line, screen):  # Some ratings could not be given.
            raise off_screen(f"The scale at {self.center_deg} reaches", screen)
        _, y = line.center
        marks: list[Mark] = [Stroke(((line.left, y), (line.right, y)), color, line_px)]
        for i, label in enumerate(self.labels):
            x = line.left + line.width * i / max(1, len(self.labels) - 1)
            marks.append(Stroke(((x, line.top), (x, line.bottom)), color, line_px))
            below_deg = screen.point_deg(x, y + screen.size_px(1.2))
            marks += Text(label, below_deg, 0.7, self.color).marks(screen) if label else ()
        return tuple(marks)

    def outline(self, screen: Screen) -> Shape:
        line, reach_px = self.line_px(screen), screen.size_px(self.reach_deg)
        _, y = line.center
        return Rect(line.left - reach_px, y - reach_px, line.right + reach_px, y + reach_px)

    def pointer(self, screen: Screen, fraction: float) -> Rectangle:
        line = self.line_px(screen)
        at_deg = screen.point_deg(line.left + fraction * line.width, line.center[1])
        return Rectangle(at_deg, 0.25, 1.2, color=self.marker_color, name="marker")

    def value(self, fraction: float) -> float:
        """To a thousandth of the scale, which is finer than a pixel or two."""
        return round(self.low + round(fraction, 3) * (self.high - self.low), 9)


def _on_scale(fraction: float) -> float:
    return min(1.0, max(0.0, fraction))


class Rating(RigBase[S, T]):
    @must_await
    async def rate_by_gaze(
        self,
        scale: Scale,
        hold_ms: float = 700,
        steady_deg: float = 1.0,
        also: Stimuli = None,
        name: str = "rating",
    ) -> Response[float]:
        """A marker goes where gaze rests on the scale. Resting there for `hold_ms` confirms it."""
        draft, marker, line = self._draft_scale(scale, also, name)
        for dwell_ms in min(_SETTLE_MS, hold_ms), hold_ms:
            draft.add_answer(scale, dwell_ms, steady_px=self.screen.size_px(steady_deg))
        draft.awaited = Awaited("rate", (line,))
        phase, start_ns = await self._attempt.open(draft)
        while True:
            event = await self._engine.wait()
            if isinstance(event, Triggered):
                if event.rule == 1:
                    break
                fraction = _on_scale((event.resting_px[0] - line.left) / line.width)
                phase.place(marker, (fraction * line.width, 0.0), event.time_ns)
        ledger = await self._attempt.close(draft)
        return Response(scale.value(fraction), (event.time_ns - start_ns) / MS, ledger)

    @must_await
    async def rate_by_key(
        self,
        scale: Scale,
        keys: Iterable[str] = ("left", "right", "down"),
        start: float = 0.5,
        speed_per_s: float = 0.6,
        lockout_ms: float = 200,
        also: Stimuli = None,
        name: str = "rating",
    ) -> Response[float]:
        """The first two keys move the marker while held, and the third confirms.

        `start` and `speed_per_s` are in lengths of the scale.
        """
        if len(names := key_names(keys)) != 3:
            raise ValueError("A rating takes three keys: to lower, to raise and to confirm.")
        if not abs(speed_per_s) < float("inf"):
            raise ValueError(f"speed_per_s is in lengths of the scale a second, not {speed_per_s}.")
        lower, higher, confirm = names
        shown = start = _on_scale(float(start))
        draft, marker, line = self._draft_scale(scale, also, name, start)
        draft.visible = (marker,)
        draft.awaited = Awaited(
            "rate", (line,), names, True, start, speed_per_s, checked_ms(lockout_ms)
        )
        phase, start_ns = await self._attempt.open(draft)
        live_ns = start_ns + ns_from_ms(lockout_ms)
        frame_ns = round(SECOND / self._engine.rig.display.refresh_hz)
        held: set[str] = set()
        # Travel counts from the last key's own stamp, so neither a slow frame nor a key that
        # is reported late changes the rating.
        at_key, key_ns, step_ns = start, live_ns, NEVER_NS
        while True:
            event = await self._engine.wait(step_ns)
            key = event if isinstance(event, Key) and event.name in names else None
            if event and not key:
                continue
            time_ns = max(key.time_ns, key_ns) if key else step_ns
            velocity_per_s = ((higher in held) - (lower in held)) * speed_per_s
            fraction = _on_scale(at_key + velocity_per_s * (time_ns - key_ns) / SECOND)
            if fraction != shown:
                shown = fraction
                phase.place(marker, ((fraction - start) * line.width, 0.0), time_ns)
            if key:
                at_key, key_ns = fraction, time_ns
                if key.name != confirm:
                    (held.add if key.down else held.discard)(key.name)
                elif key.down and key.time_ns >= live_ns:
                    ledger = await self._attempt.close(draft, key)
                    return Response(scale.value(fraction), (time_ns - live_ns) / MS, ledger)
            step_ns = time_ns + frame_ns if held else NEVER_NS

    def _draft_scale(
        self, scale: Scale, also: Stimuli, name: str, start: float = 0.0
    ) -> tuple[Draft, int, Rect]:
        draft = self._draft(name, also)
        draft.draw(scale)
        marker = draft.draw(scale.pointer(self.screen, start), ruled=True)
        return draft, marker, scale.line_px(self.screen)
