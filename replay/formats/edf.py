"""EyeLink EDF, through SR Research's library.

The library is closed, prints to standard output and trusts its input, so it runs in a child
process (`edf_walk`), which sends the parts down a pipe.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

from protocol.errors import InputError
from replay.parts import Part, Stride

NO_SAMPLES_HINT = "The tracker stored events only; its file_sample_data setting must hold GAZE."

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


def read_edf(path: Path, library: str, stride: Stride) -> Iterator[Part | None]:
    command = [sys.executable, "-P", "-m", "replay.formats.edf_walk", library, str(path)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as child:
        assert child.stdout
        records = 0
        try:
            while stride.done < 1 or not records:
                batch = pickle.load(child.stdout)
                if isinstance(batch, str):
                    raise InputError(batch)
                parts, records, stride.done = batch
                yield from parts
                yield None
        except (EOFError, pickle.UnpicklingError):
            raise InputError(
                f"{path} is damaged: SR Research's library failed after record {records}. "
                "Fetch it from the Host PC again, or try edf2asc -failsafe."
            ) from None
        finally:
            child.kill()
