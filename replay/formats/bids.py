"""BIDS eye tracking: one `_physio.tsv.gz` for each eye, described by inherited sidecars."""

import csv
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from protocol.clock import SECOND
from protocol.errors import InputError
from protocol.limits import MAX_SIDE_PX
from protocol.tables import decode, parse_number, read_table, read_text, split_rows
from replay.formats.columns import unit_named
from replay.formats.delimited import TableForm, read_rows
from replay.formats.scan import Floats, Ints
from replay.formats.text import Place, chunks
from replay.options import NS_PER_UNIT, ReadOptions
from replay.parts import MAX_TIME_NS, Event, Eyes, Flaw, Layout, Message, Part, Rows, Stride

_SUFFIX = re.compile(r"_physio\.tsv(\.gz)?$")
_EYE_ENTITY = re.compile(r"_recording-[^_]*")
_PLACES = re.compile("top|bottom|left|right|center|centre")
_COLUMNS = {"time": "timestamp", "x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
_EYES: dict[str, Eyes] = {"left": "L", "right": "R"}


@dataclass(frozen=True)
class EyeFile:
    path: Path
    form: TableForm
    start_s: float  # Of the first row, on the clock of `_events.tsv`.


def is_bids(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name))


def eye_files(path: Path, options: ReadOptions) -> list[EyeFile]:
    """A file is read alone. A folder must hold one recording, whose two eyes are joined."""
    if not path.is_dir():
        return [_eye_file(path, options)]
    found = sorted(file for file in path.rglob("*_recording-*_physio.tsv*") if is_bids(file))
    found = [file for file in found if _sidecar(file, "physio").get("PhysioType") == "eyetrack"]
    if not found:
        raise InputError(f"{path} is a folder with no session and no BIDS eye tracking in it.")
    if (count := len({_EYE_ENTITY.sub("", file.name) for file in found})) > 1:
        raise InputError(f"{path} holds {count} recordings. Name one, such as {found[0]}.")
    by_eye = {file.form.layout.eyes: file for file in (_eye_file(f, options) for f in found)}
    return [by_eye[eye] for eye in ("L", "R") if eye in by_eye] or [by_eye[""]]


def _inherited(path: Path, ending: str) -> list[Path]:
    """The files that apply to `path`, the nearest and most specific last."""
    path = path.absolute()
    entities, found = set(path.name.split("_")[:-1]), list[Path]()
    for folder in path.parents:
        fitting = [
            file
            for file in folder.glob(f"*{ending}")
            if (parts := file.name.split("_"))[-1] == ending and entities.issuperset(parts[:-1])
        ]
        found = sorted(fitting, key=lambda file: len(file.name)) + found
        if (folder / "dataset_description.json").exists():
            break
    return found


def _sidecar(path: Path, suffix: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in _inherited(path, f"{suffix}.json"):
        try:
            merged |= json.loads(read_text(file))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{file} is not a JSON object: {error}.") from None
    return merged


def _eye_file(path: Path, options: ReadOptions) -> EyeFile:
    try:
        return _describe(path, _sidecar(path, "physio"), options)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"A sidecar of {path} has a value of the wrong kind ({error}). Run the BIDS validator."
        ) from None


def _describe(path: Path, sidecar: dict[str, Any], options: ReadOptions) -> EyeFile:
    names = list(sidecar.get("Columns", []))
    columns = {role: names.index(name) for role, name in _COLUMNS.items() if name in names}
    if not columns.keys() >= {"time", "x", "y"}:
        raise InputError(
            f"{path} needs a _physio.json sidecar whose Columns name timestamp, x_coordinate and "
            "y_coordinate. Keep the file in its data set."
        )
    system = sidecar.get("SampleCoordinateSystem", "gaze-on-screen")
    units = [str(sidecar.get(_COLUMNS[axis], {}).get("Units", "no unit")) for axis in "xy"]
    if set(units) <= {"no unit", "a.u."}:  # As eye2bids wrote it before BIDS 1.11.
        stated = (
            "pixel" if options.coordinates == "pixels" else sidecar.get("SampleCoordinateUnits")
        )
        units = [str(stated or units[0])]
    if system != "gaze-on-screen" or not all(re.fullmatch("(?i)px|pixels?", u) for u in units):
        raise InputError(
            f"{path} holds {system} coordinates in {units[0]}, not screen pixels. "
            "Export it as gaze-on-screen, with Units of pixel."
        )
    unit = options.time_unit or unit_named(str(sidecar.get("timestamp", {}).get("Units", "")))
    if not unit:
        raise InputError(f"{path}: no sidecar gives the Units of timestamp. Give --time-unit.")
    task = _sidecar(path, "events")
    origin = (task | sidecar).get("EnvironmentCoordinates")  # Its name before BIDS 1.11.
    screen = {"ScreenOrigin": origin, **task.get("StimulusPresentation", {})}
    layout = replace(
        _screen_layout(screen, options, path),
        eyes=_EYES.get(str(sidecar.get("RecordedEye")).lower(), ""),
        rate_hz=float(sidecar.get("SamplingFrequency", 0)),
    )
    form = TableForm(layout, "\t", ".", 1, len(names), -1, columns, NS_PER_UNIT[unit], (*names,))
    return EyeFile(path, form, float(sidecar.get("StartTime", 0)))


