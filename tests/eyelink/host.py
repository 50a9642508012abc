"""The stand-in's Host PC: its settings, its disk, its participant and its faults."""

import math
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

MISSING = -32768.0
_LOST = MISSING, MISSING, 0.0
_UPTIME_MS = 7_654_321
_REACTION_MS = 50
_WORDS = r"[A-Z]+( *, *[A-Z]+)*"
_NUMBER = r"-?\d+(\.\d+)?"
_COMMANDS = {
    "add_file_preamble_text": r"'[^'%]*'",
    "record_status_message": r"'[^'%]{0,79}'",
    "screen_pixel_coords": r"0 0 \d+ \d+",
    "screen_phys_coords": rf"-{_NUMBER}, {_NUMBER}, {_NUMBER}, -{_NUMBER}",
    "calibration_type": "H3|HV3|HV5|HV9|HV13",
    "enable_automatic_calibration": "YES|NO",
    "binocular_enabled": "YES|NO",
    "active_eye": "LEFT|RIGHT",
    "sample_rate": "250|500|1000|2000",
    "heuristic_filter": "[012]",
    "button_function": r"\d '\w+'",
    "recording_parse_type": "GAZE",
    **dict.fromkeys(["file_event_filter", "link_event_filter", "link_event_data"], _WORDS),
    **dict.fromkeys(["file_sample_data", "link_sample_data"], _WORDS),
    **dict.fromkeys(["screen_distance", "automatic_calibration_pacing"], _NUMBER),
    **dict.fromkeys(["fixation_update_interval", "fixation_update_accumulate"], _NUMBER),
    **dict.fromkeys(["saccade_velocity_threshold", "saccade_acceleration_threshold"], _NUMBER),
    **dict.fromkeys(["saccade_motion_threshold", "saccade_pursuit_fixup"], _NUMBER),
}


@dataclass
class Host:
    folder: str  # Its disk, with `log`, which lists what it was sent and what it objects to.
    version: str = "EYELINK CL 5.15"
    drift_ppm: float = 80
    burst_ms: float = 0  # Samples come in bursts this far apart.
    queue_size: int = 4000
    keeps: dict = field(default_factory=dict)  # Settings that it will not change.
    # An .npy file with each eye's x, y and pupil in a row. It plays round and round.
    recording: str = ""
    # Where the eye rests after a message that starts so, or null to play the recording.
    looks: dict = field(default_factory=dict)
    keys: list = field(default_factory=list)  # Pressed at the Host in each set-up, in turn.
    accepts_drift: bool = True  # At the Host, without a key at the display.
    faults: dict = field(default_factory=dict)  # How often each is still to happen.
    # A fault starts at the first message that holds the text.
    faults_at: dict = field(default_factory=dict)

    def __post_init__(self):
        self.settings = {"sample_rate": "500", "binocular_enabled": "NO", "active_eye": "RIGHT"}
        self.settings |= {"heuristic_filter": "1", **self.keeps}
        self.rest_px, self.rows, self.played, self.file = None, None, 0, None
        self._log, self._move = None, (math.inf, None)

    def log(self, line):
        self._log = self._log or Path(self.folder, "log").open("a", buffering=1)  # noqa: SIM115
        self._log.write(f"{line}\n")

    def require(self, condition, objection):
        if not condition:
            self.log(f"OBJECTION {objection}")
            raise AssertionError(objection)

    def suffers(self, fault):
        if self.faults.get(fault, 0) <= 0:
            return False
        self.faults[fault] -= 1
        self.log(f"FAULT {fault} {time.perf_counter_ns()}")
        return True

    def now_ms(self):
        return _UPTIME_MS + time.perf_counter_ns() / 1e6 * (1 + self.drift_ppm / 1e6)

    def host_ns(self, tracker_ms):
        return (tracker_ms - _UPTIME_MS) * 1e6 / (1 + self.drift_ppm / 1e6)

    def obey(self, command):
        name, value = re.fullmatch(r"(\w*) *=? *(.*)", command, re.DOTALL).groups()
        if name not in _COMMANDS:
            raise RuntimeError("Unknown Command")
        if not re.fullmatch(_COMMANDS[name], value):
            raise RuntimeError("Syntax error")
        if name == "calibration_type":
            self.require("screen_pixel_coords" in self.settings, "targets placed before the size")
        self.log(f"COMMAND {command}")
        self.settings[name] = self.keeps.get(name, value)

    @property
    def size_px(self):
        return tuple(int(last) + 1 for last in self.settings["screen_pixel_coords"].split()[2:])

    @property
    def eye(self):
        if self.settings["binocular_enabled"] == "YES":
            return 2
        return int(self.settings["active_eye"] == "RIGHT")

    def write(self, line):
        if self.file:
            self.file.write(f"{line}\n")

    def hear(self, text):
        line = f"MSG {self.now_ms():.3f} {text}"
        self.write(line)
        self.log(line)
        undated = re.sub(r"^\d+ ", "", text)
        for start, at_px in self.looks.items():
            if undated.startswith(start):
                self._move = self.now_ms() + _REACTION_MS, at_px
        for fault in [fault for fault, cue in self.faults_at.items() if cue in text]:
            del self.faults_at[fault]
            self.faults[fault] = 1

    def load(self):
        if self.recording and self.rows is None:
            import numpy as np

            self.rows = np.load(self.recording).tolist()

    def next_eyes(self, time_ms):
        """Each eye's x, y and pupil size."""
        if time_ms >= self._move[0]:
            self.rest_px = self._move[1]
        if self.rest_px or not self.rows:
            x, y = self.rest_px or (side / 2 for side in self.size_px)
            return x, y, 900.0, x, y, 900.0
        row = self.rows[self.played % len(self.rows)]
        self.played += 1
        left, right = (_LOST if math.isnan(eye[0]) else eye for eye in (row[:3], row[3:]))
        return *left, *right
