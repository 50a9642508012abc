"""A child process that runs ahead of other programs, and exits when it is dismissed."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from protocol.child import frame_job

if sys.platform == "win32":
    _HIGH_PRIORITY = psutil.HIGH_PRIORITY_CLASS
else:
    _HIGH_PRIORITY = -15


def schedule_in_real_time(pid: int) -> bool:
    """On Linux an ordinary process may wait milliseconds for a core, however low its nice value.

    Call it after start-up: computing at length in real time would freeze every other program.
    """
    if sys.platform == "linux":
        with suppress(OSError, psutil.Error):
            for thread in psutil.Process(pid).threads():
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(thread.id, os.SCHED_RR, os.sched_param(1))
            return True
    return False


class Child:
    def __init__(self, module: str, job: bytes) -> None:
        # -P keeps a lab's own protocol.py or replay.py from shadowing the product's.
        command = [sys.executable, "-P", "-m", module]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, bufsize=0)
        self.has_priority = False
        with suppress(psutil.Error):
            # At once, so that the threads that it starts inherit it.
            psutil.Process(self._process.pid).nice(_HIGH_PRIORITY)
            self.has_priority = True
        assert self._process.stdin
        self._stdin = self._process.stdin
        with suppress(OSError):  # It has died already, which `ending` will tell.
            self._stdin.write(frame_job(job))

    def ending(self) -> str | None:
        """How it ended, or None while it runs."""
        if (status := self._process.poll()) is None:
            return None
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def hurry(self) -> None:
        self.has_priority |= schedule_in_real_time(self._process.pid)

    def wait(self) -> None:
        self._process.wait()
        self.dismiss()

    def dismiss(self) -> None:
        self._stdin.close()

    def end(self, grace_s: float) -> None:
        self.dismiss()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_s)
        self._process.kill()
        self._process.wait()
