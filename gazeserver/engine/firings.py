"""The triggers of one phase: arms them, and matches each that fired with its flip and saccade."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from gazeserver.kernels.rule import Rule, Trigger
from protocol.clock import MS, NEVER_NS
from protocol.display import Flip, Scene
from protocol.geometry import Screen
from protocol.records import Change, Fired, Marker


def hidden_at_first(rules: Sequence[Rule]) -> set[int]:
    """Layers that one trigger shows before another hides them again."""
    is_hidden: dict[int, bool] = {}
    for rule in reversed(rules):
        if isinstance(rule, Trigger):
            is_hidden |= dict.fromkeys(rule.hides, False) | dict.fromkeys(rule.shows, True)
    return {layer for layer, hidden in is_hidden.items() if hidden}


class Firings:
    """`table` is the kernel's own, with a row for each trigger."""

    def __init__(self, rules: Sequence[Rule], table: NDArray[Any], scene: Scene) -> None:
        self._table, self._scene = table, scene
        self._triggers = {i: rule for i, rule in enumerate(rules) if isinstance(rule, Trigger)}
        self._unarmed = dict(enumerate(self._triggers.values()))
        self._seqs: dict[int, int] = {}  # By rule, as are the flips.
        self._flips_ns: dict[int, int] = {}
        self._ender = -1
        self._measuring = {
            i: rule
            for i, rule in self._triggers.items()
            if rule.marker and not (rule.shows or rule.hides or rule.reports)
        }

    def on_switched(self, rules: Iterable[int], time_ns: int) -> Iterator[Marker]:
        """A trigger that only measures has no flip, so its marker is dated to its sample."""
        for trigger in filter(None, map(self._measuring.get, rules)):
            yield Marker(trigger.aoi.name, time_ns, trigger.marker)

    def end_on(self, rule: int, seq: int) -> None:
        self._ender, self._seqs[rule] = rule, seq

    def on_flip(self, flip: Flip, changes: list[Change]) -> Iterator[Marker]:
        for row, trigger in list(self._unarmed.items()):
            if trigger.after_layer < 0 or trigger.after_layer in flip.visible:
                self._table["armed_ns"][row] = flip.flip_ns
                del self._unarmed[row]
        if not changes and not flip.closed:
            return
        for (rule, trigger), fired_ns in zip(
            self._triggers.items(), self._table["fired_ns"].tolist(), strict=True
        ):
            names = {self._scene.layers[i].name for i in trigger.shows + trigger.hides}
            own = [each for each in changes if each.sample_ns == fired_ns and each.layer in names]
            if own:
                self._seqs[rule] = own[0].seq
            ended = flip.closed and rule == self._ender
            if rule not in self._flips_ns and (ended or any(each.flip_ns for each in own)):
                self._flips_ns[rule] = flip.flip_ns
                yield Marker(trigger.aoi.name, flip.flip_ns, trigger.marker)

    def close(self, start_ns: int, end_ns: int, screen: Screen) -> tuple[Fired, ...]:
        rows = sorted(self._table[self._table["fired_ns"] < end_ns], key=lambda r: r["fired_ns"])
        return tuple(self._describe(row, start_ns, screen) for row in rows)

    def _describe(self, row: Any, start_ns: int, screen: Screen) -> Fired:
        rule, landed, blink = int(row["rule"]), bool(row["landed"]), bool(row["blink"])
        trigger, flip_ns = self._triggers[rule], self._flips_ns.get(rule)
        has_saccade = row["start_ns"] != NEVER_NS
        to_x, to_y = row[["to_x_px", "to_y_px"]].item()
        heading_x, heading_y = trigger.heading

        in_flight = None
        if flip_ns is not None and not blink:
            # Without a landing, the phase ended first: what counts is the last sample it had.
            if flip_ns < row["end_ns"] or row["moving"]:
                in_flight = True
            elif landed or not has_saccade:
                in_flight = False

        def ms(time_ns: int) -> float:
            return (int(time_ns) - start_ns) / MS

        return Fired(
            trigger.aoi.name,
            ms(row["fired_ns"]),
            self._seqs.get(rule, 0),
            None if flip_ns is None else ms(flip_ns),
            ms(row["start_ns"]) if has_saccade else None,
            ms(row["end_ns"]) if landed else None,
            screen.point_deg(*row[["from_x_px", "from_y_px"]].item()) if has_saccade else None,
            screen.point_deg(to_x, to_y) if landed else None,
            in_flight,
            blink,
            trigger.event == "crossing"
            and landed
            and to_x * heading_x + to_y * heading_y < trigger.line_px,
        )
