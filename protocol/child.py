"""How a child process of a session learns its job, and that its parent has gone."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

_LENGTH_BYTES = 8


def frame_job(job: bytes) -> bytes:
    """What the parent writes to the child's standard input, where no other user can read it."""
    return len(job).to_bytes(_LENGTH_BYTES) + job


def take_job(on_dismissal: Callable[[], None]) -> bytes:
    """Read the job. `on_dismissal` runs on another thread once the parent closes it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    # On Windows, a library that loads (BLAS) hangs while any thread waits on standard input.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    with open(pipe, "rb", closefd=False) as file:
        job = file.read(int.from_bytes(file.read(_LENGTH_BYTES)))
    if not job:  # The parent started it early, and has gone.
        sys.exit()

    def watch() -> None:
        os.read(pipe, 1)
        on_dismissal()

    threading.Thread(target=watch, daemon=True).start()
    return job
