"""Writes a session. It runs in the parent process, so a slow disk never stalls the loop."""

import logging
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import filelock
import zstandard

from gazeserver.paradigm.progress import Checkpoint
from gazeserver.session.files import files_of, hash_files
from gazeserver.session.journal import Journal, open_database, reading, stored_format
from gazeserver.session.layout import (
    ATTEMPTS,
    BROKE_OFF,
    FORMAT,
    JOURNAL,
    LOCK,
    SCHEMA,
    TRIALS,
    Description,
    Segment,
)
from gazeserver.session.sheet import Sheet
from protocol.codec import Message, encode
from protocol.display import Flip, Scene
from protocol.errors import InputError, SessionError
from protocol.records import Entry, Files, Finished, Page, TrialBroken, TrialFinished, TrialStarted
from protocol.samples import SAMPLE
from protocol.tracker import TrackerEvent

_warn = logging.getLogger(__name__).warning

_BLOCK_BYTES = 4096 * SAMPLE.itemsize
# Free space to start with: two hours at 1000 Hz for a real participant, minutes for a pilot.
_NEEDED_MB, _NEEDED_FOR_A_PILOT_MB = 500, 10


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self._sheets = self._trials, self._attempts = (
            Sheet(folder / TRIALS),
            Sheet(folder / ATTEMPTS),
        )
        self._segment = 0
        self._running: TrialStarted | None = None
        self._loose = bytearray()
        self._loose_from_id: int | None = None
        self._has_failed = False
        self._paradigm_folder = Path()
        self.checkpoint = Checkpoint()
        self.is_complete = False
        self.description: Description | None = None
        with reading(folder):
            if stored_format(database, folder):
                self._catch_up(Journal(database))
        for sheet in self._sheets:
            if sheet.holds_more():
                kept = sheet.path.with_stem(f"{sheet.path.stem}.before-segment-{self._segment + 1}")
                while kept.exists():  # From a resumption that was refused, and so began no segment.
                    kept = kept.with_stem(f"{kept.stem}-again")
                sheet.path.rename(kept)
                _warn(f"{sheet.path} differs from the journal, so it is kept as {kept.name}.")

    def _catch_up(self, journal: Journal) -> None:
        (verdict,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        self.description = journal.description
        for _, message in journal.messages(TrialStarted, TrialFinished, TrialBroken, Finished):
            self._follow(message)
        self._break_off()
        self._segment = len(journal.segments)

    def begin(self, description: Description, segment: Segment) -> None:
        self._paradigm_folder = segment.folder
        needed_mb = _NEEDED_MB if description.plan.attended else _NEEDED_FOR_A_PILOT_MB
        if (free_mb := shutil.disk_usage(self._folder).free // 10**6) < needed_mb:
            raise InputError(
                f"The disk of {self._folder} has {free_mb} MB free, and a session needs "
                f"{needed_mb} MB. Free some space, or name a folder on another disk."
            )
        with _preparing(self._folder), self._database as database:
            if self.description is None:
                database.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT};")
                database.execute(
                    "INSERT INTO description VALUES (?)", [description.model_dump_json()]
                )
            self._segment += 1
            database.execute(
                "INSERT INTO segments VALUES (?, ?)", [self._segment, segment.model_dump_json()]
            )
        self.description = self.description or description

    def take(self, page: Page) -> None:
        """On disk, through a power cut too, when this returns."""
        if self._has_failed:  # A later page would leave a hole in the journal.
            return
        entries = list(self._with_files(page.entries))
        try:
            with self._database:
                self._add_samples(page.samples)
                _insert(self._database, self._segment, entries)
        except sqlite3.Error as error:
            self._has_failed = True
            raise SessionError(
                f"Cannot write to {self._folder} ({error}). Free some space, or copy the whole "
                "folder to another disk."
            ) from error
        for entry in page.entries:
            self._follow(entry.content)
        for sheet in self._sheets:
            sheet.keep_up()

    def finish(self) -> None:
        self._break_off()
        for sheet in self._sheets:
            if sheet.is_behind:
                sheet.save()
            if sheet.is_behind:
                _warn(
                    f"{sheet.path} lacks its last rows: it is open in another program, or the "
                    "disk is full. Mend that, and run again with --resume to write it anew."
                )

    def _with_files(self, entries: tuple[Entry, ...]) -> Iterator[Entry]:
        for entry in entries:
            yield entry
            if type(entry.content) is Scene and (
                hashes := hash_files(self._paradigm_folder, files_of(entry.content))
            ):
                yield Entry(entry.after_samples, False, Files(hashes))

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

    def _break_off(self, reason: str = BROKE_OFF) -> None:
        if started := self._running:
            self._attempts.add(
                {"trial": started.trial, "attempt": started.attempt, "reason": reason}
            )
        self._running = None


@contextmanager
def _preparing(folder: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout:
        raise InputError(f"Another run is writing to {folder}. Name another folder.") from None
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(
            f"Cannot write to {folder} ({getattr(error, 'strerror', None) or error}). "
            "Mend that, or name a folder on another disk."
        ) from None


def lock_folder(folder: Path) -> AbstractContextManager[object]:
    with _preparing(folder):
        return filelock.FileLock(folder / LOCK).acquire(blocking=False)


def _insert(database: sqlite3.Connection, segment: int, entries: Iterable[Entry]) -> None:
    rows = (
        (segment, e.after_samples, e.is_input, type(e.content).__name__, encode(e.content))
        for e in entries
    )
    database.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", rows)


def add_events(folder: Path, segment: int, events: Iterable[TrackerEvent]) -> None:
    """For what is learnt of a segment after its end. The caller holds the folder's lock."""
    with _preparing(folder), closing(sqlite3.connect(folder / JOURNAL)) as database, database:
        query = "SELECT max(after_samples) FROM entries WHERE segment = ?"
        (samples,) = database.execute(query, [segment]).fetchone()
        _insert(database, segment, (Entry(samples, True, each) for each in events))


def is_being_written(folder: Path) -> bool:
    try:
        if (folder / LOCK).exists():
            with filelock.FileLock(folder / LOCK).acquire(blocking=False):
                pass
    except OSError as error:  # Where nothing can be locked, nothing is being written.
        return isinstance(error, filelock.Timeout)
    return False


def _holds_session(folder: Path) -> bool:
    """A run that never showed a screen left nothing of a participant's."""
    if (folder / TRIALS).exists():
        return True
    if not (folder / JOURNAL).exists():
        return False
    with open_database(folder) as database:
        if not stored_format(database, folder):
            return False
        return any(flip.scene for _, flip in Journal(database).messages(Flip))


@contextmanager
def open_store(folder: Path, resume: bool) -> Iterator[Store]:
    """Lock the folder and open its journal. Nothing is added until `Store.begin`."""
    with _preparing(folder):
        if resume and not (folder / JOURNAL).exists():
            raise InputError(f"{folder} holds no session to resume. Check the folder's name.")
        folder.mkdir(parents=True, exist_ok=True)
    with lock_folder(folder):
        with reading(folder), _preparing(folder):
            if not resume:
                if _holds_session(folder):
                    raise InputError(
                        f"{folder} already holds a session. Name another folder, or go on with "
                        "--resume."
                    )
                if (folder / JOURNAL).exists():  # Or that table is somebody else's.
                    (folder / ATTEMPTS).unlink(missing_ok=True)
                for name in f"{JOURNAL}-wal", f"{JOURNAL}-shm", JOURNAL:
                    (folder / name).unlink(missing_ok=True)
            database = sqlite3.connect(folder / JOURNAL)
        with closing(database):
            with reading(folder), _preparing(folder):
                # On macOS only fullfsync reaches the disk itself.
                database.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                )
                store = Store(folder, database)
            try:
                yield store
            finally:
                store.finish()
                # One file again, which a read-only disk can serve. A reader or a full disk may
                # prevent it, and then the journal is as sound as after a crash.
                with suppress(sqlite3.Error):
                    database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
                if store.description is None:
                    database.close()
                    (folder / JOURNAL).unlink()
