"""One running phase: turns rules into what is shown, and flips into a ledger."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from gazeserver.engine.account import Account
from gazeserver.engine.changes import Cause, Changes
from gazeserver.engine.firings import Firings, hidden_at_first
from gazeserver.engine.plan import PhasePlan, Triggered
from gazeserver.kernels.rules import Watch
from protocol.clock import ns_from_ms
from protocol.codec import Message
from protocol.display import Flip, Show
from protocol.geometry import Point
from protocol.records import Marker, Started


class Phase:
    def __init__(
        self,
        plan: PhasePlan,
        number: int,
        rig: Started,
        emit: Callable[[Message], None],
        seqs: "count[int]",
    ) -> None:
        self.plan, self._rig, self._emit, self._seqs = plan, rig, emit, seqs
        self.scene = plan.scene(number, rig.display.frame_hz)
        self.watch = Watch(plan.rules, ns_from_ms(plan.blink_grace_ms), rig.screen)
        self._firings: Firings | None = None
        if len(self.watch.triggers):
            visible = set(self.scene.visible) - hidden_at_first(plan.rules)
            self.scene = replace(self.scene, visible=tuple(sorted(visible)))
            self._firings = Firings(plan.rules, self.watch.triggers, self.scene)
        self.uncounted = bytearray()
        self.account: Account | None = None
        self.start_ns: int | None = None
        self.end_ns: int | None = None
        self._changes = Changes(self.scene, rig.display.frame_hz)
        self._visible = set(self.scene.visible)
        self.drawn: tuple[int, ...] = ()  # As of the last flip.
        self._offsets_px: tuple[tuple[float, float, float], ...] = ()

    def on_switched(self, switched: int, cause: Cause, time_ns: int) -> list[Triggered]:
        """The path from a sample to the screen: the message leaves before any book-keeping."""
        if self.end_ns is not None:
            return []
        visible, reported = self._decide(switched)
        if visible != self._visible:
            self.show(visible, cause, time_ns)
        if self._firings:
            for marker in self._firings.on_switched(self.watch.switched[:switched], time_ns):
                self._emit(marker)
        return [Triggered(index, time_ns, self.watch.resting_px(index)) for index in reported]

    def rehearse(self) -> Show:
        """Goes through the motions of a change, to no effect."""
        return self._message(self._decide(1)[0], 0, 0)

    def _message(self, visible: set[int], seq: int, time_ns: int) -> Show:
        return Show(self.scene.number, seq, tuple(sorted(visible)), self._offsets_px, time_ns)

    def _decide(self, switched: int) -> tuple[set[int], list[int]]:
        """The ruled layers to draw now, and the rules that report."""
        visible, reported = self._visible.copy(), []
        for index in self.watch.switched[:switched]:
            if index < 0:
                rule = self.plan.rules[~index]
                visible.difference_update(rule.shows)
                visible.update(rule.hides)
                continue
            rule = self.plan.rules[index]
            visible.difference_update(rule.hides)
            visible.update(rule.shows)
            if rule.reports:
                reported.append(index)
        return visible, reported

    def show(self, visible: set[int], cause: Cause, time_ns: int) -> int:
        """Set which ruled layers are drawn, because of what happened at `time_ns`."""
        seq = next(self._seqs)
        self._emit(self._message(visible, seq, time_ns))
        self._changes.add(self._visible, visible, cause, time_ns, seq)
        self._visible = visible
        return seq

    def end_on(self, trigger: Triggered) -> None:
        """Call before closing on a trigger. Only a `Show` is timed, so it sends one."""
        assert self._firings
        self._firings.end_on(trigger.rule, self.show(self._visible, "gaze", trigger.time_ns))

    def place(self, layer: int, offset_px: Point, time_ns: int) -> None:
        """Draw a ruled layer this far from its own position."""
        others = [offset for offset in self._offsets_px if offset[0] != layer]
        self._offsets_px = (*others, (layer, *offset_px))
        self.show(self._visible | {layer}, "paradigm", time_ns)

    def on_flip(self, flip: Flip) -> bool:
        """Returns whether this flip started or ended the phase."""
        if flip.scene != self.scene.number or self.end_ns is not None:
            return False
        first = self.account is None
        if self.account is None:
            self.start_ns = flip.flip_ns
            self.watch.start(flip.flip_ns)
            self.account = Account(self.plan, self._rig, flip, self.uncounted, self._firings)
        for onset in self.plan.markers:
            was_on = onset.carried_over if first else onset.is_on(self.drawn)
            if not was_on and onset.is_on(flip.visible):
                self._emit(Marker(onset.text, flip.flip_ns, onset.code))
        self.drawn = flip.visible
        self.account.on_flip(flip)
        changes = self._changes.settle(flip)
        for record in *changes, *(self._firings.on_flip(flip, changes) if self._firings else ()):
            self._emit(record)
        if flip.closed:
            self.end_ns = flip.flip_ns
        return first or flip.closed
