"""The content of the pictures and font files that a session showed, and whether it has changed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from gazeserver.session.history import History
from protocol.display import Scene
from protocol.marks import Lettering, Mark, Picture


def file_of(mark: Mark) -> str:
    """The name of what it is drawn from, if anything. A font's may be a family's, and no file."""
    return mark.path if type(mark) is Picture else mark.font if type(mark) is Lettering else ""


def files_of(scene: Scene) -> set[str]:
    return set(map(file_of, scene.marks)) - {""}


def hash_files(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of those that can be read."""
    hashes = {}
    for name in sorted(names):
        try:
            if (path := folder / name).is_file():
                status = path.stat()
                hashes[name] = _sha256(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError:
            continue  # The renderer names the cause.
    return hashes


@lru_cache(maxsize=4096)
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shown(history: History) -> dict[str, list[str]]:
    """Each file's contents in finished trials, in order.

    One that changed within a segment is left out: the paradigm writes it as it goes.
    """
    in_segment: dict[tuple[int, str], set[str]] = defaultdict(set)
    contents: dict[str, list[str]] = defaultdict(list)
    for sitting in history.sittings:
        for phase in sitting.phases:
            for name, sha256 in phase.files.items():
                in_segment[sitting.number, name].add(sha256)
                if phase.attempt and phase.attempt.finished:
                    contents[name].append(sha256)
    rewritten = {name for (_, name), seen in in_segment.items() if len(seen) > 1}
    return {name: each for name, each in contents.items() if name not in rewritten}


def changed_since(history: History, folder: Path) -> list[str]:
    """The files in `folder` that are not as the session last showed them."""
    shown = _shown(history)
    return [name for name, now in hash_files(folder, shown).items() if now != shown[name][-1]]


def changed_during(history: History) -> list[str]:
    """The files that the session showed with more than one content."""
    contents: dict[str, set[str]] = defaultdict(set)
    for phase in (phase for sitting in history.sittings for phase in sitting.phases):
        for name, sha256 in phase.files.items():
            contents[name].add(sha256)
    return sorted(name for name, seen in contents.items() if len(seen) > 1)


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
