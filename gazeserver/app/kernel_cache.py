"""numba keeps compiled kernels beside their source or else in the home folder, or fails."""

import os
from pathlib import Path

from protocol.errors import InputError


def _is_writable(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    return os.access(nearest, os.W_OK)


def require_kernel_cache() -> None:
    own = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    places = Path(__file__).parent, os.environ.get("NUMBA_CACHE_DIR"), own
    if not any(place and _is_writable(Path(place)) for place in places):
        raise InputError(
            "Compiled code cannot be kept: the installation and your home folder are read-only. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to."
        )
