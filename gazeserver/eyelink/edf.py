"""The tracker's own file: its names, its transfer, and the validations that it holds."""

import re
import secrets
import time
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from gazeserver.eyelink.connection import Connection, TrackerError
from protocol.records import Value

_EPOCH_S = 1_735_689_600  # 2025. Six digits of base 36 last for 69 years.
_MAGIC = b"SR_RESEARCH"
_VALIDATION = re.compile(
    rb"(?:!CAL VALIDATION [ -~]*?(LEFT|RIGHT) [ -~]*?)?ERROR +(\d+\.\d+) avg\. +(\d+\.\d+) max"
)
_VALIDATION_LINE = re.compile(rb"!CAL VALIDATION [ -~]+")
_ERRORS = itemgetter("mean_deg", "max_deg")


class Edf(NamedTuple):
    name: str  # On the Host PC.
    file: str  # In the session's folder.


def new_edf(participant: str) -> Edf:
    """The Host overwrites without asking, so a name is the second and two random digits."""
    number = (int(time.time()) - _EPOCH_S) % 36**6 * 36**2 + secrets.randbelow(36**2)
    stem = np.base_repr(number, 36).zfill(8)
    prefix = re.sub(r"\W", "_", participant, flags=re.ASCII)[:40]
    return Edf(f"{stem}.EDF", f"{prefix}_{stem}.edf")


def fetch(connection: Connection, edf: Edf, folder: Path) -> int:
    """Only a whole file gets its name in `folder`. Returns its size."""
    try:
        # Given a path that exists, pylink would pick another name.
        with TemporaryDirectory(dir=folder) as empty:
            path = Path(empty, edf.name)
            stated = connection.receive_file(edf.name, path)
            size = path.stat().st_size if path.exists() else 0
            if stated <= 0 or size != stated:
                raise TrackerError(f"{size} bytes of {edf.name} came, and the Host gave {stated}.")
            with path.open("rb") as file:
                if file.read(len(_MAGIC)) != _MAGIC:
                    raise TrackerError(f"What came as {edf.name} is not an EDF file.")
            for each in list(Path(empty).iterdir()):  # The Host may send video files with it.
                each.replace(folder / (edf.file if each.name == edf.name else each.name))
    except OSError as error:
        raise TrackerError(f"Cannot write {edf.file} to {folder} ({error.strerror}).") from None
    return size


def parse_validation(text: str) -> dict[str, Value] | None:
    if not (found := _VALIDATION.search(text.encode())):
        return None
    eye = found[1].decode().lower() if found[1] else None
    return {"mean_deg": float(found[2]), "max_deg": float(found[3]), "eye": eye, "text": text}


def read_validations(path: Path) -> list[dict[str, Value]]:
    """The format is closed, but messages stand in it as plain text."""
    lines = _VALIDATION_LINE.findall(path.read_bytes())
    return [found for line in lines if (found := parse_validation(line.decode()))]


def untold_validations(path: Path, told: list[dict[str, Value]]) -> list[dict[str, Value]]:
    """Those in the file that are not on record. Each of `told` answers for one, and is removed."""
    untold = []
    for validation in read_validations(path):
        # The link words them differently.
        if same := [each for each in told if _ERRORS(each) == _ERRORS(validation)]:
            told.remove(same[0])
        else:
            untold.append(validation)
    return untold
