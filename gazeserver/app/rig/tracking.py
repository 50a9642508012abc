"""Gives a job an EyeLink as its source, and fetches the files that a session left on it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from gazeserver.app.driving.job import Job, Surroundings
from gazeserver.app.rig.verdicts import judge_link, judge_refresh
from gazeserver.eyelink.connection import Connection, TrackerError
from gazeserver.eyelink.edf import Edf, fetch, untold_validations
from gazeserver.eyelink.source import EyeLink, Filing
from gazeserver.rig_file import RigFile
from gazeserver.session.journal import open_journal
from gazeserver.session.store import add_events, is_being_written, lock_folder
from protocol.display import Setup
from protocol.errors import InputError, SessionError
from protocol.tracker import GazeSource, TrackerEvent

_CLOSING_S = 600  # Enough for the EDF of a long day. Ctrl-C cuts it short.


def with_tracker(
    job: Job,
    rig: RigFile,
    folder: Path | None,
    participant: str,
    accept_rig: bool,
    resume: bool = False,
) -> Job:
    """Without a folder, no EDF is kept."""
    filing = None
    if folder:
        events = _tracker_events(folder) if resume else []
        missing = _missing(folder, events)
        told = (e.values for at, e in events if e.kind == "validation" and at in missing.values())
        filing = Filing(folder.absolute(), participant, tuple(missing), tuple(told))
    opener = partial(_open_checked, rig, job.setup, filing, accept_rig)
    return replace(job, open_source=opener, has_gaze=True, closing_s=_CLOSING_S)


def open_eyelink(rig: RigFile, setup: Setup, around: Surroundings) -> EyeLink:
    assert around.display, "A tracker has no virtual time."
    return EyeLink(rig, setup.background, around.display, around.is_dismissed)


def _open_checked(
    rig: RigFile,
    setup: Setup,
    filing: Filing | None,
    accept_rig: bool,
    around: Surroundings,
) -> GazeSource:
    with ExitStack() as unless_started:
        tracker = unless_started.enter_context(closing(open_eyelink(rig, setup, around)))
        verdicts = judge_refresh(around.rig.display, rig.screen.refresh_hz)
        verdicts.append(judge_link(tracker))
        if (failed := [each for each in verdicts if not each.passed]) and not accept_rig:
            raise SessionError(
                f"The rig fails its check of {failed[0].name}: {failed[0].found}. {failed[0].mend} "
                "`gazeserver check` tests all of it; --accept-rig starts anyway, on record."
            )
        for verdict in verdicts:
            tracker.report(verdict.event(accepted=not verdict.passed))
        if filing:
            tracker.keep_file(filing)
        unless_started.pop_all()
    return tracker


def _tracker_events(folder: Path) -> list[tuple[int, TrackerEvent]]:
    """Of files and validations, each with its segment."""
    with open_journal(folder) as journal:
        events = journal.messages(TrackerEvent)
        return [(number, event) for number, event in events if event.kind in ("edf", "validation")]


def _edf_of(opened: TrackerEvent) -> Edf:
    return Edf(str(opened.values["name"]), Path(str(opened.values["file"])).name)


def _missing(folder: Path, events: list[tuple[int, TrackerEvent]]) -> dict[Edf, int]:
    opened = {_edf_of(event): segment for segment, event in events if event.kind == "edf"}
    return {edf: segment for edf, segment in opened.items() if not (folder / edf.file).exists()}


def missing_edfs(folder: Path) -> tuple[Edf, ...]:
    """Those that the session opened on the Host PC and that are not in its folder."""
    return tuple(_missing(folder, _tracker_events(folder)))


def _add_validations(folder: Path) -> None:
    """Those in the folder's EDFs that the journal lacks, to the segment that opened the file."""
    events = _tracker_events(folder)
    told = [event.values for _, event in events if event.kind == "validation"]
    for segment, opened in events:
        if opened.kind == "edf" and (path := folder / _edf_of(opened).file).exists():
            found = untold_validations(path, told)
            add_events(
                folder, segment, [TrackerEvent("validation", opened.time_ns, v) for v in found]
            )


def fetch_left_over(folder: Path, say: Callable[[str], None]) -> dict[str, int]:
    """Returns each file's size."""
    edfs = missing_edfs(folder)
    if is_being_written(folder):
        raise InputError(f"{folder} is still running, and will fetch its own file.")
    with lock_folder(folder):
        try:
            return _fetch_each(folder, edfs, say) if edfs else {}
        finally:  # Of a file that was copied by hand, too.
            _add_validations(folder)


def _fetch_each(folder: Path, edfs: Sequence[Edf], say: Callable[[str], None]) -> dict[str, int]:
    """One that fails does not keep the others from being tried."""
    with open_journal(folder) as journal:
        address = RigFile.model_validate(journal.description.rig).tracker.address
    say(f"Fetching {', '.join(edf.name for edf in edfs)} from {address}.")
    sizes, failures = {}, []
    with closing(Connection(address)) as connection:
        try:
            connection.close_file()
        except TrackerError as error:  # Usual where none was left open.
            failures.append(str(error))
        for edf in edfs:
            try:
                sizes[edf.file] = fetch(connection, edf, folder)
            except TrackerError as error:
                failures.append(str(error))
    if len(sizes) < len(edfs):
        raise SessionError(f"{' '.join(failures)} The Host PC's file manager can copy it too.")
    return sizes
