"""The experimenter's keys at the terminal."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

_Action = Literal["pause", "resume", "recalibrate", "stop"]
_ACTIONS: dict[str, _Action] = {"p": "pause", "r": "resume", "c": "recalibrate"}
_POLL_S = 0.05

if sys.platform == "win32":
    import msvcrt
    import time

    def _is_ours() -> bool:
        return True

    @contextmanager
    def _unbuffered() -> Iterator[None]:
        yield

    def _next_key() -> str:
        time.sleep(_POLL_S)
        key = msvcrt.getwch() if msvcrt.kbhit() else ""
        # Arrows and the like come as a prefix and a letter.
        return key + msvcrt.getwch() if key in ("\0", "\xe0") else key

else:
    import select
    import termios
    import tty

    def _is_ours() -> bool:
        """A job in the background is stopped if it touches the terminal."""
        try:
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:
            return False

    @contextmanager
    def _unbuffered() -> Iterator[None]:
        before = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)

    def _next_key() -> str:
        """An arrow's sequence ends in a letter, so all that is waiting counts as one key."""
        if not select.select([sys.stdin], [], [], _POLL_S)[0]:
            return ""
        return os.read(sys.stdin.fileno(), 64).decode(errors="replace")


@contextmanager
def terminal_keys(order: Callable[[_Action], None], say: Callable[[str], None]) -> Iterator[None]:
    """`order` is called from another thread. Without a terminal there are no keys."""
    if not (sys.stdin and sys.stdin.isatty() and _is_ours()):
        yield
        return
    ended = threading.Event()

    def listen() -> None:
        is_asking = False
        while not ended.is_set():
            if not (key := _next_key().lower()):
                continue
            if is_asking and key == "y":
                order("stop")
                say("Stopping once this trial is over.")
            elif key == "q":
                say("Stop the session? Y confirms.")
            elif key in _ACTIONS:
                order(_ACTIONS[key])
            is_asking = key == "q"

    say("Keys here: P pauses, R resumes, C calibrates, Q stops after the trial; Ctrl-C at once.")
    listener = threading.Thread(target=listen, daemon=True)
    with _unbuffered():
        listener.start()
        try:
            yield
        finally:
            ended.set()
            listener.join()
