"""`gazeserver monitor`: follows whichever session publishes on the port, until it is closed."""

import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from gazeserver.app.remote.broadcast import subscribe_to
from protocol.codec import decode
from protocol.errors import SessionError
from protocol.monitor import Glimpse, Staged
from renderer.monitor import Monitor

_FRAME_S = 1 / 30
_SILENT_FRAMES = 30
if sys.platform == "win32":
    _LOW_PRIORITY = psutil.BELOW_NORMAL_PRIORITY_CLASS
else:
    _LOW_PRIORITY = 10


def watch(host: str, port: int, key: Path, folder: Path | None, width_px: int, screen: int) -> None:
    """`folder` is this machine's copy of the paradigm's files, if it is a second one."""
    with suppress(psutil.Error):
        psutil.Process().nice(_LOW_PRIORITY)
    with (
        subscribe_to(host, port, key) as socket,
        closing(Monitor(width_px, width_px * 9 // 16, screen)) as monitor,
    ):
        glimpse, silent_frames = None, _SILENT_FRAMES
        while _is_open(monitor):
            staged = None
            while socket.poll(0):
                if isinstance(received := decode(socket.recv()), Staged):
                    staged = received
                elif isinstance(received, Glimpse):
                    glimpse, silent_frames = received, 0
            if staged:
                setup = replace(staged.setup, folder=str(folder or staged.setup.folder))
                monitor.stage(replace(staged, setup=setup))
            if glimpse and silent_frames < _SILENT_FRAMES:
                monitor.show(glimpse)
            else:  # An old trace must not pass for live gaze.
                last = f"No news. Last: {glimpse.caption}" if glimpse else None
                monitor.say(
                    last or f"Waiting for a session at {host}, port {port}, that takes {key}"
                )
            silent_frames += 1
            time.sleep(_FRAME_S)


def _is_open(monitor: Monitor) -> bool:
    with suppress(SessionError):
        monitor.pump()
        return True
    return False
