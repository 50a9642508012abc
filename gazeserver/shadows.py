"""A script's folder comes first on the path, so a lab's protocol.py would stand in for ours."""

from importlib.util import find_spec
from pathlib import Path


def refuse_shadow(package: str) -> None:
    found = find_spec(package)  # Not imported: that would run the lab's file.
    file = Path(found.origin) if found and found.origin else None
    if file and not file.resolve().is_relative_to(Path(__file__).resolve().parents[1] / package):
        own = file.parent if file.stem == "__init__" else file
        raise ImportError(f"Rename {own}: it hides gazeserver's own package `{package}`.")
