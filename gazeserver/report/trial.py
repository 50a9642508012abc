"""One attempt at a trial, as a timeline and a scan path."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gazeserver.report.charts import Axis, boxes, dots, line
from gazeserver.session.history import Attempt, Phase, Sitting
from gazeserver.session.rows import hex_color
from protocol.clock import MS, SECOND
from protocol.display import Key
from protocol.geometry import Ellipse, Polygon, Rect, Shape
from protocol.marks import Dots, Figure, Lettering, Mark, Stroke
from protocol.samples import Samples

_LEFT_PX, _RIGHT_PX, _BAND_PX, _LANE_PX, _TRACE_PX = 96, 712, 20, 14, 96
_POINT_NS, _MOST_POINTS = 20 * MS, 1200
_MOST_LANES, _MOST_SHAPES, _MOST_LETTERS = 16, 400, 60
_HUES = 8  # As many as the style sheet has.


def outline(shape: Shape) -> str:
    match shape:
        case Rect(left, top, right, bottom):
            return boxes(left, right, top, bottom)
        case Ellipse(x, y, a, b):
            half = f"a{a:.1f} {b:.1f} 0 1 0"
            return f"M{x - a:.1f} {y:.1f}{half} {2 * a:.1f} 0{half} {-2 * a:.1f} 0"
        case Polygon(corners):
            return line(*zip(*corners, strict=True)) + "z"


def _sketch(mark: Mark) -> dict[str, Any]:
    """The attributes of an SVG path or, with `text`, of a text. Images are drawn as their box."""
    color = hex_color(getattr(mark, "color", (128, 128, 128)))
    match mark:
        case Dots(centers, diameter_px):
            return {
                "d": dots(*np.reshape(centers, (-1, 2)).T),
                "stroke": color,
                "width": diameter_px,
            }
        case Stroke(points, _, line_px):
            return {"d": line(*zip(*points, strict=True)), "stroke": color, "width": line_px}
        case Figure(shape, _, line_px):
            paint = "stroke" if line_px else "fill"
            return {"d": outline(shape), paint: color, "width": line_px}
        case Lettering(text, (x_px, y_px), size_px):
            text = " ".join(text.split())
            if len(text) > _MOST_LETTERS or len(text) * size_px / 2 > mark.width_px:
                return {}  # Only the renderer knows where it wrapped; its words' AOIs stand in.
            return {"text": text, "x": x_px, "y": y_px, "size": size_px, "fill": color}
    return {"d": outline(mark.box), "stroke": color, "width": 2}


@dataclass
class Lane:
    name: str
    top_px: float = 0
    shown: str = ""
    looked: str = ""


class TrialView:
    def __init__(self, sitting: Sitting, attempt: Attempt, samples: Samples) -> None:
        self.sitting, self.attempt = sitting, attempt
        duration_ns = max(attempt.end_ns - attempt.start_ns, MS)
        self.duration_s = duration_ns / SECOND
        self.time = Axis("s", 0, self.duration_s, _LEFT_PX, _RIGHT_PX)
        self.lanes, self.lanes_left_out = self._lanes()
        self.trace_top_px = _BAND_PX + _LANE_PX * len(self.lanes) + 6
        self.bottom_px = self.trace_top_px + (_TRACE_PX if len(samples) else 0)
        names = list(dict.fromkeys(phase.scene.name for phase in attempt.phases))
        self.hues = {name: index % _HUES for index, name in enumerate(names)}
        self.has_gaze = bool(len(samples))
        self._samples = samples
        step_ns = max(_POINT_NS, duration_ns // _MOST_POINTS)
        stride = max(1, round(step_ns / samples["period_ns"][0])) if len(samples) else 1
        self._points = samples[::stride]
        self.loss_percent = 100 * np.isnan(samples["x_px"]).mean() if len(samples) else None
        changes = [change for phase in attempt.phases for change in phase.changes]
        self.late_px = [self._x(change.flip_ns) for change in changes if change.late]
        flips = [flip for phase in attempt.phases for flip in phase.flips[1:] if flip.missed]
        self.missed_px = [self._x(flip.flip_ns) for flip in flips]
        self.missed_frames = sum(flip.missed for flip in flips)

    def _x(self, time_ns: Any) -> Any:
        return self.time.px((time_ns - self.attempt.start_ns) / SECOND).round(1)

    def _lanes(self) -> tuple[list[Lane], int]:
        """One for each thing drawn or looked at. Where there are too many, AOIs come first."""
        spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
        for phase in self.attempt.phases:
            for layer, _, start_ns, end_ns in phase.showings():
                name = phase.scene.layers[layer].name
                spans.setdefault((name, "shown"), []).append((start_ns, end_ns))
            for visit in phase.ledger.visits if phase.ledger else ():
                span_ns = phase.start_ns + visit.start_ms * MS, phase.start_ns + visit.end_ms * MS
                spans.setdefault((visit.name, "looked"), []).append(span_ns)
        names = list(dict.fromkeys(name for name, _ in spans if name))
        kept = set(sorted(names, key=lambda name: (name, "looked") not in spans)[:_MOST_LANES])
        lanes = [Lane(name) for name in names if name in kept]
        for index, lane in enumerate(lanes):
            lane.top_px = top_px = _BAND_PX + 3 + index * _LANE_PX
            for kind, inset_px in ("shown", 1), ("looked", 5):
                left, right = self._x(np.reshape(spans.get((lane.name, kind), []), (-1, 2))).T
                setattr(
                    lane, kind, boxes(left, right, top_px + inset_px, top_px + _LANE_PX - inset_px)
                )
        return lanes, len(names) - len(lanes)

    def bands(self) -> list[tuple[str, float, float]]:
        return [(p.scene.name, self._x(p.start_ns), self._x(p.end_ns)) for p in self.attempt.phases]

    def keys(self) -> list[tuple[str, float]]:
        events = self.sitting.events_in(self.attempt)
        return [(key.name, self._x(key.time_ns)) for key in events if type(key) is Key and key.down]

    def trace(self, coordinate: str) -> str:
        """Up is right for x, and up for y."""
        screen, ends_px = self.sitting.rig.screen, (self.trace_top_px, self.bottom_px)
        low, high = (screen.width_px, 0) if coordinate == "x_px" else (0, screen.height_px)
        y_px = Axis("", low, high, *ends_px).px(self._points[coordinate]).clip(*ends_px)
        return line(self._x(self._points["time_ns"]), y_px)

    def lost(self) -> str:
        samples = self._samples
        edges = np.flatnonzero(np.diff(np.isnan(samples["x_px"]), prepend=False, append=False))
        first, last = samples[edges[::2]], samples[edges[1::2] - 1]
        left, right = self._x(first["time_ns"]), self._x(last["time_ns"] + last["period_ns"])
        return boxes(left, right, self.trace_top_px, self.bottom_px)

    def scan_path(self, phase: Phase) -> str:
        time_ns, screen = self._points["time_ns"], self.sitting.rig.screen
        first, last = np.searchsorted(time_ns, [phase.start_ns, phase.end_ns])
        points = self._points[first : last + 1]
        return line(
            points["x_px"].clip(-screen.width_px, 2 * screen.width_px).round(),
            points["y_px"].clip(-screen.height_px, 2 * screen.height_px).round(),
        )

    def sketches(self) -> list[dict[str, Any]]:
        """All that was drawn in the trial, laid over one another. What follows gaze is left out."""
        last_offsets_px = {
            mark: offset_px
            for phase in self.attempt.phases
            for layer, offset_px, _, _ in phase.showings()
            if not phase.scene.layers[layer].follows_gaze
            for mark in phase.scene.layers[layer].marks
        }
        placed = list(last_offsets_px.items())[:_MOST_SHAPES]
        by_place: dict[object, dict[str, Any]] = {}
        for mark, offset_px in placed:
            if sketch := _sketch(mark):  # Of texts in one place, only the first can be read.
                place = mark.center if isinstance(mark, Lettering) else mark
                by_place.setdefault(place, sketch | {"offset": offset_px})
        return list(by_place.values())

    def aois(self) -> list[tuple[str, str]]:
        aois = dict.fromkeys(aoi for phase in self.attempt.phases for aoi in phase.scene.aois)
        return [(aoi.name, outline(aoi.shape)) for aoi in list(aois)[:_MOST_SHAPES]]
