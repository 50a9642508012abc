"""Any recording by its path: the files that `replay` reads, and stored sessions."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from replay import recording
from replay.arrays import GazeArrays
from replay.options import ReadOptions
from replay.recording import Recording


def open_recording(path: Path, options: ReadOptions) -> Recording:
    if path.is_dir() or path.suffix == ".sqlite":
        from gazeserver.session.layout import JOURNAL

        folder = path.parent if path.name == JOURNAL else path
        if (folder / JOURNAL).exists():
            from gazeserver.app.playback.session_reader import read_session

            reader = partial(read_session, folder, options.eye)
            hint = "It was run without gaze."
            return Recording(path, "session", reader, options, hint, folder / JOURNAL)
    return recording.open_recording(path, options)


def read_recording(
    file: str | PathLike[str], columns: Mapping[str, str | int] | None = None, **options: Any
) -> GazeArrays:
    """A whole recording as arrays, with its messages and the tracker's events.

    `columns` names a table's columns, as in `{"time": "t", "x": 2}`. The other options are `eye`,
    `screen_px`, `blocks`, `from_message`, `to_message`, `lost_value`, `time_unit` and
    `coordinates`.
    """
    pairs = tuple((role, str(name)) for role, name in (columns or {}).items())
    return open_recording(Path(file), ReadOptions(columns=pairs, **options)).arrays()
