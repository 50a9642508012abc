"""For a lab's own pytest suite: kept sessions and recordings as regression tests of a paradigm."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.provenance import modules_beside
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from gazeserver.app.sessions.verifying import verify
from gazeserver.garbage import collecting_rarely
from gazeserver.session.tables import load
from replay.options import ReadOptions

_Path = str | os.PathLike[str]


@contextmanager
def _forgetting_modules(paradigm: _Path | None) -> Iterator[None]:
    """Or the next call would get this `helpers.py`, though it was edited or is another study's."""
    file, modules, path = Path(paradigm or "").resolve(), set(sys.modules), list(sys.path)
    try:
        yield
    finally:
        if file.is_file():
            own = {name.partition(".")[0] for name in modules_beside(file)}
            for name in set(sys.modules) - modules:
                if name.partition(".")[0] in own:
                    del sys.modules[name]
            sys.path[:] = [each for each in sys.path if each in path or each != str(file.parent)]


def assert_verifies(session: _Path, paradigm: _Path | None = None) -> None:
    """Fail, showing the first difference, unless today's code decides all as in that session."""
    __tracebackhide__ = True  # pytest then points at the caller's line.
    with collecting_rarely(), _forgetting_modules(paradigm):
        verdicts = verify(Path(session), None if paradigm is None else os.fspath(paradigm))
    if differing := [each.describe() for each in verdicts if each.difference]:
        raise AssertionError("\n".join([f"{session} does not verify.", *differing]))


def dry_run(
    paradigm: _Path,
    gaze: _Path = "sim",
    *,
    trials: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    rig: _Path | None = None,
    faults: str = "",
    **read_options: Any,
) -> pd.DataFrame:
    """The trials of a run on virtual time, with a recording's gaze or the simulated participant.

    It fails if the session breaks off, as when the recording runs out before `trials` are done.
    """
    __tracebackhide__ = True
    request = Request(
        paradigm=os.fspath(paradigm),
        participant="test",
        gaze=os.fspath(gaze),
        settings=settings or {},
        trials=trials,
        seed=seed,
        rig=None if rig is None else Path(rig),
        faults=faults,
        display=DisplayOptions(fast=True),
        read_options=ReadOptions(**read_options),
    )
    with TemporaryDirectory() as folder, collecting_rarely(), _forgetting_modules(paradigm):
        reason = Run(request).into(Path(folder)).reason
        finished = load(folder).trials
    if reason:
        raise AssertionError(f"The session broke off after {len(finished)} trials. {reason}")
    return finished
