"""Reads a session's journal. Nothing stored in it is ever run."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import SQLITE_ERROR
from typing import TypeVar, cast
from urllib.parse import quote
from weakref import WeakSet

import numpy as np
import zstandard
from pydantic import ValidationError

import protocol.link  # noqa: F401 (makes every message decodable)
from gazeserver.session.layout import FORMAT, JOURNAL, Description, Segment
from protocol.codec import Message, decode
from protocol.errors import InputError, ProtocolError
from protocol.records import Entry
from protocol.samples import SAMPLE, Samples

_M = TypeVar("_M", bound=Message)
_MOST_BLOCK_BYTES = 2**30


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self.description = Description.model_validate_json(
            database.execute("SELECT json FROM description").fetchone()[0]
        )
        self.segments = {
            number: Segment.model_validate_json(json)
            for number, json in database.execute("SELECT * FROM segments ORDER BY segment")
        }

    def close(self) -> None:
        """A query that was left half read would keep the file locked after its database closed."""
        for cursor in self._cursors:
            cursor.close()

    def _query(self, query: str, values: Sequence[object]) -> sqlite3.Cursor:
        self._cursors.add(cursor := self._database.execute(query, values))
        return cursor

    def entries(self, segment: int) -> Iterator[Entry]:
        query = "SELECT after_samples, is_input, data FROM entries WHERE segment = ? ORDER BY id"
        for after_samples, is_input, data in self._query(query, [segment]):
            yield Entry(after_samples, bool(is_input), decode(data))

    def messages(self, *kinds: type[_M]) -> Iterator[tuple[int, _M]]:
        """Every message of these kinds, in order, with its segment."""
        return ((segment, cast(_M, decode(data))) for segment, data in self.encoded(*kinds))

    def encoded(self, *kinds: type[Message]) -> Iterator[tuple[int, bytes]]:
        marks = ", ".join("?" * len(kinds))
        query = f"SELECT segment, data FROM entries WHERE kind IN ({marks}) ORDER BY id"
        return self._query(query, [kind.__name__ for kind in kinds])

    def samples(self, segment: int) -> Iterator[Samples]:
        """Block by block, in little memory."""
        return (_unpack([frame]) for frame in self._frames(segment))

    def count_samples(self, segment: int) -> int:
        return sum(map(_size_bytes, self._frames(segment))) // SAMPLE.itemsize

    def all_samples(self, segment: int) -> Samples:
        return _unpack(list(self._frames(segment)))

    def last_samples(self, segment: int) -> Samples:
        return _unpack(list(self._frames(segment, "DESC LIMIT 1")))

    def _frames(self, segment: int, order: str = "") -> Iterator[bytes]:
        query = f"SELECT data FROM samples WHERE segment = ? ORDER BY id {order}"
        return (data for (data,) in self._query(query, [segment]))


def _size_bytes(frame: bytes) -> int:
    size = zstandard.frame_content_size(frame)
    if size % SAMPLE.itemsize or not 0 < size <= _MOST_BLOCK_BYTES:
        raise ProtocolError("a block of samples has an impossible size")
    return size


def _unpack(frames: list[bytes]) -> Samples:
    sizes = list(map(_size_bytes, frames))
    data, at = np.empty(sum(sizes), np.uint8), 0
    decompress = zstandard.ZstdDecompressor().decompress
    for frame, size in zip(frames, sizes, strict=True):
        data.data[at : (at := at + size)] = decompress(frame)
    return data.view(SAMPLE)


def stored_format(database: sqlite3.Connection, folder: Path) -> int:
    """0 for a journal in which nothing was ever stored."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise InputError(
            f"{folder} has session format {version}, and this gazeserver reads up to {FORMAT}. "
            "Upgrade gazeserver."
        )
    return version


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, zstandard.ZstdError, ProtocolError, ValidationError) as error:
        cause = str(error).splitlines()[0]
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != SQLITE_ERROR:
            raise InputError(
                f"Cannot read {folder / JOURNAL} ({cause}). Copy the folder to a local disk."
            ) from error
        raise InputError(
            f"{folder / JOURNAL} is damaged ({cause}). Restore the folder from a copy; "
            "trials.csv can be read without it."
        ) from error


@contextmanager
def open_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """A read-only view of one moment, so a session can be read while it runs."""
    file = folder / JOURNAL
    if not file.is_file():
        raise InputError(f"{folder} holds no session. Give the folder that `run --out` named.")
    # `as_uri` would make a network drive's server the URI's authority, which SQLite refuses.
    address = f"file:{quote(os.fsencode(file.resolve()), safe='')}?mode=ro"
    with reading(folder), closing(sqlite3.connect(address, uri=True)) as database:
        database.execute("BEGIN")
        yield database


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    with open_database(folder) as database:
        if not stored_format(database, folder):
            raise InputError(f"The run in {folder} ended before it stored anything. Run it again.")
        with closing(Journal(database)) as journal:
            yield journal
