"""A child process that runs ahead of other programs, and exits when it is dismissed."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from protocol.child import frame_job


def _raise_priority(pid: int) -> bool:
    try:
        if sys.platform == "linux":
            # However low its nice value, an ordinary process may wait milliseconds for a core.
            os.sched_setscheduler(pid, os.SCHED_RR, os.sched_param(1))
        elif sys.platform == "win32":
            psutil.Process(pid).nice(psutil.HIGH_PRIORITY_CLASS)
        else:
            psutil.Process(pid).nice(-15)
    except (OSError, psutil.Error):
        return False
    return True


class Child:
    def __init__(self, module: str, job: bytes) -> None:
        # -P keeps a lab's own protocol.py or replay.py from shadowing the product's.
        command = [sys.executable, "-P", "-m", module]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, bufsize=0)
        # At once, so that the threads that it starts inherit it.
        self.has_priority = _raise_priority(self._process.pid)
        assert self._process.stdin
        self._stdin = self._process.stdin
        with suppress(OSError):  # It has died already, which `ending` will tell.
            self._stdin.write(frame_job(job))

    def ending(self) -> str | None:
        """How it ended, or None while it runs."""
        if (status := self._process.poll()) is None:
            return None
        return f"signal {-status}" if status < 0 else f"exit status {status}"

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
