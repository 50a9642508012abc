"""A lab in a folder: a rig file, the stand-in's Host, and the real command."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from gazeserver.session.journal import open_journal
from protocol.tracker import TrackerEvent
from replay.recording import open_recording
from tests.eyelink.isolation import isolated
from tests.scenario import GAZESERVER

HERE = Path(__file__).parent
PATIENCE_S = 45
CALIBRATE = [ord("c"), ord("v"), 27]  # At the Host's keyboard.
RIG = """
[screen]
width_px = 1024
height_px = 768
width_cm = 52
height_cm = 39
distance_cm = 60
fullscreen = false
[tracker]
address = "127.0.0.1"
"""


def playable(recording, to):
    """Saves a recording's eyes for the stand-in, and returns all that it holds."""
    gaze = open_recording(recording).arrays()
    np.save(to, np.hstack([gaze.left, gaze.right]))
    return gaze


def stand_in_environment(folder, **host):
    paths = os.pathsep.join(map(str, [HERE / "site", HERE.parents[1]]))
    return {"PYTHONPATH": paths, "STAND_IN": json.dumps({"folder": str(folder), **host})}


def stand_in_assignments(folder, **host):
    """For `env`."""
    return [f"{name}={text}" for name, text in stand_in_environment(folder, **host).items()]


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "It never happened."
        time.sleep(0.02)
    return found


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True)


class Lab:
    def __init__(self, folder):
        self.folder, self.host, self.out = folder, folder / "host", folder / "session"
        self.host.mkdir()
        (self.host / "log").touch()
        (folder / "rig.toml").write_text(RIG)
        self.process = None

    def start(self, *arguments, **host):
        environment = os.environ | stand_in_environment(self.host, **{"keys": CALIBRATE} | host)
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            self.process = subprocess.Popen(
                isolated(*GAZESERVER, *map(str, arguments)),
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def run(self, paradigm, *arguments, **host):
        options = ["--gaze", "eyelink", "--participant", "p/1", "--seed", "1", "--out", "session"]
        self.start("run", paradigm, *options, *arguments, **host)

    def finish(self):
        status = self.process.wait(PATIENCE_S)
        assert "OBJECTION" not in self.log and "Traceback" not in self.said, self.said
        return status

    def press_until(self, key, condition):
        """With no window manager, keys go to the window under the pointer."""
        xdotool("mousemove", 50, 50)
        until(lambda: condition() or xdotool("key", key) or time.sleep(0.1))

    def has_ended(self):
        return self.process.poll() is not None

    @property
    def log(self):
        return (self.host / "log").read_text()

    @property
    def said(self):
        return (self.folder / "err").read_text()

    @property
    def printed(self):
        return (self.folder / "out").read_text()

    def journalled(self, *kinds):
        with open_journal(self.out) as journal:
            return [message for _, message in journal.messages(*kinds)]

    def events(self, kind):
        return [event.values for event in self.journalled(TrackerEvent) if event.kind == kind]
