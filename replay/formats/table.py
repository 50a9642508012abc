"""Plain gaze tables: their form, told from the first rows and the user's options."""

import csv
import re
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import mode

import numpy as np

from protocol.clock import SECOND
from protocol.errors import InputError
from protocol.tables import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    Row,
    aligned_header,
    column_key,
    decimal_mark,
    decode,
    find_header,
    parse_number,
    split_rows,
)
from replay.formats.columns import find_columns, gaze_sides, role_of, time_unit_of
from replay.formats.delimited import WORDS, TableForm
from replay.formats.scan import Floats
from replay.options import NS_PER_UNIT, ReadOptions, TimeUnit
from replay.parts import Eyes, Layout

_ROWS_TO_JUDGE = 2000
_TRACKER_RATES_HZ = (20, 2100)  # Less than a thousandfold, so at most one unit can fit.
_SIZE_IN_TITLE = re.compile(r"^(?:gaze|## Calibration Area:)\s+(\d{2,4})\s+(\d{2,4})\s*$", re.M)
_WHOSE = re.compile(r"(eye|participant|subject)_?(id)?")
_CORNER_PX = 50  # Gaze that stays this near 0, 0 is in another unit, or rests on a central origin.
_FEW_SPOTS = 20  # Measured degrees jitter, while scripted pixels are whole or rest on a few spots.
_MEANINGS = {"centered": "pixels from the centre", "fraction": "0 to 1 from the top left"}
_HOW_TO_NAME = "Name them, as in --column time=NAME --column x=NAME --column y=NAME"


def table_form(path: Path, head: bytes, options: ReadOptions) -> TableForm:
    if b"\0" in head[:64]:
        raise _not_a_recording(path)
    text, chosen, notes = decode(head, path), dict(options.columns), list[str]()
    separator, header, first_line, rows = _split(text, chosen, path)
    filled = mode(_filled(row) for _, row in rows)
    named = _filled(header) if header else filled
    keys = [column_key(name) for name in header] or [""] * filled
    if header or chosen:
        columns = find_columns(keys, chosen, path)
    else:
        columns = _columns_by_order([row for _, row in rows if _filled(row) == filled], path)
        notes.append(f"The table has no header; its columns were taken as {', '.join(columns)}")
    if "time" not in columns or not (sides := gaze_sides(columns)):
        have = ", ".join(filter(None, header))[:300] or f"{filled} without names"
        lacks = "time" if gaze_sides(columns) else "x and y in pixels"
        raise InputError(f"{path}: no column of {lacks} was found among {have}. {_HOW_TO_NAME}.")
    last_needed = max(columns["time"], *(columns[side + axis] for side in sides for axis in "xy"))
    cells = mode([len(row) for _, row in rows if len(row) > last_needed] or [0])
    if filled > named or not cells:
        raise InputError(
            f"{path}, line {rows[0][0]}: the rows have {filled} cells but the header has {named}. "
            "Name every column; with decimal commas, separate cells by semicolons or tabs."
        )
    if cells < named:
        notes.append(f"The header has {named} cells and most rows {cells}; they start together")
    if len(sides) == 1 and sides[0] and sum(role[-2:] in ("_x", "_y") for role in columns) > 2:
        notes.append(f"Only the {sides[0][:-1]} eye has columns of both x and y")

    usual = [row for _, row in rows if len(row) == cells]
    _refuse_interleaved(header, usual, path)
    texts = {role: [row[i] for row in usual] for role, i in columns.items() if i < cells}
    measures = [cell for role in texts if role != "trial" for cell in texts[role]]
    try:
        decimals = decimal_mark(measures, separator, path)
    except InputError:  # Tobii's pixels are whole and its pupil is 3,125. Other columns may tell.
        decimals = decimal_mark(chain.from_iterable(usual), separator, path)
        if decimals not in "".join(measures):
            raise
    if separator != "," and not any(len(cell) > 1 and {".", ","} & {*cell} for cell in measures):
        decimals = ".,"

    def numbers(*roles: str) -> Floats:
        return np.array([_number(c, decimals[0]) for role in roles for c in texts[role]], float)

    stated_unit = options.time_unit or time_unit_of(keys[columns["time"]])
    unit, step_ns = _time_scale(numbers("time"), texts["time"][0], stated_unit, path)
    if not options.time_unit and step_ns > 1000 * SECOND / _TRACKER_RATES_HZ[1]:
        raise InputError(
            f"{path}: in {unit}, as its column's name says, time gives {SECOND / step_ns:g} Hz: "
            "slower than any tracker. Give the true unit with --time-unit s, ms, us or ns."
        )
    if not stated_unit:
        notes.append(f"Time was read in {unit}, the only unit that gives a tracker's rate")
    x, y = (numbers(*(side + axis for side in sides)) for axis in "xy")
    found = np.isfinite(x) & np.isfinite(y) & ((x != y) | (x > 0)) & (x != options.lost_value)
    if not options.coordinates and found.any():
        _check_pixels(x[found], y[found], path)
    size = _SIZE_IN_TITLE.search("\n".join(text.split("\n")[: first_line - 1]))
    screen_px = options.screen_px or ((int(size[1]), int(size[2])) if size else None)
    codes = numbers(*(role for role in texts if "validity" in keys[columns[role]]))
    codes = codes[np.isfinite(codes)]
    return TableForm(
        replace(_layout(sides, screen_px, options, path), likely_period_ns=step_ns),
        separator,
        decimals,
        first_line,
        cells,
        full_cells=named if named > cells or named == filled else -1,
        columns=columns,
        ns_per_unit=NS_PER_UNIT[unit],
        header=tuple(header),
        valid_is_low=_are_tobii_codes(codes, bool(found.any())),
        has_event_rows=len(codes) > 0,
        has_messages=keys[:2] == ["time", "type"],
        notes=tuple(notes),
    )


