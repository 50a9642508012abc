"""An EyeLink's stand-in, built on pylink's dummy mode. It hands out pylink's own objects.

It answers as the package's source and SR Research's manuals say that a tracker does, and objects
to what a tracker would reject or a careful program would not do.
"""

import io
import math
import os
import re
import shutil
import threading
import time
from collections import deque
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path

from tests.eyelink.host import MISSING, Host
from tests.eyelink.isolation import is_isolated

with redirect_stdout(io.StringIO()):
    import pylink
from pylink import eyelink, tracker

__all__ = ["Host", "install"]

VALIDATION = "!CAL VALIDATION HV9 R RIGHT GOOD ERROR 0.38 avg. 0.69 max  OFFSET 0.24 deg."
_ENTER, _ESC, _SPACE = 13, 27, 32
_EVENT_LAG_MS = 25
_EVENTS = {
    3: tracker.StartBlinkEvent,
    4: tracker.EndBlinkEvent,
    5: tracker.StartSaccadeEvent,
    6: tracker.EndSaccadeEvent,
    7: tracker.StartFixationEvent,
    8: tracker.EndFixationEvent,
}


def install(host):
    assert is_isolated(), "The stand-in runs only where there is no network but loopback."
    StandIn.host, pylink.EyeLink = host, StandIn


def call(method):
    @wraps(method)
    def checked(self, *arguments):
        self.host.require(not self._closed, f"{method.__name__} after close")
        self.host.require(threading.get_ident() == self._thread, "a call from a second thread")
        return method(self, *arguments)

    return checked


def blocking(method):
    @wraps(method)
    def checked(self, *arguments):
        self.host.require(self._dead or not self._in_phase, f"{method.__name__} within a phase")
        return method(self, *arguments)

    return call(checked)


