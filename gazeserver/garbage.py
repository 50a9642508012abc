"""Bulk work makes many objects that last, and Python would search them for cycles over and over."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 50_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The caller may be a user's program, so its own setting comes back afterwards."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)
