"""A script's folder comes first on the path, so a lab's protocol.py would stand in for ours."""

from importlib.util import find_spec
from pathlib import Path

_found = find_spec("protocol")  # Not imported: that would run the lab's file.
_file = Path(_found.origin) if _found and _found.origin else None
if _file and not _file.resolve().is_relative_to(Path(__file__).resolve().parents[2] / "protocol"):
    _own = _file.parent if _file.stem == "__init__" else _file
    raise ImportError(f"Rename {_own}: it hides gazeserver's own package `protocol`.")
