"""Many recordings into one table of dwell, with a row for each file, trial and AOI.

Each trial is a replay of its own on virtual time, so the figures are those of the live loop.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from joblib import Parallel, cpu_count, delayed

from gazeserver.app.driving.virtual_time import run_on_virtual_time
from gazeserver.app.playback.replaying import Replay, ReplayTally
from gazeserver.session.sheet import cell
from protocol.clock import MS
from protocol.errors import GazeError, InputError
from protocol.limits import MAX_SIDE_PX
from protocol.records import Value
from replay.aoi_files import read_aois
from replay.faults import parse_faults
from replay.flaws import Flaws
from replay.parts import Flaw, Stride
from replay.recording import Recording
from replay.timeline import Piece

COLUMNS = (
    *("file", "trial", "label", "aoi", "looked_ms", "shown_ms", "seen_ms", "visits"),
    *("first_entry_ms", "start_ms", "samples", "missing"),
)
_BYTES_WORTH_A_WORKER = 20 * 2**20  # Less is replayed before a new process has started.


@dataclass
class FileDwell:
    path: Path
    rows: list[dict[str, Value]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class _Trial:
    pieces: Iterator[Piece]

    def items(self, stride: Stride) -> Iterator[Piece]:
        return self.pieces


def dwell_of_files(
    paths: Sequence[Path], how: Replay, jobs: int | None, on_done: Callable[[FileDwell], None]
) -> list[FileDwell]:
    """In the order of `paths`. `on_done` hears of each as it ends."""
    # What would fail for every file fails once, here.
    read_aois(how.aoi_path, how.options.screen_px or (MAX_SIDE_PX, MAX_SIDE_PX))
    if how.faults:
        parse_faults(how.faults)
    paths, how = list(dict.fromkeys(paths)), replace(how, display=replace(how.display, fast=True))
    how = replace(how, options=replace(how.options, progress=None))
    how.display.setup(1, 1)
    size_bytes = sum(path.stat().st_size if path.is_file() else 2**24 for path in paths)
    workers = min(len(paths), jobs or min(cpu_count(), 1 + size_bytes // _BYTES_WORTH_A_WORKER))
    parallel = Parallel(workers, return_as="generator_unordered", batch_size=1)
    done = {}
    for result in parallel(delayed(_dwell_of_file)(path, how) for path in paths):
        done[result.path] = result
        on_done(result)
    return [done[path] for path in paths]


def _dwell_of_file(path: Path, how: Replay) -> FileDwell:
    flaws, result = Flaws(), FileDwell(path)
    try:
        recording, plan = how.prepare(path)
        for trial, pieces in groupby(_pieces(recording, flaws), lambda piece: piece.trial):
            first, tally = next(pieces), ReplayTally()
            start_ms = int(first.samples["tracker_ns"][0]) / MS
            played = _Trial(chain([first], pieces))  # noqa: B031
            job = _reseeded(how, trial).job(recording, plan, played)
            run_on_virtual_time(job, tally.take, orders=list)
            phase = tally.last_phase
            assert phase
            for name, dwell in how.ledger(phase).items():
                place = (str(path), trial, recording.label(first), name)
                values = (*place, *dwell.values(), start_ms, phase.samples, phase.missing)
                result.rows.append(dict(zip(COLUMNS, values, strict=True)))
    except GazeError as error:
        reason = str(error)
        return FileDwell(path, error=reason if str(path) in reason else f"{path}: {reason}")
    result.notes = flaws.notes()
    return result


def _reseeded(how: Replay, trial: int) -> Replay:
    """Or every trial would have its blinks at the same moments."""
    if not how.faults:
        return how
    return replace(how, faults=f"{how.faults},seed={parse_faults(how.faults).seed << 32 | trial}")


def _pieces(recording: Recording, flaws: Flaws) -> Iterator[Piece]:
    for item in recording.items(Stride()):
        if isinstance(item, Piece):
            yield item
        elif isinstance(item, Flaw):
            flaws.add(item)


def write_table(rows: Iterable[dict[str, Value]], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in rows:
        writer.writerow(cell(value) if isinstance(value, str) else value for value in row.values())


def check_writable(out: Path) -> None:
    """Only an earlier table may be replaced: `--out *.asc` must not cost a recording."""
    header, start = ",".join(COLUMNS).encode(), b""
    try:
        if out.is_file():
            with out.open("r+b") as file:
                start = file.read(len(header))
        elif not out.exists():
            TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    if start not in (b"", header):
        raise InputError(f"{out} exists and is not a table of dwell. Give --out another name.")


def save_table(rows: Iterable[dict[str, Value]], out: Path) -> None:
    try:
        with out.open("w", encoding="utf-8", errors="replace", newline="") as file:
            write_table(rows, file)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
