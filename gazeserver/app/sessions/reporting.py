"""A session's report, with the same timing figures as `run` prints."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gazeserver.app.driving.tally import Tally
from gazeserver.report.page import render, write_page
from gazeserver.session.journal import open_journal
from gazeserver.session.tables import load
from protocol.errors import InputError
from protocol.records import Page


def write_report(folder: Path, path: Path, on_trial: Callable[[], None]) -> dict[str, Any]:
    if path.suffix.lower() not in (".html", ".htm"):  # Nor can it then replace a session's file.
        raise InputError(f"--out takes the name of an .html file, not {path}.")
    session, tally = load(folder), Tally()
    session.history.require_screens()
    with open_journal(folder) as journal:
        for segment in journal.segments:
            tally.take(Page(b"", tuple(journal.entries(segment))))
            for block in journal.samples(segment):
                tally.take(Page(block.tobytes(), ()))
    timing = tally.summary()
    write_page(render(session, timing, on_trial), path)
    return {"report": str(path), "trials": len(session.trials), **timing}