class StandIn(eyelink.EyeLink):
    host: Host

    def __init__(self, address):
        self.host.log(f"CONNECT {address}")
        if self.host.suffers("no connection"):
            raise RuntimeError(f"Could not connect to tracker at {address}")
        self._thread, self._closed = threading.get_ident(), False
        self._dead = ""  # "cable" goes unnoticed by pylink, "link taken" does not.
        self._mode, self._in_trial, self._in_phase = "unknown", False, False
        self._queue, self._late, self._item = deque(), deque(), None
        self._message_ns, self._reply, self._result, self._exit = 0, None, "", False
        self.host.load()
        super().__init__(None)

    def _need_link(self):
        if self._dead:
            raise RuntimeError("Link terminated or tracker not connected")

    @call
    def getTrackerVersion(self):
        return 3

    @call
    def getTrackerVersionString(self):
        return self.host.version

    @call
    def isConnected(self):
        return int(self._dead != "link taken")

    @call
    def getCurrentMode(self):
        return 4 if self._mode == "record" else 1

    @call
    def trackerTimeUsec(self):
        return self.host.now_ms() * 1000

    @blocking
    def sendCommand(self, text):
        if self._dead == "cable":
            return 1000
        self._need_link()
        self.host.obey(text)
        return 0

    @call
    def sendMessage(self, text):
        if self._dead:
            return -100 if self._dead == "link taken" else 0
        self.host.require(re.fullmatch("[ -~]{1,119}", text), f"the message {text!r}")
        last_ns, self._message_ns = self._message_ns, time.perf_counter_ns()
        self.host.require(self._message_ns - last_ns >= 1e6, "messages under 1 ms apart")
        self.host.hear(text)
        if text.startswith(("TRIALID", "TRIAL_RESULT")):
            self._in_trial, self._in_phase = text.startswith("TRIALID"), False
        elif phase := re.match(r"\d+ PHASE_(START|END)", text):
            self._in_phase = self._in_trial and phase[1] == "START"
        return 0

    @call
    def readRequest(self, name):
        self._reply = str(int(self.host.suffers("mouse simulation")))
        return 0

    @call
    def readReply(self):
        return self._reply

    # Recording.

    @blocking
    def setOfflineMode(self):
        self._mode = "idle"

    @blocking
    def startRecording(self, file_samples, file_events, link_samples, link_events):
        host = self.host
        host.require(self._mode == "idle", "recording started without going offline")
        host.require(not file_samples or host.file, "recording to no file")
        if self._dead or host.suffers("start fails"):
            return -1
        time.sleep(0.01)
        self._mode, self._period_ms = "record", 1000 / int(host.settings["sample_rate"])
        self._delay_ms = 1 + (int(host.settings["heuristic_filter"]) + 1) * self._period_ms
        self._next_ms = self._since_ms = math.ceil(host.now_ms())
        self._flags, self._is_lost = (0x8000, 0x4000, 0xC000)[host.eye], False
        self._last_px = MISSING, MISSING
        host.write(f"START {self._next_ms}")
        return 0

    @blocking
    def waitForBlockStart(self, timeout_ms, samples, events):
        if self._mode != "record" or self.host.suffers("no block"):
            raise RuntimeError("Time out")
        return 1

    @call
    def getModeData(self):
        settings = self.host.settings
        return self.host.eye, int(settings["sample_rate"]), 1, 2, int(settings["heuristic_filter"])

    @blocking
    def stopRecording(self):
        self._produce()
        self._mode = "stopped"

    @call
    def getNextData(self):
        if not self._queue:
            self._produce()
        code, self._item = self._queue.popleft() if self._queue else (0, None)
        return code

    @call
    def getFloatData(self):
        return self._item

    def _suffer(self):
        host = self.host
        for fault in "cable", "link taken":
            self._dead = fault if host.suffers(fault) else self._dead
        if host.suffers("recording stopped"):
            self._mode = "stopped"
        if host.suffers("stall"):
            time.sleep(0.4)
        if host.suffers("crash"):
            os._exit(139)

    def _produce(self):
        host = self.host
        if host.faults:
            self._suffer()
        if self._dead or self._mode != "record":
            return
        until_ms = host.now_ms() - self._delay_ms
        until_ms -= until_ms % host.burst_ms if host.burst_ms else 0
        while self._next_ms <= until_ms:
            self._sample(self._next_ms)
            self._next_ms += self._period_ms
            while self._late and self._late[0][1].getTime() + _EVENT_LAG_MS <= self._next_ms:
                self._queue.append(self._late.popleft())
        if (excess := len(self._queue) - host.queue_size) > 0:
            for _ in range(excess):
                self._queue.popleft()
            self._queue.appendleft((63, tracker.LostDataEvent(self._next_ms, 63)))

    def _sample(self, time_ms):
        left_x, left_y, left_pupil, right_x, right_y, right_pupil = self.host.next_eyes(time_ms)
        gaze = (left_pupil, right_pupil), (left_x, right_x), (left_y, right_y)
        zero = 0, 0
        # Stamps are whole milliseconds, so at 2000 Hz each comes twice.
        stamp_ms = float(int(time_ms))
        sample = pylink.Sample(stamp_ms, 200, self._flags, *[zero] * 4, *gaze, 35, 35, *[0] * 21)
        self._queue.append((200, sample))
        at_px = (right_x, right_y) if self.host.eye == 1 else (left_x, left_y)
        self.host.write(f"{time_ms} {at_px[0]} {at_px[1]}")
        if (at_px[0] == MISSING) != self._is_lost:
            self._is_lost = not self._is_lost
            for code in (8, 5, 3) if self._is_lost else (4, 6, 7):
                head = stamp_ms, code, self.host.eye % 2, 0, self._since_ms, stamp_ms
                event = _EVENTS[code](head, [(*self._last_px, 0, 0)] * 6, [(0, 0, 0, 0)] * 9)
                self._late.append((code, event))
            self._since_ms = stamp_ms
        self._last_px = at_px

    # Set-up.

    def _key(self, host_keys):
        """One poll of both keyboards."""
        time.sleep(0.005)
        pressed = eyelink.customGraphics.get_input_key()
        if self._exit:
            self._exit = False
            raise RuntimeError("Escape key pressed")
        if self.host.suffers("link taken in set-up"):
            self._dead = "link taken"
            self._need_link()
        if type(pressed) is list and pressed:
            self.host.log(f"KEY {pressed[-1].__key__} {pressed[-1].__mod__}")
            return pressed[-1].__key__
        return host_keys.popleft() if host_keys else None

    @call
    def exitCalibration(self):
        self._exit = True

    @call
    def terminalBreak(self, is_set):
        pass

    @call
    def getCalibrationMessage(self):
        return self._result

    @blocking
    def doTrackerSetup(self):
        self.host.require(self._mode != "record", "set-up while recording")
        self._need_link()
        graphics, host_keys, has_image = eyelink.customGraphics, deque(self.host.keys), False
        graphics.setup_cal_display()
        self.host.log("SETUP")
        while (key := self._key(host_keys)) != _ESC or has_image:
            if has_image and key in (_ENTER, _ESC, ord("c"), ord("v")):
                graphics.exit_image_display()
                has_image = False
            elif key == _ENTER:
                has_image = graphics.setup_image_display(384, 320) == 1
                graphics.set_image_palette(*[list(range(0, 256, 2))] * 3)
                graphics.image_title("RIGHT: pupil 105, CR 220")
            if key in (ord("c"), ord("v")):
                self._targets(graphics, is_validation=key == ord("v"))
            elif has_image:
                self._camera(graphics)
        graphics.exit_cal_display()
        self._mode = "unknown"

    def _targets(self, graphics, is_validation):
        width, height = self.host.size_px
        graphics.setup_cal_display()
        for across, down in (0.5, 0.5), (0.06, 0.085), (0.94, 0.915):
            graphics.draw_cal_target(int(across * width), int(down * height))
            graphics.play_beep(1)
            self.host.log("TARGET")
            # The first waits for Space, unless the Host's keyboard is in use.
            while self._key(None) != _SPACE and across == 0.5 and not self.host.keys:
                pass
            graphics.erase_cal_target()
        graphics.clear_cal_display()
        result = -int(self.host.suffers("calibration fails"))
        graphics.play_beep(result)
        self._result = f"{'validation' if is_validation else 'calibration'}_result: {result}"
        self.host.log(self._result)
        if is_validation:
            self.host.write(f"MSG {self.host.now_ms():.0f} {VALIDATION}")

    def _camera(self, graphics):
        """A dark pupil left of the middle. Some indices lie beyond the palette."""
        graphics.__updateimgsize__(192, 160)
        graphics.request_cross_hair_draw = lambda _: (
            graphics.draw_line(64, 60, 64, 100, 1),
            graphics.draw_line(-1, -1, 64, 80, 2),
            graphics.draw_lozenge(24, 50, 80, 60, 4),
        )
        for line in range(1, 81):
            row = [5 if math.hypot(x - 32, line - 40) < 10 else 60 + x for x in range(96)]
            graphics.draw_image_line(96, line, 80, None if self.host.suffers("bad image") else row)
        time.sleep(0.03)

    @blocking
    def doDriftCorrect(self, x, y, draw, allow_setup):
        self.host.require(self._mode != "record", "a drift check while recording")
        self.host.require(type(x) is type(y) is int, "a drift check at a fraction of a pixel")
        self._need_link()
        graphics = eyelink.customGraphics
        graphics.setup_cal_display()
        graphics.draw_cal_target(x, y)
        graphics.play_beep(3)
        self.host.log("DRIFT")
        host_keys = deque([_SPACE] * self.host.accepts_drift)
        while (key := self._key(host_keys)) not in (_SPACE, _ENTER, _ESC):
            pass
        graphics.erase_cal_target()
        graphics.exit_cal_display()
        if key == _ESC and not self.host.suffers("Esc returns 27"):
            raise RuntimeError("Escape key pressed")
        return _ESC if key == _ESC else 0

    # Files.

    @blocking
    def openDataFile(self, name):
        self._need_link()
        if not re.fullmatch(r"\w{1,8}\.EDF", name, re.ASCII):
            raise RuntimeError("Unexpected EOL")
        path = Path(self.host.folder, name)
        self.host.require(not path.exists(), f"{name} overwritten")
        self._close_file()
        path.write_text("SR_RESEARCH_1000FILE\n")
        self.host.file = path.open("a")
        return 0

    def _close_file(self):
        if self.host.file:
            self.host.file.close()
        self.host.file = None

    @blocking
    def closeDataFile(self):
        self._need_link()
        self.host.require(self._mode == "idle", "a file closed without going offline")
        self._close_file()
        return 0

    @blocking
    def receiveDataFile(self, name, to):
        self._need_link()
        self.host.require(not self.host.file, "a transfer while a file is open")
        self.host.require(Path(to).is_absolute() and not Path(to).exists(), f"a transfer to {to}")
        if eyelink.customGraphics:
            self.host.require(not eyelink.customGraphics.get_input_key(), "a key in a transfer")
        if self.host.suffers("nothing transferred"):
            return 0
        size = Path(shutil.copy(Path(self.host.folder, name), to)).stat().st_size
        if self.host.suffers("short transfer"):
            os.truncate(to, size // 2)
        if self.host.suffers("broken transfer"):
            raise RuntimeError("Link terminated")
        return size

    @call
    def close(self):
        self.host.log("CLOSE")
        self._closed = True
        if self.host.suffers("close hangs"):
            pylink.msecDelay(600_000)  # It holds the GIL, as a hang in the library would.
        return super().close()
