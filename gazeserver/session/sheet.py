"""A CSV file that is whole at every moment and safe to open in a spreadsheet."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from protocol.clock import SECOND, now_ns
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
        self.draft = path.with_name(f"{path.stem}.new.csv")
        self.is_behind = False
        self._columns: dict[str, None] = {}
        self._rows: list[Mapping[str, Value]] = []
        self._lines: list[str] = []
        self._due_ns = 0

    def add(self, row: Mapping[str, Value]) -> None:
        if row.keys() - self._columns.keys():
            self._columns |= dict.fromkeys(row)
            self._lines = []
        self._rows.append(row)
        self.is_behind = True

    def holds_more(self) -> bool:
        """Whether saving would wipe something out: the user's edits, or rows unknown here."""
        return self.path.exists() and not self._content().startswith(self.path.read_bytes())

    def keep_up(self) -> None:
        """Save, unless that would take a large share of the time, as under --fast."""
        if self.is_behind and (began_ns := now_ns()) >= self._due_ns:
            self.save()
            cost_ns = now_ns() - began_ns
            self._due_ns = now_ns() + (SECOND if self.is_behind else min(10 * cost_ns, SECOND))

    def save(self) -> None:
        """Swap in a finished copy. Windows refuses while a spreadsheet holds the file open."""
        with suppress(OSError):  # The journal has every row, so this never stops a session.
            try:
                with self.draft.open("wb") as file:
                    file.write(self._content())
                    file.flush()
                    os.fsync(file.fileno())
            except OSError:
                self.draft.unlink()  # It would pass for the newer table.
                raise
            self.draft.replace(self.path)
            self.is_behind = False

    def _content(self) -> bytes:
        self._lines += [
            _line(map(row.get, self._columns)) for row in self._rows[len(self._lines) :]
        ]
        return "".join([_line(self._columns), *self._lines]).encode()
