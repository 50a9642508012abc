"""Tables as people and spreadsheets save them.

The separator, title rows, letter case, decimal mark and empty rows make no difference to the
result. `read_table` reads a whole file; `find_header` and `decimal_mark` serve readers that stream.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from protocol.errors import InputError

SEPARATORS = "\t,;| "  # A space stands for any run of blanks.
MISSING_MARKS = frozenset({"", ".", "-", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"})
MAX_TITLE_ROWS = 200
MAX_TABLE_BYTES = 2**30

Row = tuple[int, list[str]]  # The line on which it ends, and its cells.

_END = "\uffff"  # No text holds it.
_LINE_END, _LONE_CR = re.compile(r"\r\n?|\n"), re.compile(r"\r(?!\n)")
_GROUPS = r"[\u00a0\u202f' ]"
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?=\{decimal}?\d)(\d*|\d{{1,3}}((\{group}|{_GROUPS})\d{{3}})+)"
        rf"(\{decimal}\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, group in (".,", ",.")
}
_UNGROUP = {
    decimal: str.maketrans(decimal, ".", f"{group}\u00a0\u202f' ")
    for decimal, group in (".,", ",.")
}
_ROW_NAME = re.compile(r'"\d+(\.\d+)?"')
_EITHER_WAY = re.compile(r"[+-]?([1-9]\d{0,2})([.,])\d{3}")


def column_key(name: str) -> str:
    """`Left (px)`, `left-px` and `LEFT_PX` are all `left_px`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def decode(data: bytes, path: Path) -> str:
    if b"\0" in data[:64]:
        raise InputError(f"{path} is not UTF-8 text. Save the table as CSV UTF-8.")
    return data.decode("utf-8-sig", errors="replace")


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything, without blanks around cells. An open quote is a csv.Error."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    for raw in reader:
        if raw == [_END]:
            return
        if raw and raw[-1].endswith(_END):  # Strict mode would also refuse a blank after a quote.
            raise csv.Error
        if any(cells := [cell.strip() for cell in raw]):
            yield reader.line_num, cells


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> tuple[str, Row] | None:
    """The separator and the first row whose column keys satisfy `is_header`."""
    for separator in SEPARATORS:
        try:
            for line, cells in islice(split_rows(text[: 2**20], separator), MAX_TITLE_ROWS):
                if is_header([column_key(cell) for cell in cells]):
                    return separator, (line, cells)
        except csv.Error:
            continue
    return None


def aligned_header(text: str, separator: str, header: Row) -> list[str]:
    """The names, each over its column.

    NumPy's `savetxt` puts a comment mark before them. R's `write.table` leaves out the name of its
    row numbers; it quotes those and the names but no other number, so no fault looks alike.
    """
    line, names = header
    if separator == " " and names[0] in ("#", "%"):
        return names[1:]
    above, first = [*islice(io.StringIO(text[: 2**20]), line - 1, line + 1), "", ""][:2]
    if not (above.startswith('"') and _ROW_NAME.match(first)):
        return names
    with suppress(csv.Error):
        if first.count('"') // 2 < len(next(split_rows(first, separator))[1]) == len(names) + 1:
            return ["", *names]
    return names


def parse_number(cell: str, decimal: str) -> float | None:
    """NaN for a mark of a missing value, None for anything else that is not a number."""
    if _NUMBER[decimal].fullmatch(cell := cell.replace("−", "-")):
        return float(cell.translate(_UNGROUP[decimal]))
    return np.nan if cell.casefold() in MISSING_MARKS else None


def decimal_mark(cells: Iterable[str], separator: str, path: Path) -> str:
    """The mark that these cells use. The other one can then only group thousands."""
    votes, open_cases = {".": 0, ",": 0}, []
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        if either := _EITHER_WAY.fullmatch(cell):
            open_cases.append(either)
        elif len(marks := [mark for mark in ".," if _NUMBER[mark].fullmatch(cell)]) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] == 100:
                break
    if any(votes.values()) or not open_cases:
        return max(votes, key=votes.__getitem__)
    mark = open_cases[0][2]
    if separator == "," or (mark == "." and separator != ";"):
        return "."
    if any(len(case[1]) == 3 for case in open_cases):
        return mark  # As a grouped number it would pass 100,000, which no measure here does.
    raise InputError(
        f"{path}: in {open_cases[0][0]} the '{mark}' may group thousands or start decimals. "
        "Save the table without thousands separators, and with other than three decimals."
    )


@dataclass(frozen=True)
class Table:
    """Every row has one cell for each column. `pandas.DataFrame(rows, columns=columns)` works."""

    path: Path
    separator: str
    columns: list[str]  # Keys, as `column_key` makes them.
    rows: list[list[str]]
    lines: list[int]

    @cached_property
    def decimal(self) -> str:
        return decimal_mark((cell for row in self.rows for cell in row), self.separator, self.path)

    def text(self, column: str) -> list[str]:
        if (count := self.columns.count(column)) != 1:
            raise InputError(f"{self.path} has {count} columns named {column}; it needs one.")
        index = self.columns.index(column)
        return [row[index] for row in self.rows]

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN where a value is missing."""
        cells = self.text(column)
        values = {cell: parse_number(cell, self.decimal) for cell in dict.fromkeys(cells)}
        for cell, value in values.items():
            if value is None:
                line = self.lines[cells.index(cell)]
                raise InputError(
                    f"{self.path}, line {line}: {column} must be a number, not {cell[:40]!r}."
                )
        return np.array([values[cell] for cell in cells], np.float64)


def read_text(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than {max_bytes >> 20} MB. Split it.")
        text = decode(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    # Unless it ends the first line, a lone CR lies in a cell, which pandas writes without quotes.
    first = _LINE_END.search(text)
    return _LONE_CR.sub("\n" if first and first[0] == "\r" else " ", text)


def read_table(path: Path, required: Collection[str]) -> Table:
    """The table under the first row that names all the `required` column keys."""
    text = read_text(path)
    if not (found := find_header(text, set(required).issubset)):
        cause = "has no header row" if text.strip() else "is empty. It needs a header row"
        raise InputError(f"{path} {cause} with the columns {', '.join(required)}.")
    separator, (header_line, names) = found
    keys = [column_key(name) for name in aligned_header(text, separator, found[1])]
    table, width = Table(path, separator, keys, [], []), len(keys)
    line = header_line
    try:
        for line, cells in split_rows(text, separator):
            if line <= header_line or cells == names:
                continue
            if any(cells[width:]):
                raise InputError(
                    f"{path}, line {line} has {len(cells)} cells, but the header has {width}. "
                    f"Put quotes around any cell that holds {separator!r}."
                )
            table.rows.append(cells[:width] + [""] * (width - len(cells)))
            table.lines.append(line)
    except csv.Error:
        raise InputError(f"{path}: a quote after line {line} is never closed.") from None
    return table
