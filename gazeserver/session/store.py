"""Writes a session. It runs in the parent process, so a slow disk never stalls the loop."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock
import zstandard

from gazeserver.paradigm.progress import Checkpoint
from gazeserver.session.journal import Journal
from gazeserver.session.layout import (
    ATTEMPTS,
    FORMAT,
    JOURNAL,
    SCHEMA,
    TRIALS,
    Description,
    Segment,
)
from gazeserver.session.sheet import Sheet
from protocol.codec import Message, encode
from protocol.errors import InputError, SessionError
from protocol.records import Finished, Page, TrialBroken, TrialFinished, TrialStarted
from protocol.samples import SAMPLE

_BLOCK_BYTES = 4096 * SAMPLE.itemsize


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self._trials, self._attempts = Sheet(folder / TRIALS), Sheet(folder / ATTEMPTS)
        self._segment = 0
        self._running: TrialStarted | None = None
        self._loose = bytearray()
        self._loose_from_id: int | None = None
        self.checkpoint = Checkpoint()
        self.is_complete = False
        self.description: Description | None = None
        if database.execute("PRAGMA user_version").fetchone()[0]:
            journal = Journal(database)
            self.description = journal.description
            kinds = TrialStarted, TrialFinished, TrialBroken, Finished
            for self._segment, message in journal.messages(*kinds):
                self._follow(message)
            self._break_off()
            self._segment = len(journal.segments)

    def begin(self, description: Description, segment: Segment) -> None:
        with self._database as database:
            if self.description is None:
                database.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT};")
                database.execute(
                    "INSERT INTO description VALUES (?)", [description.model_dump_json()]
                )
            self._segment += 1
            database.execute(
                "INSERT INTO segments VALUES (?, ?)", [self._segment, segment.model_dump_json()]
            )
        self.description = description
        self._save_sheets()

    def take(self, page: Page) -> None:
        """On disk, through a power cut too, when this returns."""
        try:
            with self._database:
                self._add_samples(page.samples)
                rows = [
                    (
                        self._segment,
                        e.after_samples,
                        e.is_input,
                        type(e.content).__name__,
                        encode(e.content),
                    )
                    for e in page.entries
                ]
                self._database.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", rows)
            for entry in page.entries:
                self._follow(entry.content)
            if any(isinstance(e.content, TrialFinished | TrialBroken) for e in page.entries):
                self._save_sheets()
        except (sqlite3.Error, OSError) as error:
            raise SessionError(
                f"Cannot write to {self._folder} ({error}). Free some space there."
            ) from error

    def finish(self) -> None:
        self._break_off()
        self._save_sheets()

    def _add_samples(self, samples: bytes) -> None:
        """Each page is stored at once, and later joined with others: blocks load much faster."""
        if not samples:
            return
        self._loose += samples
        is_block = len(self._loose) >= _BLOCK_BYTES
        if is_block and self._loose_from_id is not None:
            self._database.execute("DELETE FROM samples WHERE id >= ?", [self._loose_from_id])
        data = self._compress(self._loose if is_block else samples)
        added = self._database.execute(
            "INSERT INTO samples VALUES (NULL, ?, ?)", [self._segment, data]
        )
        if is_block:
            self._loose, self._loose_from_id = bytearray(), None
        elif self._loose_from_id is None:
            self._loose_from_id = added.lastrowid

    def _follow(self, message: Message) -> None:
        match message:
            case TrialStarted(attempt=attempt):
                self._break_off()
                self._running, self.checkpoint.attempts = message, attempt
            case TrialFinished(row=row, checkpoint=checkpoint):
                self._running, self.checkpoint = None, Checkpoint.model_validate_json(checkpoint)
                self._trials.add(row)
            case TrialBroken(reason=reason):
                self._break_off(reason)
            case Finished(reason=""):
                self.is_complete = True

    def _break_off(self, reason: str = "The session broke off.") -> None:
        if started := self._running:
            self._attempts.add(
                {"trial": started.trial, "attempt": started.attempt, "reason": reason}
            )
        self._running = None

    def _save_sheets(self) -> None:
        for sheet in self._trials, self._attempts:
            if sheet.is_behind:
                sheet.save()


@contextmanager
def open_store(folder: Path, resume: bool) -> Iterator[Store]:
    """Lock the folder and open its journal. Nothing is added until `Store.begin`."""
    holds_session = (folder / JOURNAL).exists() or (folder / TRIALS).exists()
    if holds_session and not resume:
        raise InputError(
            f"{folder} already holds a session. Name another folder, or go on with --resume."
        )
    if resume and not (folder / JOURNAL).exists():
        raise InputError(f"{folder} holds no session to resume. Check the folder's name.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing to {folder}. Name another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}). Name another.") from None
    with lock, closing(sqlite3.connect(folder / JOURNAL)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        store = Store(folder, database)
        try:
            yield store
        finally:
            store.finish()
            # One file again, which can be copied alone and read from a read-only disk.
            database.execute("PRAGMA journal_mode = DELETE")
