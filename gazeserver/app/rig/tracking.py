"""Gives a job an EyeLink as its source, and fetches the files that a session left on it."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import filelock

from gazeserver.app.driving.job import Job, Surroundings
from gazeserver.app.rig.verdicts import judge_link, judge_refresh
from gazeserver.eyelink.connection import Connection, TrackerError
from gazeserver.eyelink.edf import Edf, fetch
from gazeserver.eyelink.source import EyeLink, Filing
from gazeserver.rig_file import RigFile
from gazeserver.session.journal import open_journal
from gazeserver.session.layout import LOCK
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
        filing = Filing(folder.absolute(), participant, missing_edfs(folder) if resume else ())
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


def missing_edfs(folder: Path) -> tuple[Edf, ...]:
    """Those that the session opened on the Host PC and that are not in its folder."""
    with open_journal(folder) as journal:
        opened = [
            Edf(str(event.values["name"]), Path(str(event.values["file"])).name)
            for _, event in journal.messages(TrackerEvent)
            if isinstance(event, TrackerEvent) and event.kind == "edf"
        ]
    return tuple(edf for edf in opened if not (folder / edf.file).exists())


def fetch_left_over(folder: Path, say: Callable[[str], None]) -> dict[str, int]:
    """Returns each file's size. One that fails does not keep the others from being tried."""
    if not (edfs := missing_edfs(folder)):
        return {}
    with open_journal(folder) as journal:
        address = RigFile.model_validate(journal.description.rig).tracker.address
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is still running, and will fetch its own file.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}).") from None
    say(f"Fetching {', '.join(edf.name for edf in edfs)} from {address}.")
    sizes, failures = {}, []
    with lock, closing(Connection(address)) as connection:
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
