"""The tables of a session other than its trials and samples: their columns, and their rows."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from pydantic.alias_generators import to_snake

from gazeserver.session.files import file_of
from gazeserver.session.history import Attempt, Event, Phase, Sitting
from protocol.clock import MS
from protocol.display import Key
from protocol.geometry import Rect, Shape, bounds, enclosing
from protocol.marks import Color, Dots, Figure, Lettering, Mark, Picture, Stroke
from protocol.records import Marker, Operator
from protocol.tracker import LinkLost, TrackerEvent

Row = dict[str, Any]
_Span = TypeVar("_Span", Attempt, Phase)
_Rows = Callable[[Sitting], Iterator[Row]]

_ATTEMPT = {"segment": "int64", "trial": "Int64", "attempt": "Int64", "finished": "bool"}
_PLACE = _ATTEMPT | {"phase": "str", "scene": "Int64"}


@dataclass(frozen=True)
class Table:
    dtypes: dict[str, str]
    rows: _Rows


def _typed(dtype: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, dtype)


def _place(sitting: Sitting, attempt: Attempt | None, phase: Phase | None, time_ns: int) -> Row:
    return {
        "segment": sitting.number,
        "trial": attempt and attempt.trial,
        "attempt": attempt and attempt.attempt,
        "finished": bool(attempt and attempt.finished),
        "phase": phase and phase.scene.name,
        "scene": phase and phase.scene.number,
        "time_ms": sitting.time_ms(time_ns),
    }


def _table(rows: _Rows, *columns: dict[str, str], place: dict[str, str] = _PLACE) -> Table:
    dtypes = place | {"time_ms": "float64"}
    return Table(dtypes | {name: dtype for each in columns for name, dtype in each.items()}, rows)


def _by_phase(rows: Callable[[Phase, Sitting], Iterator[Row]]) -> _Rows:
    """A row's `start_ms` runs from its phase's first flip, and sets its `time_ms`."""

    def placed(sitting: Sitting) -> Iterator[Row]:
        for phase in sitting.phases:
            place = _place(sitting, phase.attempt, phase, phase.start_ns)
            for row in rows(phase, sitting):
                yield place | row | {"time_ms": place["time_ms"] + row.get("start_ms", 0)}

    return placed


def _from_ledger(items: str) -> _Rows:
    def rows(phase: Phase, _: Sitting) -> Iterator[Row]:
        for item in getattr(phase.ledger, items, ()):
            yield {"aoi" if key == "name" else key: getattr(item, key) for key in item.__slots__}

    return _by_phase(rows)


def _attempts(sitting: Sitting) -> Iterator[Row]:
    for each in sitting.attempts:
        duration_ms = (each.end_ns - each.start_ns) / MS
        place = _place(sitting, each, None, each.start_ns)
        yield place | {"duration_ms": duration_ms, "reason": each.reason}


def _phases(phase: Phase, _: Sitting) -> Iterator[Row]:
    counts = "samples", "missing", "no_gaze_ms", "missed_frames"
    duration_ms = (phase.end_ns - phase.start_ns) / MS if phase.flips[-1].closed else None
    yield {"duration_ms": duration_ms} | {key: getattr(phase.ledger, key, None) for key in counts}


def _saccades(phase: Phase, _: Sitting) -> Iterator[Row]:
    for each in phase.ledger.saccades if phase.ledger else ():
        ends = zip(_ENDS, (*each.start_px, *each.end_px), strict=True)
        yield {"start_ms": each.start_ms, "end_ms": each.end_ms, **dict(ends)}


def _steps(phase: Phase, _: Sitting) -> Iterator[Row]:
    if not phase.ledger:
        return
    start_ms, scene, flagged = 0.0, phase.scene, set(phase.ledger.flagged_steps)
    for number, each in enumerate(phase.ledger.steps):
        layers = ", ".join(scene.layers[i].name for i in scene.schedule[number].layers)
        named = {"step": number + 1, "layers": layers, "start_ms": start_ms}
        yield named | asdict(each) | {"flagged": number in flagged}
        start_ms += each.actual_ms


def _changes(phase: Phase, sitting: Sitting) -> Iterator[Row]:
    for each in phase.changes:
        moments_ns = {
            "to_sent_ms": sitting.sent_ns.get(each.seq),
            "to_renderer_ms": None if sitting.is_virtual else each.received_ns or None,
            "latency_ms": each.flip_ns,
        }
        saccade = phase.ledger and phase.ledger.saccade_at(each.sample_ns)
        yield {
            "start_ms": (each.sample_ns - phase.start_ns) / MS,
            "saccade_start_ms": saccade and saccade.start_ms,
            "saccade_end_ms": saccade and saccade.end_ms,
            **{key: getattr(each, key) for key in ("layer", "visible", "cause", "late")},
            "superseded": each.flip_ns is None,
            "margin_ms": None if each.flip_ns is None else each.margin_ns / MS,
            **{k: (ns - each.sample_ns) / MS for k, ns in moments_ns.items() if ns is not None},
        }


def _triggers(phase: Phase, _: Sitting) -> Iterator[Row]:
    for each in phase.ledger.fired if phase.ledger else ():
        ends = [
            *zip(_FROM, each.from_deg or (), strict=False),
            *zip(_TO, each.to_deg or (), strict=False),
        ]
        yield asdict(each) | {"start_ms": each.sample_ms, **dict(ends)}


def _shown(phase: Phase, _: Sitting) -> Iterator[Row]:
    for layer, (x_px, y_px), start_ns, end_ns in phase.showings():
        yield {
            "layer": phase.scene.layers[layer].name,
            "layer_number": layer,
            "start_ms": (start_ns - phase.start_ns) / MS,
            "end_ms": (end_ns - phase.start_ns) / MS,
            "offset_x_px": x_px,
            "offset_y_px": y_px,
        }


def _flips(phase: Phase, _: Sitting) -> Iterator[Row]:
    for each in phase.flips:
        yield {
            "start_ms": (each.flip_ns - phase.start_ns) / MS,
            "margin_ms": each.margin_ns / MS,
            **{key: getattr(each, key) for key in ("frame", "missed", "blanked", "closed")},
        }


def _box(shape: Shape) -> Row:
    box = bounds(shape)
    return dict(zip(_BOX, (*box.center, box.width, box.height), strict=True))


def _aois(phase: Phase, _: Sitting) -> Iterator[Row]:
    for each in phase.scene.aois:
        yield {"aoi": each.name, "kind": type(each.shape).__name__.lower(), **_box(each.shape)}


def hex_color(color: Color) -> str:
    return "#{:02x}{:02x}{:02x}".format(*color)


def _describe(mark: Mark) -> Iterator[Row]:
    color = {"color": hex_color(mark.color)} if hasattr(mark, "color") else {}
    match mark:
        case Dots(centers, size_px):
            for center in centers:
                box = zip(_BOX, (*center, size_px, size_px), strict=True)
                yield {"kind": "dot", **dict(box), **color}
        case Figure(shape):
            yield {"kind": type(shape).__name__.lower(), **_box(shape), **color}
        case Stroke(points):
            yield {"kind": "line", **_box(enclosing([Rect(*p, *p) for p in points])), **color}
        case Lettering(text, (x_px, y_px)):
            yield {"kind": "text", "x_px": x_px, "y_px": y_px, "text": text, **color}
        case Picture(path, box):
            yield {"kind": "image", "text": path, **_box(box)}
        case _:
            yield {"kind": "pixels", **_box(mark.box)}


def _stimuli(phase: Phase, _: Sitting) -> Iterator[Row]:
    for number, layer in enumerate(phase.scene.layers):
        for mark in layer.marks:
            sha256 = phase.files.get(file_of(mark))
            for row in _describe(mark):
                yield {"layer": layer.name, "layer_number": number, "sha256": sha256} | row


def _span_at(spans: Sequence[_Span], time_ns: int) -> _Span | None:
    index = bisect_right(spans, time_ns, key=lambda span: span.start_ns) - 1
    return spans[index] if index >= 0 and time_ns <= spans[index].end_ns else None


def _name_event(event: Event) -> tuple[str, str]:
    match event:
        case Key(name, down):
            return "key_down" if down else "key_up", name
        case Marker(text):
            return "marker", text
        case Operator(action):
            return "experimenter", action
        case TrackerEvent(kind):
            return "tracker", kind
        case LinkLost(reason):
            return "link_lost", reason
    return to_snake(type(event).__name__), ""


def _events(sitting: Sitting) -> Iterator[Row]:
    for event in sitting.events:
        time_ns, (kind, name) = event.time_ns, _name_event(event)
        phase = _span_at(sitting.phases, time_ns)
        values = event.values if isinstance(event, TrackerEvent) else asdict(event)
        yield _place(sitting, _span_at(sitting.attempts, time_ns), phase, time_ns) | {
            "start_ms": phase and (time_ns - phase.start_ns) / MS,
            "kind": kind,
            "name": name,
            "details": json.dumps({k: v for k, v in values.items() if k != "time_ns"}),
        }


_ENDS = "start_x_px", "start_y_px", "end_x_px", "end_y_px"
_FROM, _TO = ("from_x_deg", "from_y_deg"), ("to_x_deg", "to_y_deg")
_SACCADE = _typed("float64", "saccade_start_ms", "saccade_end_ms")
_BOX = "x_px", "y_px", "width_px", "height_px"
_START, _STRETCH = _typed("float64", "start_ms"), _typed("float64", "start_ms", "end_ms")
_AOI, _LAYER = _typed("str", "aoi"), {"layer": "str", "layer_number": "int64"}

TABLES = {
    "attempts": _table(_attempts, {"duration_ms": "float64", "reason": "str"}, place=_ATTEMPT),
    "phases": _table(
        _by_phase(_phases),
        _typed("float64", "duration_ms", "no_gaze_ms"),
        _typed("Int64", "samples", "missing", "missed_frames"),
    ),
    "ledger": _table(
        _from_ledger("dwell"),
        _AOI,
        _typed("float64", "looked_ms", "shown_ms", "seen_ms", "first_entry_ms"),
        _typed("Int64", "visits", "saccades"),
    ),
    "visits": _table(_from_ledger("visits"), _AOI, _STRETCH),
    "exposures": _table(_from_ledger("exposures"), _AOI, _STRETCH),
    "saccades": _table(_by_phase(_saccades), _STRETCH, _typed("float64", *_ENDS)),
    "steps": _table(
        _by_phase(_steps),
        {"step": "int64", "layers": "str"},
        _typed("float64", "start_ms", "planned_ms", "actual_ms"),
        {"planned_frames": "int64", "actual_frames": "int64", "flagged": "bool"},
    ),
    "changes": _table(
        _by_phase(_changes),
        _START,
        {"layer": "str", "visible": "bool", "cause": "str"},
        _typed("float64", "to_sent_ms", "to_renderer_ms", "latency_ms", "margin_ms"),
        _typed("bool", "late", "superseded"),
        _SACCADE,
    ),
    "triggers": _table(
        _by_phase(_triggers),
        {"name": "str"},
        _typed("float64", "start_ms", "flip_ms"),
        _SACCADE,
        _typed("float64", *_FROM, *_TO),
        {"in_flight": "boolean", "blink": "bool", "fell_back": "bool"},
    ),
    "shown": _table(
        _by_phase(_shown), _LAYER, _STRETCH, _typed("float64", "offset_x_px", "offset_y_px")
    ),
    "stimuli": _table(
        _by_phase(_stimuli),
        _LAYER | {"kind": "str"},
        _typed("float64", *_BOX),
        _typed("str", "color", "text", "sha256"),
    ),
    "aois": _table(_by_phase(_aois), _AOI | {"kind": "str"}, _typed("float64", *_BOX)),
    "flips": _table(
        _by_phase(_flips),
        _START,
        {"frame": "int64", "missed": "int64", "margin_ms": "float64"},
        _typed("bool", "blanked", "closed"),
    ),
    "events": _table(_events, _START, _typed("str", "kind", "name", "details")),
}
