"""How a child process of a session learns its job, and that its parent has gone."""

import os
import signal
import sys
import threading
from collections.abc import Callable

_LENGTH_BYTES = 8


def frame_job(job: bytes) -> bytes:
    """What the parent writes to the child's standard input, where no other user can read it."""
    return len(job).to_bytes(_LENGTH_BYTES) + job


def take_job(on_dismissal: Callable[[], None]) -> bytes:
    """Read the job. `on_dismissal` runs on another thread once the parent closes it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    job = sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(_LENGTH_BYTES)))

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        on_dismissal()

    threading.Thread(target=watch, daemon=True).start()
    return job