def _number(cell: str, decimal: str) -> float | None:
    return WORDS.get(cell.lower(), parse_number(cell, decimal))


def _filled(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell)


def _split(text: str, chosen: dict[str, str], path: Path) -> tuple[str, list[str], int, list[Row]]:
    """The separator, the header if there is one, the line after it, and the first rows."""
    wanted = {column_key(name) for name in chosen.values() if not name.isdecimal()}

    def is_header(keys: list[str]) -> bool:
        roles = {*map(role_of, keys), *(chosen if wanted else ())}
        return wanted <= set(keys) and "time" in roles and bool(gaze_sides(roles))

    found = find_header(text, is_header)
    if found and not _splits_names(text, found[0], found[1][0]):
        separator, (line, _) = found
        rows = [row for row in _first_rows(text, separator) if row[0] > line]
        if not rows:
            raise InputError(f"{path} has a header but no rows of gaze under it.")
        return separator, aligned_header(text, separator, found[1]), line + 1, rows
    for separator in sorted(SEPARATORS, key=lambda mark: mark == ","):  # It may be a decimal mark.
        rows = _first_rows(text, separator)
        numeric = [_is_numeric(cells) for _, cells in rows[: MAX_TITLE_ROWS + 3]]
        first = next((i for i in range(len(numeric)) if all(numeric[i : i + 3])), None)
        if first is not None:
            (_, cells), (_, following) = rows[first], rows[min(first + 1, len(rows) - 1)]
            first += len(cells) != len(following) and not _is_number(cells[0])  # Still the title.
            above = aligned_header(text, separator, rows[first - 1]) if first else []
            is_named = len(above) == len(rows[first][1]) and not any(
                map(_is_number, filter(None, above))
            )
            return separator, above if is_named else [], rows[first][0], rows[first:]
    raise _not_a_recording(path)


def _splits_names(text: str, separator: str, line: int) -> bool:
    """Cut at its blanks, a header of long names may seem to hold `time`, `x` and `y`."""
    header = "".join(text.split("\n", line)[line - 1 : line])
    return separator == " " and any(header.count(mark) > 1 for mark in SEPARATORS[:-1])


def _not_a_recording(path: Path) -> InputError:
    return InputError(
        f"{path} is not a gaze recording. Give an EyeLink ASC or EDF file, a BIDS _physio.tsv.gz "
        "file, a session folder, or a table of time, x and y saved as CSV UTF-8."
    )


def _first_rows(text: str, separator: str) -> list[Row]:
    """Line by line, so that a stray quote costs one row."""
    rows = []
    for line, content in enumerate(islice(text.split("\n"), _ROWS_TO_JUDGE), 1):
        try:
            rows += [(line, cells) for _, cells in islice(split_rows(content, separator), 1)]
        except csv.Error:
            continue
    return rows


def _is_number(cell: str) -> bool:
    return any(parse_number(cell, decimal) is not None for decimal in ".,")


def _is_numeric(cells: list[str]) -> bool:
    return sum(map(_is_number, cells[:100])) >= 3 and any(cell[-1:].isdigit() for cell in cells)


