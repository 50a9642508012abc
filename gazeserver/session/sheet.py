"""A CSV file that is whole at every moment and safe to open in a spreadsheet."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from protocol.records import Value

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def cell(value: Value) -> Value:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_STARTS_A_FORMULA) else value
    if isinstance(value, float):
        return f"{value:.12g}" if value == value else None
    return int(value) if isinstance(value, bool) else value


def _line(values: Iterable[Value]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(cell, values))
    return text.getvalue()


class Sheet:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_behind = False
        self._columns: dict[str, None] = {}
        self._rows: list[Mapping[str, Value]] = []
        self._lines: list[str] = []

    def add(self, row: Mapping[str, Value]) -> None:
        if row.keys() - self._columns.keys():
            self._columns |= dict.fromkeys(row)
            self._lines = []
        self._rows.append(row)
        self.is_behind = True

    def save(self) -> None:
        """Swaps in a finished copy. Windows refuses while a spreadsheet holds the file open."""
        self._lines += [
            _line(map(row.get, self._columns)) for row in self._rows[len(self._lines) :]
        ]
        draft = self.path.with_name(f"{self.path.stem}.new.csv")
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines([_line(self._columns), *self._lines])
            file.flush()
            os.fsync(file.fileno())
        try:
            draft.replace(self.path)
        except PermissionError:
            return
        self.is_behind = False
