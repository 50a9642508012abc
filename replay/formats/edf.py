"""EyeLink EDF, through SR Research's library.

The library is closed, prints to standard output and trusts its input, so it runs in a child
process (`edf_walk`), which sends the parts down a pipe.
"""

import pickle
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from protocol.errors import InputError
from replay.parts import Part, Stride

NO_SAMPLES_HINT = "The tracker stored events only; its file_sample_data setting must hold GAZE."

_HEAD_BYTES = 2**23
# The first bytes of a message's record, or of a fixation's end: places where a file can be cut.
_LAST_RECORD = re.compile(rb".*(?=\x18\x00!....\^|[\x48\x88]\xc0!....A)", re.DOTALL)

_IN_EYELINKIO = {
    "linux": "linux/libedfapi.so",
    "darwin": "macos/edfapi.framework/edfapi",
    "win32": "windows/win64/edfapi64.dll",
}


def is_edf(head: bytes) -> bool:
    return head.startswith(b"SR_RESEARCH")


def find_edf_library(path: Path) -> str:
    """The user's own copy from the EyeLink Developers Kit, else the one in `eyelinkio`."""
    if own := find_library("edfapi64" if sys.platform == "win32" else "edfapi"):
        return own
    if (package := find_spec("eyelinkio")) and package.origin:
        folder = Path(package.origin).parents[1] / "libedfapi"
        if (library := folder / _IN_EYELINKIO.get(sys.platform, "none")).exists():
            return str(library)
    raise InputError(
        f"{path} is an EDF file. To read it, pip install eyelinkio or install the EyeLink "
        "Developers Kit, or convert it with edf2asc."
    )


@contextmanager
def _head_copy(path: Path, is_wanted: bool) -> Iterator[str]:
    """A long file's start as a file of its own, since the library reads all of what it opens."""
    if not is_wanted or path.stat().st_size <= _HEAD_BYTES:
        yield ""
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, path.open("rb") as file:
        copy, head = Path(folder, "head.edf"), _LAST_RECORD.match(file.read(_HEAD_BYTES))
        with suppress(OSError):  # The child does without a copy that it cannot open.
            copy.write_bytes((head[0] if head else b"") + b"\0\0")
        yield str(copy)


def read_edf(path: Path, library: str, stride: Stride) -> Iterator[Part | None]:
    records, quiet = stride.recall("records", int), subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", "replay.formats.edf_walk", library, str(path)]
    with (
        _head_copy(path, stride.is_live) as head,
        subprocess.Popen(
            [*command, head, str(records), str(int(stride.skims))],
            stdin=quiet,
            stdout=subprocess.PIPE,
            stderr=quiet,
        ) as child,
    ):
        assert child.stdout
        try:
            while stride.done < 1 or not records:
                batch = pickle.load(child.stdout)
                if isinstance(batch, str):
                    raise InputError(batch)
                parts, records, stride.done = batch
                stride.memory["records"] = records
                yield from parts
                yield None
        except (EOFError, pickle.UnpicklingError):
            raise InputError(
                f"{path} is damaged: SR Research's library failed after record {records}. "
                "Fetch it from the Host PC again, or try edf2asc -failsafe."
            ) from None
        finally:
            child.kill()
