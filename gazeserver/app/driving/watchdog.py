"""Lets the experimenter stop a paradigm whose own code keeps the loop from turning.

A thread notices it. Sockets and the tracker belong to the main thread, so the rest is done there,
in a signal handler, which runs even in the middle of the paradigm's `while` or `sleep`.
"""

import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from pathlib import Path
from types import FrameType

from gazeserver.paradigm.mistakes import own_place
from protocol import codec
from protocol.display import Key
from protocol.link import Link
from protocol.records import Hung, Operator

_LOOK_EVERY_S = 0.5  # Seldom, since each look takes the interpreter from the loop for a moment.
_HUNG_LOOKS = 4
_LAST_LOOKS = 10


class PeekableLink(Link):
    def __init__(self) -> None:
        super().__init__()
        self._held: deque[codec.Message] = deque()

    def receive(self, timeout_ms: int = 0) -> codec.Message | None:
        return self._held.popleft() if self._held else super().receive(timeout_ms)

    def peek(self) -> deque[codec.Message]:
        """All that is waiting. `receive` still hands it over, in order."""
        while received := super().receive():
            self._held.append(received)
        return self._held


def _asks_to_stop(waiting: codec.Message) -> bool:
    match waiting:
        case Key("escape", down=True) | Operator("stop" | "abort"):
            return True
    return False


class Watchdog:
    def __init__(
        self, folder: str, parent: PeekableLink, display: PeekableLink, dismissed: threading.Event
    ) -> None:
        self.turns = 0  # The loop counts here.
        self._folder, self._parent, self._display = Path(folder).absolute(), parent, display
        self._dismissed = dismissed
        self._hung_in_turn: int | None = None
        self._main = threading.get_ident()
        signal.signal(signal.SIGINT, self._stop_if_asked)  # The one that ends a sleep on Windows.
        threading.Thread(target=self._watch, daemon=True).start()

    def _place(self, frame: FrameType | None) -> str | None:
        stack = list(traceback.walk_stack(frame)) if frame else []
        return own_place(reversed(stack), self._folder)

    def _watch(self) -> None:
        turn, looks, looks_since_dismissal = -1, 0, 0
        while True:
            time.sleep(_LOOK_EVERY_S)
            if turn != self.turns:
                turn, looks = self.turns, 0
            # A calibration holds the loop up too, but not in the paradigm's code.
            elif place := self._place(sys._current_frames().get(self._main)):
                looks += 1
                looks_since_dismissal += self._dismissed.is_set()
                if looks == _HUNG_LOOKS and not looks_since_dismissal:
                    print(f"{place}: the session waits for this code. Esc ends it.", flush=True)
                if looks_since_dismissal > _LAST_LOOKS:  # It catches everything, and must not stay.
                    os._exit(1)
                if looks >= _HUNG_LOOKS or looks_since_dismissal:
                    self._hung_in_turn = turn
                    self._interrupt()

    def _interrupt(self) -> None:
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(self._main, signal.SIGINT)

    def _stop_if_asked(self, _: int, frame: FrameType | None) -> None:
        # To encode a message in the middle of another would spoil both.
        if self._hung_in_turn != self.turns or (frame and frame.f_globals is vars(codec)):
            return
        if not (place := self._place(frame)):
            return
        waiting = [*self._display.peek(), *self._parent.peek()]
        if self._dismissed.is_set() or any(map(_asks_to_stop, waiting)):
            self._parent.send(Hung(place))  # First, so that the screen goes whatever follows.
            raise SystemExit  # Which `except Exception` lets pass.
