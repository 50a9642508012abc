"""The rows of a gaze table whose form is known, as a stream."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from protocol.tables import MISSING_MARKS, parse_number, split_rows
from replay.formats.columns import gaze_sides
from replay.formats.scan import Floats, Ints, scan_table, word_code
from replay.formats.text import Place, chunks
from replay.parts import MAX_TIME_NS, Flaw, Layout, Message, Part, Rows, Stride

WORDS = {
    **dict.fromkeys([*MISSING_MARKS, "inf", "-inf"], np.nan),
    **dict.fromkeys(["true", "valid", "yes"], 1.0),
    **dict.fromkeys(["false", "invalid", "no"], 0.0),
}

_VALID, _LABEL = 7, 9  # Slots after the time and the two eyes' three values each.
_MESSAGE = re.compile(rb"(\d{1,15})\W+MSG\W+\d*\W+Message:(.*)")
_LINE, _START, _END, _CELLS, _FILLED, _ODD = range(6)


@dataclass(frozen=True)
class TableForm:
    layout: Layout
    separator: str
    decimals: str  # Both marks, where the first rows show neither.
    first_line: int
    cells: int  # In most rows.
    full_cells: int  # A row filled up to here is whole too, whatever empty cells follow.
    columns: dict[str, int]
    ns_per_unit: float
    header: tuple[str, ...] = ()
    valid_is_low: bool = False  # Tobii's codes run from 0, found, to 4, lost.
    has_event_rows: bool = False  # Tobii's rows of keys and mouse have no gaze and no validity.
    has_messages: bool = False  # As SMI's converter writes them, in rows among the samples.
    notes: tuple[str, ...] = ()


@dataclass
class _Place(Place):
    label: float | None = None  # The code of the open block's trial.


def read_rows(path: Path, form: TableForm, stride: Stride) -> Iterator[Part | None]:
    place = stride.recall(str(path), _Place)
    if not place.offset:
        yield from map(Flaw, form.notes)
    slots = _slots(form)
    codes = [word_code(np.frombuffer(w.encode(), np.uint8), 0, len(w)) for w in WORDS]
    words = np.column_stack([codes, list(WORDS.values())])
    decimals = (ord(form.decimals[0]), ord(form.decimals[-1]))
    has_flags = any(_VALID <= slot < _LABEL for slot in slots)
    for chunk in chunks(path, stride, place):
        if isinstance(chunk, Flaw):
            yield chunk
            break
        text = np.frombuffer(chunk, np.uint8)
        values, shapes, place.line = scan_table(
            text, place.line, ord(form.separator), decimals, slots, _LABEL, words
        )
        if form.has_messages:
            is_row = np.ones(len(shapes), bool)
            for row in np.flatnonzero((shapes[:, _CELLS] != form.cells) | shapes[:, _ODD]):
                if said := _MESSAGE.match(chunk, shapes[row, _START], shapes[row, _END]):
                    is_row[row], time_ns = False, round(int(said[1]) * form.ns_per_unit)
                    yield Message(time_ns, said[2].decode(errors="replace").strip(" \t\r,;"))
            values, shapes = values[is_row], shapes[is_row]
        values, shapes, dropped = _sound_rows(chunk, values, shapes, form, slots)
        if len(dropped):
            reason = "Rows with missing, extra or unreadable cells were dropped"
            yield Flaw(reason, int(dropped[0]), len(dropped))
        if has_flags and form.has_event_rows:
            is_sample = ~np.isnan(values[:, 1:_LABEL]).all(axis=1)
            values, shapes = values[is_sample], shapes[is_sample]
        if has_flags:
            _obey_flags(values, form)
        rows = Rows(_stamps_ns(values[:, 0], form), values[:, 1:7].copy(), shapes[:, _LINE].copy())
        if "trial" not in form.columns:
            if place.label is None:
                place.label = 0.0
                yield form.layout
            yield rows
        elif len(values):
            labels = np.nan_to_num(values[:, _LABEL])
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(labels)) + 1, len(labels)]):
                if labels[start] != place.label:
                    place.label, cells = labels[start], _cells(chunk, shapes[start], form)
                    name = "".join(cells[form.columns["trial"] :][:1])
                    yield replace(form.layout, label=name)
                yield rows.cut(start, stop)
        yield None


def _slots(form: TableForm) -> Ints:
    wanted = {"time": 0, "trial": _LABEL}
    for eye, side in enumerate(gaze_sides(form.columns)):
        wanted |= {f"{side}{role}": 1 + 3 * eye + n for n, role in enumerate(("x", "y", "pupil"))}
        wanted[f"{side}valid"] = _VALID + eye
    if not any(role.endswith("_valid") for role in form.columns):
        wanted["valid"] = _VALID
    elif _flags_share_a_position(form):
        wanted |= {"left_valid": _VALID, "right_valid": _VALID + 1}
    slots = np.full(max(form.columns.values()) + 1, -1, np.int64)
    for role, index in form.columns.items():
        slots[index] = wanted.get(role, -1)
    return slots


def _flags_share_a_position(form: TableForm) -> bool:
    flags = {role for role in form.columns if role.endswith("valid")}
    return gaze_sides(form.columns) == [""] and flags == {"left_valid", "right_valid"}


def _sound_rows(
    chunk: bytes, values: Floats, shapes: Ints, form: TableForm, slots: Ints
) -> tuple[Floats, Ints, Ints]:
    """The rows whose cells are surely in their columns, and the lines of the others."""
    if len(shapes) and shapes[0, _LINE] < form.first_line:
        below = shapes[:, _LINE] >= form.first_line
        values, shapes = values[below], shapes[below]
    sound = (shapes[:, _CELLS] == form.cells) | (shapes[:, _FILLED] == form.full_cells)
    most_units = MAX_TIME_NS / form.ns_per_unit
    if (sound & (shapes[:, _ODD] == 0) & (abs(values[:, 0]) < most_units)).all():
        return values, shapes, shapes[:0, _LINE]
    sound |= np.isnan(values[:, 1:7]).all(axis=1)  # Spreadsheets leave off empty last cells.
    harmless = np.zeros(len(shapes), bool)
    for row in np.flatnonzero(shapes[:, _ODD]):
        # Rare spellings, such as grouped thousands, go through the general reader.
        cells = _cells(chunk, shapes[row], form)
        for cell, slot in zip(cells, slots.tolist(), strict=False):
            if 0 <= slot < _LABEL:
                value = WORDS.get(cell.lower(), parse_number(cell, form.decimals[0]))
                sound[row] &= value is not None
                values[row, slot] = value
        sound[row] &= len(cells) >= shapes[row, _FILLED]
        # A spreadsheet's errors start with "#" too, but stand beside numbers.
        is_comment = "".join(cells).startswith("#") and np.isnan(values[row, 1:7]).all()
        harmless[row] = is_comment or tuple(cells) == form.header
    sound &= abs(values[:, 0]) < most_units
    return values[sound], shapes[sound], shapes[~sound & ~harmless, _LINE]


def _cells(chunk: bytes, shape: Ints, form: TableForm) -> list[str]:
    line = chunk[shape[_START] : shape[_END]].decode(errors="replace")
    try:
        return next(split_rows(line, form.separator), (0, list[str]()))[1]
    except csv.Error:
        return []


def _obey_flags(values: Floats, form: TableForm) -> None:
    lost = values[:, _VALID:_LABEL] > 1 if form.valid_is_low else values[:, _VALID:_LABEL] == 0
    if _flags_share_a_position(form):
        lost[:, 0] = lost.all(axis=1)
    one_flag = not any(role.endswith("_valid") for role in form.columns)
    values[lost[:, 0], 1] = values[lost[:, 0 if one_flag else 1], 4] = np.nan


def _stamps_ns(stamps: Floats, form: TableForm) -> Ints:
    return np.rint(stamps * form.ns_per_unit).astype(np.int64)
