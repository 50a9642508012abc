"""One connection to the Host PC, and every call on it that blocks."""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from gazeserver.eyelink.library import import_pylink
from gazeserver.rig_file import RigFile
from protocol.clock import MS, SECOND
from protocol.errors import SessionError

EYES = {0: "left", 1: "right", 2: "both"}

_START_TRIES = 4
_IN_RECORD_MODE = 4
_CLOSE_WITHIN_S = 5
_EVENTS = "LEFT,RIGHT,FIXATION,SACCADE,BLINK,BUTTON,INPUT"


class TrackerError(SessionError):
    """The tracker did not do as it was asked."""


class Mode(NamedTuple):
    """What the Host says is in force. None where it does not say."""

    eye: str | None
    rate_hz: int | None
    corneal_reflection: bool | None
    file_filter: int | None
    link_filter: int | None


def link_delay_ns(rate_hz: float, link_filter: int) -> int:
    """From the camera to this PC. It fits SR Research's figures for 500 and 1000 Hz."""
    return round(MS + (link_filter + 1) * SECOND / rate_hz)


@contextmanager
def _trying_to(act: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrackerError(
            f"The tracker failed to {act} ({error}). Check the cable and the Host PC's screen."
        ) from None


def _expect_zero(code: int) -> None:
    if code:
        raise RuntimeError("no answer" if code == 1000 else f"code {code}")


class Connection:
    def __init__(self, address: str) -> None:
        try:
            self._tracker = import_pylink().EyeLink(address)
        except RuntimeError as error:
            raise TrackerError(
                f"No EyeLink answers at {address} ({' '.join(str(error).split())}). Check the "
                "cable, that the Host PC's tracker program runs, that no firewall is in the way, "
                "and that this PC's port has an address beside it, usually 100.1.1.2 with mask "
                "255.255.255.0."
            ) from None
        self._generation: int = self._tracker.getTrackerVersion()
        self.version: str = self._tracker.getTrackerVersionString().strip()
        self._major = int(float(self.version.split()[-1])) if self._generation >= 3 else 0

    @property
    def tracker(self) -> Any:
        """pylink's object. Once it is closed, some of its calls would try the network again."""
        if self._tracker is None:
            raise TrackerError("The link to the tracker is closed.")
        return self._tracker

    @property
    def model(self) -> str:
        if self._generation == 3:
            return {5: "EyeLink 1000 Plus", 6: "EyeLink Portable Duo"}.get(
                self._major, "EyeLink 1000"
            )
        return {1: "EyeLink I", 2: "EyeLink II", 4: "EyeLink 3"}.get(self._generation, "EyeLink")

    @property
    def is_up(self) -> bool:
        """As far as pylink knows: a pulled cable can go unnoticed."""
        return self._tracker is not None and self._tracker.isConnected() == 1

    def explain_silence(self) -> str:
        if not self.is_up:
            return "The link to the tracker is closed. Check the cable and other programs on it."
        if not self.tracker.getCurrentMode() & _IN_RECORD_MODE:
            return "Recording was stopped at the Host PC."
        return "The tracker has fallen silent. Check the cable and the Host PC."

    def command(self, text: str) -> None:
        with _trying_to(f"take the command `{text}`"):
            _expect_zero(self.tracker.sendCommand(text))

    def open_file(self, name: str) -> None:
        with _trying_to(f"open the file {name}"):
            _expect_zero(self.tracker.openDataFile(name))
        self.command("add_file_preamble_text 'RECORDED BY gazeserver'")

    def configure(self, rig: RigFile) -> None:
        screen, wanted = rig.screen, rig.tracker
        x_mm, y_mm = 5 * screen.width_cm, 5 * screen.height_cm
        samples = "LEFT,RIGHT,GAZE,GAZERES,AREA,STATUS,INPUT" + ",HTARGET" * (self._major >= 4)
        commands = [
            f"screen_pixel_coords = 0 0 {screen.width_px - 1} {screen.height_px - 1}",
            f"screen_phys_coords = {-x_mm:.1f}, {y_mm:.1f}, {x_mm:.1f}, {-y_mm:.1f}",
            f"screen_distance = {10 * screen.distance_cm:.0f}",
            f"calibration_type = {wanted.calibration}",  # Places the targets by the above.
            "enable_automatic_calibration = YES",
            "automatic_calibration_pacing = 1000",
        ]
        if self._generation >= 3:
            commands.append(f"sample_rate = {wanted.rate_hz}")
        if wanted.eye == "both":
            commands.append("binocular_enabled = YES")
        elif wanted.eye:
            commands += ["binocular_enabled = NO", f"active_eye = {wanted.eye.upper()}"]
        commands += [
            f"file_event_filter = {_EVENTS},MESSAGE",
            f"link_event_filter = {_EVENTS}",
            f"file_sample_data = {samples},HREF,PUPIL,BUTTON",
            f"link_sample_data = {samples}",
            # One number only: sources disagree on the order of two.
            f"heuristic_filter {wanted.link_filter}",
        ]
        with _trying_to("go offline"):
            self.tracker.setOfflineMode()
        for command in commands:
            self.command(command)

    def is_simulating(self) -> bool:
        """Whether the Host's mouse stands in for the eye."""
        with _trying_to("report its settings"):
            self.tracker.readRequest("aux_mouse_simulation")
            for _ in range(50):
                if reply := self.tracker.readReply():
                    return bool(reply.strip() == "1")
                time.sleep(0.001)
        return False

    def start_recording(self, to_file: bool) -> Mode:
        with _trying_to("start recording"):
            for _ in range(_START_TRIES):
                self.tracker.setOfflineMode()
                while self.tracker.getNextData():
                    pass  # Or the rest of the last block would pass for the start of this one.
                if not (code := self.tracker.startRecording(int(to_file), int(to_file), 1, 1)):
                    break
                time.sleep(0.1)
            _expect_zero(code)
            if not self.tracker.waitForBlockStart(1000, 1, 0):
                raise RuntimeError("no samples came")
            eye, *others = self.tracker.getModeData()
        rate_hz, reflection, *filters = (None if each < 0 else each for each in others)
        return Mode(EYES.get(eye), rate_hz or None, reflection and bool(reflection), *filters)

    def stop_recording(self) -> None:
        """A failure shows at the next start, where it can be mended."""
        with suppress(RuntimeError):
            if self.is_up:
                self.tracker.stopRecording()

    def close_file(self) -> None:
        with _trying_to("close its file"):
            self.tracker.setOfflineMode()
            time.sleep(0.5)  # The Host is still writing.
            self.tracker.closeDataFile()

    def receive_file(self, name: str, to: Path) -> int:
        """Returns the size that the Host gave."""
        with _trying_to(f"send {name}"):
            return int(self.tracker.receiveDataFile(name, str(to.absolute())))

    def close(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker is None:
            return
        # pylink can hang here, holding the GIL. This watchdog needs none to end the process.
        with Path(os.devnull).open("w") as nowhere, suppress(RuntimeError):
            faulthandler.dump_traceback_later(_CLOSE_WITHIN_S, exit=True, file=nowhere)
            try:
                tracker.close()
            finally:
                faulthandler.cancel_dump_traceback_later()
