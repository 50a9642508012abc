"""Reads a session's journal. Nothing stored in it is ever run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import zstandard

import protocol.link  # noqa: F401 (makes every message decodable)
from gazeserver.session.layout import FORMAT, JOURNAL, Description, Segment
from protocol.codec import Message, decode
from protocol.errors import InputError, ProtocolError
from protocol.records import Entry
from protocol.samples import Samples, samples_from_bytes


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.description = Description.model_validate_json(
            database.execute("SELECT json FROM description").fetchone()[0]
        )
        self.segments = {
            number: Segment.model_validate_json(json)
            for number, json in database.execute("SELECT * FROM segments ORDER BY segment")
        }

    def entries(self, segment: int) -> Iterator[Entry]:
        query = "SELECT after_samples, is_input, data FROM entries WHERE segment = ? ORDER BY id"
        for after_samples, is_input, data in self._database.execute(query, [segment]):
            yield Entry(after_samples, bool(is_input), decode(data))

    def messages(self, *kinds: type[Message]) -> Iterator[tuple[int, Message]]:
        """Every message of these kinds, in order, with its segment."""
        marks = ", ".join("?" * len(kinds))
        query = f"SELECT segment, data FROM entries WHERE kind IN ({marks}) ORDER BY id"
        for segment, data in self._database.execute(query, [kind.__name__ for kind in kinds]):
            yield segment, decode(data)

    def samples(self, segment: int) -> Iterator[Samples]:
        decompress = zstandard.ZstdDecompressor().decompress
        query = "SELECT data FROM samples WHERE segment = ? ORDER BY id"
        for (data,) in self._database.execute(query, [segment]):
            yield samples_from_bytes(bytearray(decompress(data)))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """A view of one moment, so a session can be read while it runs."""
    file = folder / JOURNAL
    if not file.is_file():
        raise InputError(f"{folder} holds no session. Give the folder that `run --out` named.")
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(
                    f"{folder} has session format {version}, and this gazeserver reads up to "
                    f"{FORMAT}. Upgrade gazeserver."
                )
            yield Journal(database)
    except (sqlite3.Error, zstandard.ZstdError, ProtocolError) as error:
        raise InputError(
            f"{file} is damaged ({error}). Restore it from a copy; trials.csv is separate from it."
        ) from error
