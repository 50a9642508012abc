"""Camera set-up, calibration, validation and the drift check.

pylink blocks in these and calls back. Meanwhile this module, not the loop, talks to the renderer.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gazeserver.eyelink.connection import Connection, TrackerError
from gazeserver.eyelink.edf import parse_validation
from gazeserver.eyelink.keys import tracker_key
from gazeserver.eyelink.library import import_pylink
from gazeserver.eyelink.screens import Screens
from protocol.clock import now_ns
from protocol.codec import Message
from protocol.display import Failed, Focus, Key
from protocol.errors import SessionError
from protocol.geometry import Screen
from protocol.link import Link
from protocol.marks import Color
from protocol.records import Value
from protocol.tracker import Done, TrackerEvent

_CALIBRATION_GOOD, _CALIBRATION_FAILED = 0, -1  # Both as beeps and as results.
_OVERLAY_UNITS = 192, 160  # Until pylink gives others.
_RESULT = re.compile(r"calibration_result: *(-?\d+)")
_LEFT_BY_KEY = re.compile("escape|terminate", re.IGNORECASE)
_UNCALIBRATED = (
    "The tracker has not been calibrated, or the last try failed.\n\n"
    "Enter: back to set-up     Y: go on all the same, on record"
)


class TrackerSetup:
    def __init__(
        self,
        screen: Screen,
        background: Color,
        display: Link,
        is_dismissed: Callable[[], bool],
        report: Callable[[Message], None],
    ) -> None:
        self._screen, self._display = screen, display
        self._is_dismissed, self._report = is_dismissed, report
        self._screens = Screens(screen, background, display.send)
        self._pylink = import_pylink()
        self._tracker: Any = None  # Set while pylink blocks.
        self._keys: deque[Key] = deque()
        self._focus: Focus | None = None
        self._failure: Failed | None = None
        self._trouble = ""
        self._went_well: bool | None = None  # By the last beep.
        self.is_calibrated = False
        self.validations: list[dict[str, Value]] = []
        base = self._pylink.EyeLinkCustomDisplay
        callbacks = {
            name: self._guarded(callback)
            for name in vars(base)
            if name[0] != "_"
            and (callback := getattr(self, f"_{name}", None) or getattr(self._screens, name, None))
        }
        self._graphics = type("Graphics", (base,), callbacks)()

    def attach(self) -> None:
        """After each new connection."""
        self.is_calibrated = False
        self._pylink.closeGraphics()
        self._pylink.openGraphicsEx(self._graphics)

    def close(self) -> None:
        self._pylink.closeGraphics()

    def calibrate(self, connection: Connection) -> Done:
        while True:
            self._went_well = None
            with self._blocking(connection, with_menu=True) as tracker:
                tracker.doTrackerSetup()
            if self._must_give_up:
                return Done(False, self._trouble or "Set-up was broken off.")
            text = str(tracker.getCalibrationMessage() or "").strip()
            # Leaving set-up proves nothing, and the result code can be "none" after a success.
            if self._screens.has_shown_target:
                if self._went_well is not None:
                    self.is_calibrated = self._went_well
                elif result := _RESULT.search(text):
                    self.is_calibrated = int(result[1]) == _CALIBRATION_GOOD
                if validation := parse_validation(text):
                    self.validations.append(validation)
                    self._note("validation", validation)
            if self.is_calibrated or self._goes_on_uncalibrated():
                self._note("calibration", {"ok": self.is_calibrated, "text": text})
                return Done()

    def check_drift(self, connection: Connection) -> Done:
        center_px, ok = (self._screen.width_px // 2, self._screen.height_px // 2), False
        with self._blocking(connection, with_menu=False) as tracker:
            ok = tracker.doDriftCorrect(*center_px, 1, 0) == 0
        text = str(tracker.getCalibrationMessage() or "").strip() if ok else ""
        self._note("drift_check", {"ok": ok, "text": text})
        return Done(ok, self._trouble)

    @property
    def _must_give_up(self) -> bool:
        return bool(self._trouble) or self._is_dismissed()

    def _note(self, kind: str, values: dict[str, Value]) -> None:
        self._report(TrackerEvent(kind, now_ns(), values))

    @contextmanager
    def _blocking(self, connection: Connection, with_menu: bool) -> Iterator[Any]:
        tracker, self._trouble = connection.tracker, ""
        self._listen()
        self._keys.clear()
        self._screens.start(with_menu)
        self._tracker = tracker
        try:
            yield tracker
        except RuntimeError as error:
            if not _LEFT_BY_KEY.search(str(error)):
                raise TrackerError(f"The tracker broke off its set-up ({error}).") from None
            tracker.terminalBreak(0)  # Ctrl+C at the Host would end every later call too.
        finally:
            self._tracker = None
            self._hand_back()
        if not connection.is_up:
            raise TrackerError(connection.explain_silence())

    def _hand_back(self) -> None:
        """Tell the loop what it missed."""
        if self._failure:
            raise SessionError(self._failure.reason)
        self._screens.clear_cal_display()
        if self._focus:
            self._report(self._focus)
        self._focus = None

    def _goes_on_uncalibrated(self) -> bool:
        self._screens.say(_UNCALIBRATED)
        answer = ""
        while answer not in ("y", "return", "num_enter") and not self._must_give_up:
            time.sleep(0.01)
            self._listen()
            answer = self._keys.popleft().name if self._keys else ""
        self._hand_back()
        return answer == "y" or self._must_give_up

    def _listen(self) -> None:
        while received := self._display.receive():
            if isinstance(received, Key) and received.down:
                self._keys.append(received)
            elif isinstance(received, Focus):
                self._focus = received
            elif isinstance(received, Failed):
                self._trouble, self._failure = received.reason, received

    # Those of pylink's callbacks that do more than draw. `Screens` has the others.

    def _guarded(self, callback: Callable[..., Any]) -> Callable[..., Any]:
        """An exception that reaches pylink crashes the process."""

        def call(graphics: object, *arguments: Any) -> Any:
            try:
                return callback(*arguments)
            except BaseException as error:
                self._trouble = self._trouble or f"Set-up could not be drawn ({error!r})."
                return None

        return call

    def _get_input_key(self) -> list[Any] | None:
        if not self._tracker:  # It is polled during a file's transfer too.
            return None
        if self._must_give_up:
            self._tracker.exitCalibration()
            return None
        self._listen()
        # One at a time: of a longer list, pylink keeps only the last.
        key = tracker_key(self._keys.popleft()) if self._keys else None
        return [self._pylink.KeyInput(*key)] if key else None

    def _alert_printf(self, text: str) -> None:
        self._note("warning", {"text": f"The tracker says: {text}"})
        if self._tracker:
            self._screens.say(f"{text}\n\n{self._screens.menu}")

    def _play_beep(self, beep: int) -> None:
        self._screens.play_beep(beep)
        if beep in (_CALIBRATION_GOOD, _CALIBRATION_FAILED):
            self._went_well = beep == _CALIBRATION_GOOD
            outcome = "Done. Enter accepts it." if self._went_well else "That failed."
            self._screens.say(f"{outcome} The Host PC shows the result.\n\n{self._screens.menu}")

    def _draw_image_line(self, width: int, line: int, lines: int, indices: list[int]) -> None:
        if self._screens.add_image_line(width, line, lines, indices):
            graphics = self._graphics
            if not getattr(graphics, "__imgwidth__", 0):  # pylink reads it back to draw.
                graphics.__updateimgsize__(*_OVERLAY_UNITS)
            units = graphics.__imgwidth__, graphics.__imgheight__
            self._screens.show_image(units, graphics.draw_cross_hair)
