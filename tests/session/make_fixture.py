"""Writes the stored session of format 1. Once that format is released, never run this again.

Usage: python -m tests.session.make_fixture
"""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from gazeserver import load
from tests.session.lab import lab_run

FIXTURE = Path(__file__).with_name("format_1")
_QUICK = {"sampling_ms": [1500], "standard_dots": 12, "start_difference": 4}
_QUICK |= dict.fromkeys(
    ["fixation_hold_ms", "choice_hold_ms", "rating_hold_ms", "first_viewing_ms"], 100
)


class _Crash:
    def take(self, page):
        if len(load(FIXTURE).attempts) == 2:
            raise InterruptedError


def main():
    shutil.rmtree(FIXTURE, ignore_errors=True)
    run = lab_run("kaanders-exp2-free", trials=2, settings=_QUICK)
    with suppress(InterruptedError):
        run.into(FIXTURE, readers=[_Crash()])
    run.into(FIXTURE, resume=True)
    (FIXTURE / ".lock").unlink(missing_ok=True)
    with closing(sqlite3.connect(FIXTURE / "session.sqlite", isolation_level=None)) as database:
        # It says nothing of the machine that made it, and stays small.
        database.execute(
            "UPDATE segments SET json = json_set(json, '$.conditions.setup.folder', '.', "
            "'$.versions.system', 'Linux', '$.source', json_object('exp2.py', '# Left out.'))"
        )
        database.execute("VACUUM")


if __name__ == "__main__":
    main()
