"""A child process that runs ahead of other programs, and exits when it is dismissed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from protocol.child import frame_job

LOOP, RENDERER = "gazeserver.app.driving.loop", "renderer"

# In a group of its own, a child does not get the terminal's Ctrl-C, even while it starts.
_OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    _HIGH_PRIORITY = psutil.HIGH_PRIORITY_CLASS
    _OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _HIGH_PRIORITY = -15
    _OWN_GROUP = {"process_group": 0}

_waiting: dict[str, "subprocess.Popen[bytes]"] = {}


def _raise_priority(pid: int) -> bool:
    """On Windows a virtual environment's python.exe only launches the real process."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in process, *process.children():
            each.nice(_HIGH_PRIORITY)
        return True
    return False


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


def _start(module: str) -> "subprocess.Popen[bytes]":
    # -P keeps a lab's own protocol.py or replay.py from shadowing the product's.
    command = [sys.executable, "-P", "-m", module]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, bufsize=0, **_OWN_GROUP)


@contextmanager
def head_start(*modules: str) -> Iterator[None]:
    """Start these now, so that they do their imports while this process does its own."""
    _waiting.update({module: _start(module) for module in modules})
    try:
        yield
    finally:
        while _waiting:
            with _waiting.popitem()[1] as unused:
                unused.kill()


class Child:
    def __init__(self, module: str, job: bytes) -> None:
        self._process = _waiting.pop(module) if module in _waiting else _start(module)
        self.has_priority = _raise_priority(self._process.pid)  # Its threads will inherit it.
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
        pid = self._process.pid
        self.has_priority = _raise_priority(pid) | schedule_in_real_time(pid)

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