def _screen_layout(screen: dict[str, Any], options: ReadOptions, path: Path) -> Layout:
    size = options.screen_px or screen.get("ScreenResolution")
    width_px, height_px = map(int, size) if isinstance(size, list | tuple) else (0, 0)
    known = 0 < min(width_px, height_px) <= max(width_px, height_px) <= MAX_SIDE_PX
    origin = _PLACES.findall(str(screen["ScreenOrigin"]).lower()) or ["top", "left"]
    down = 0.0 if "top" in origin else 1.0 if "bottom" in origin else 0.5
    across = 0.0 if "left" in origin else 1.0 if "right" in origin else 0.5
    if (down or across) and not known:
        raise InputError(f"{path}: ScreenOrigin {origin} needs the screen's size. Give --screen.")
    scale = (-1.0 if across == 1 else 1.0, -1.0 if down else 1.0)
    offset_px = (across * width_px, down * height_px)
    return Layout("", None, (width_px, height_px) if known else None, scale, offset_px)


def read_bids(files: list[EyeFile], stride: Stride) -> Iterator[Part | None]:
    streams = [read_rows(file.path, file.form, stride) for file in files]
    parts = streams[0] if len(files) == 1 else _join_eyes(streams, files[0].form.layout, stride)
    for part in parts:
        if isinstance(part, Rows) and len(part.lines) and "events" not in stride.memory:
            stride.memory["events"] = True
            notes = [note for file in files for note in _physio_events(file)]
            yield from dict.fromkeys([*notes, *_task_events(files[0], int(part.time_ns[0]))])
        yield part


def _join_eyes(
    streams: list[Iterator[Part | None]], layout: Layout, stride: Stride
) -> Iterator[Part | None]:
    if "unpaired" not in stride.memory:
        yield replace(layout, eyes="LR")
    none = Rows(np.empty(0, np.int64), np.empty((0, 6)), np.empty(0, np.int64))
    held = stride.recall("unpaired", lambda: [none, none])
    while True:
        for side, stream in enumerate(streams):
            for part in () if len(held[side].lines) else stream:
                if isinstance(part, Flaw):
                    yield part
                elif isinstance(part, Rows) and len(part.lines):
                    held[side] = part
                    break
        if not any(len(rows.lines) for rows in held):
            return
        time_ns, gaze, lines, *taken = _merge(*held[0], *held[1])
        held[:] = [rows.cut(count) for rows, count in zip(held, taken, strict=True)]
        yield Rows(time_ns, gaze, lines)
        yield None


@njit(cache=True)
def _merge(
    left_ns: Ints, left: Floats, left_lines: Ints, right_ns: Ints, right: Floats, right_lines: Ints
) -> tuple[Ints, Floats, Ints, int, int]:
    """Pair rows by stamp until either side needs more. An empty side has ended."""
    size = len(left_ns) + len(right_ns)
    time_ns, lines, gaze = np.empty(size, np.int64), np.empty(size, np.int64), np.empty((size, 6))
    i = j = count = 0
    while count < size and (i < len(left_ns) or not i) and (j < len(right_ns) or not j):
        has_left = len(right_ns) == 0 or (len(left_ns) > 0 and left_ns[i] <= right_ns[j])
        has_right = len(left_ns) == 0 or (len(right_ns) > 0 and right_ns[j] <= left_ns[i])
        time_ns[count] = left_ns[i] if has_left else right_ns[j]
        lines[count] = left_lines[i] if has_left else right_lines[j]
        for column in range(3):
            gaze[count, column] = left[i, column] if has_left else np.nan
            gaze[count, column + 3] = right[j, column] if has_right else np.nan
        i, j, count = i + has_left, j + has_right, count + 1
    return time_ns[:count], gaze[:count], lines[:count], i, j


def _physio_events(file: EyeFile) -> Iterator[Part]:
    path = file.path.with_name(file.path.name.replace("_physio.", "_physioevents."))
    if not path.exists():
        return
    sidecar = _sidecar(path, "physioevents")
    names = sidecar.get("Columns")
    if sidecar.get("OnsetSource", "timestamp") != "timestamp" or not isinstance(names, list):
        yield Flaw(f"{path.name} was skipped: it needs Columns, and timestamp as its OnsetSource")
        return
    text = decode(
        b"".join(c for c in chunks(path, Stride(), Place()) if isinstance(c, bytes)), path
    )
    try:
        for line, cells in split_rows(text, "\t"):
            row = dict(zip(map(str, names), cells, strict=False))
            onset, duration_s = (parse_number(row.get(k, ""), ".") for k in ("onset", "duration"))
            if onset is None or not abs(onset * file.form.ns_per_unit) < MAX_TIME_NS:
                yield Flaw(f"Rows of {path.name} without an onset were skipped", line)
                continue
            start_ns = round(onset * file.form.ns_per_unit)
            if (kind := row.get("trial_type", "n/a")) != "n/a":
                length_ns = round(duration_s * SECOND) if duration_s and duration_s < 1e9 else 0
                yield Event(kind, file.form.layout.eyes, start_ns, start_ns + max(length_ns, 0))
            if (message := row.get("message", "n/a")) != "n/a":
                yield Message(start_ns, message)
    except csv.Error:
        yield Flaw(f"{path.name} has a quote that is never closed; the rest of it was skipped")


def _task_events(file: EyeFile, first_ns: int) -> Iterator[Part]:
    """Each row of `_events.tsv` serves as a message, so that it can open or close a span."""
    for path in _inherited(file.path, "events.tsv")[-1:]:
        try:
            table = read_table(path, ["onset"])
            kinds = table.text("trial_type") if "trial_type" in table.columns else []
            onsets_s = table.numbers("onset") - file.start_s
        except InputError as error:
            yield Flaw(f"The task's events were skipped: {error}")
            return
        for onset_s, kind in zip(onsets_s.tolist(), kinds, strict=False):
            if math.fabs(onset_s) < 1e9:
                yield Message(first_ns + round(onset_s * SECOND), kind)