def _columns_by_order(rows: list[list[str]], path: Path) -> dict[str, int]:
    filled = _filled(rows[0])
    has_flag = filled == 4 and {row[3] for row in rows} in ({"1"}, {"0", "1"})
    first = np.array([_number(row[0], "," if "," in row[0] else ".") for row in rows], float)
    if (filled != 3 and not has_flag) or (np.diff(first) < 0).sum() > len(rows) / 20:
        raise InputError(
            f"{path} has {filled} columns and no header. {_HOW_TO_NAME}, with numbers from 1."
        )
    return {role: index for index, role in enumerate(("time", "x", "y", "valid")[:filled])}


def _refuse_interleaved(header: list[str], rows: list[list[str]], path: Path) -> None:
    """Two streams would pass for one of twice the rate that jumps between them."""
    for name, cells in zip(header, zip(*rows, strict=True), strict=False):
        turns = sum(before != after for before, after in pairwise(cells))
        if _WHOSE.fullmatch(column_key(name)) and turns > max(2, len(cells) / 4):
            raise InputError(
                f"{path}: the rows take turns by {name}. Keep the rows of one, or give each eye "
                "its own columns: left_x, left_y, right_x and right_y."
            )


def _time_scale(
    stamps: Floats, first_cell: str, unit: TimeUnit | None, path: Path
) -> tuple[TimeUnit, float]:
    """The unit, and the usual step in nanoseconds."""
    steps = np.diff(stamps[np.isfinite(stamps)])
    if not len(rises := steps[steps > 0]):
        raise InputError(
            f"{path}: the time column needs two or more rising numbers, with all their digits and "
            f"no unit. It starts with {first_cell[:40]!r}. --column time=NAME takes another."
        )
    step = float(np.median(rises))
    may_count_rows = stamps[0] in (0, 1) and (steps == 1).all()
    if not unit and not may_count_rows:
        slowest_ns, fastest_ns = (SECOND / rate_hz for rate_hz in _TRACKER_RATES_HZ)
        fitting = (u for u, ns in NS_PER_UNIT.items() if fastest_ns <= step * ns <= slowest_ns)
        unit = next(fitting, None)
    if not unit:
        raise InputError(
            f"{path}: time rises by {step:g} from row to row, which does not tell its unit. "
            "Give --time-unit s, ms, us or ns."
        )
    return unit, step * NS_PER_UNIT[unit]


def _are_tobii_codes(codes: Floats, has_gaze: bool) -> bool:
    """Nothing but zeros is either a flag in a long loss, or Tobii's code for an eye found."""
    return len(codes) > 0 and bool(codes.max() > 1 or (codes.max() == 0 and has_gaze))


def _check_pixels(x: Floats, y: Floats, path: Path) -> None:
    reach, is_signed = np.maximum(abs(x), abs(y)), np.mean((x < 0) | (y < 0)) > 0.3
    seems, choice = "measured from the screen's centre", "centered"
    if np.mean(reach < 2) > 0.9 and not is_signed:
        seems, choice = "fractions of the screen", "fraction"
    elif np.mean(reach < _CORNER_PX) > 0.9 and len(np.unique(reach[reach % 1 > 0])) > _FEW_SPOTS:
        seems = f"in degrees or a like unit, or {seems}"
    elif not is_signed:
        return
    raise InputError(
        f"{path}: x and y seem to be {seems}, not pixels from the top left. Export them in pixels. "
        f"Or, with --screen, give --coordinates {choice} for {_MEANINGS[choice]} "
        "(or --coordinates pixels if they are)."
    )


def _layout(
    sides: list[str], screen_px: tuple[int, int] | None, options: ReadOptions, path: Path
) -> Layout:
    eyes: Eyes = "LR" if len(sides) == 2 else "L" if "left_" in sides else "R" if sides[0] else ""
    if options.coordinates in (None, "pixels"):
        return Layout(eyes, None, screen_px, origin_is_lost="always")
    if not screen_px:
        raise InputError(
            f"{path}: --coordinates {options.coordinates} needs --screen WIDTHxHEIGHT."
        )
    width_px, height_px = map(float, screen_px)
    if options.coordinates == "fraction":
        return Layout(eyes, None, screen_px, (width_px, height_px), origin_is_lost="always")
    return Layout(eyes, None, screen_px, (1.0, -1.0), (width_px / 2, height_px / 2))
