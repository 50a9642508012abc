"""A tracker's screens for a client or a far renderer, and sessions on the EyeLink's stand-in."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import ImageGrab

import gazeserver
from gazeserver.app.driving.child import Child
from gazeserver.app.remote.outside import Gate
from gazeserver.client import Client
from gazeserver.session.history import read_history
from protocol import serving
from protocol.display import Key, Scene, Setup
from protocol.door import read_server_keys
from protocol.geometry import Ellipse, Screen
from protocol.link import Link
from protocol.marks import Figure, Layer
from protocol.records import Finished
from tests.clients.machines import OWN_CLOCK, SECOND_LOOPBACK, machine
from tests.clients.server import PATIENCE_S, Server, free_ports, until
from tests.eyelink.lab import CALIBRATE, RIG, stand_in_assignments, xdotool
from tests.scenario import GAZESERVER

_CLIENT = """
import sys
from gazeserver.client import Client
with Client(sys.argv[1], int(sys.argv[2]), timeout_s=120) as client:
    client.calibrate()
    client.check_drift()
    client.start_trial()
    client.start_phase("look", {"all": client.circle((512, 384), 1000)})
    client.mark("onset")
    client.flipped(["all"])
    while client.dwell()["all"].seen_ms < 50:
        pass
    client.end_trial(seen_ms=client.end_phase()["all"].seen_ms)
"""
_PARADIGM = """
from gazeserver import Block, Circle, Paradigm

async def trial(rig, plan):
    return {"seen_ms": (await rig.reveal_on_gaze(Circle((0, 0), 9), 500)).dwell[0].seen_ms}

async def welcome(rig):
    await rig.calibrate()

paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([None])], welcome=welcome)
"""


def test_a_client_calibrates_records_and_marks_on_a_tracker(serve, xvfb, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    (host := tmp_path / "host").mkdir()
    stand_in = stand_in_assignments(host, keys=CALIBRATE)
    with machine() as (_, inside):
        options = "--rig", tmp_path / "rig.toml", "--accept-rig"
        server = serve(*options, gaze="eyelink", inside=[*inside, "env", *stand_in])
        command = [*inside, sys.executable, "-c", _CLIENT, "127.0.0.1", str(server.port)]
        subprocess.run(command, check=True, timeout=PATIENCE_S)
        assert server.ending()[0] == 0
    log = (host / "log").read_text()
    assert "TRIALID" in log and "onset" in log and "OBJECTION" not in log
    assert list(server.folder.glob("*.edf"))


def test_a_server_without_a_desktop_asks_for_a_renderer(serve, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    stand_in = stand_in_assignments(tmp_path)
    with machine() as (_, inside):
        options = "--rig", tmp_path / "rig.toml", "--accept-rig"
        server = serve(
            *options, gaze="eyelink", inside=[*inside, "env", "-u", "DISPLAY", *stand_in]
        )
        command = [*inside, sys.executable, "-c", _CLIENT, "127.0.0.1", str(server.port)]
        assert b"Disconnected" in subprocess.run(command, capture_output=True).stderr
        status, line = server.ending()
    assert status == 1 and "start `gazeserver render 127.0.0.1`" in line


@pytest.mark.parametrize("command", ["run", "serve"])
def test_a_tracker_is_calibrated_through_a_far_renderer(command, xvfb, keys, tmp_path):
    """The server has no desktop, and nobody is at the Host: every key is the far renderer's."""

    def start_far(*words):
        command = [*inside, *OWN_CLOCK, *map(str, words)]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
        stack.callback(process.kill)
        return process

    def await_screen(look):
        def is_there():
            assert server.process.poll() is None, server.ending()
            return look(np.asarray(ImageGrab.grab((0, 0, 1024, 768)))[..., 0])

        until(is_there, lambda: time.sleep(0.05))

    read_server_keys(keys)
    (tmp_path / "rig.toml").write_text(RIG)
    (paradigm := tmp_path / "study.py").write_text(_PARADIGM)
    stand_in = stand_in_assignments(tmp_path)
    options = "--gaze=eyelink", "--rig", tmp_path / "rig.toml", "--accept-rig"
    with machine() as (_, inside), ExitStack() as stack:
        server = Server(
            tmp_path / "session",
            *(["run", paradigm, "--far-renderer"] if command == "run" else ["serve"]),
            *(*options, "--listen", SECOND_LOOPBACK),
            inside=[*inside, "env", "-u", "DISPLAY", *stand_in],
        )
        stack.callback(server.stop)
        far = [start_far(*GAZESERVER, "render", SECOND_LOOPBACK, "--port", server.port)]
        if command == "serve":
            until(lambda: b"Connected" in far[0].stderr.readline())
            far.append(start_far(sys.executable, "-c", _CLIENT, SECOND_LOOPBACK, server.port))
        await_screen(lambda red: red.max() == 255)  # The menu.
        xdotool("mousemove", 50, 50, "key", "Return")
        await_screen(lambda red: red[384, 440] == 10)  # The pupil, in the camera's image.
        xdotool("key", "c")
        await_screen(lambda red: red[384, 516] == 255 and (red == 255).sum() < 200)  # A target.
        xdotool("key", "space")
        until(lambda: "calibration_result: 0" in (tmp_path / "log").read_text())
        xdotool("key", "Escape")
        assert server.ending()[0] == 0
        assert not any(process.wait(PATIENCE_S) for process in far)
    assert "OBJECTION" not in (tmp_path / "log").read_text()
    (sitting,) = read_history(server.folder).sittings
    assert [each["ok"] for each in sitting.tracker_events("calibration")] == [True]
    assert gazeserver.load(server.folder).trials.seen_ms[0] >= 50
    assert list(server.folder.glob("*.edf"))


def test_the_trackers_screens_get_a_window_for_as_long_as_they_last(xvfb, keys):
    def receive(kind):
        return until(lambda: isinstance(got := loop.receive(10), kind) and got)

    def is_target_on_screen():
        return ImageGrab.grab((0, 0, 640, 480)).getpixel((100, 200)) == (255, 0, 0)

    def calibrate():
        with Client(port=gate.port, timeout_s=PATIENCE_S) as client:
            client.calibrate()
            return is_target_on_screen()

    read_server_keys(keys)
    loop, gate = Link(), Gate("127.0.0.1", free_ports(), keys, Screen.nominal(640, 480), True)
    gateway = Child("gazeserver.app.remote.gateway", pickle.dumps((loop.invite(), gate)))
    with ThreadPoolExecutor() as pool:
        try:
            assert loop.accept(PATIENCE_S)
            loop.send(Setup("window", 640, 480))
            still_there = pool.submit(calibrate)
            receive(serving.Claim)
            loop.send(serving.Claimed("p", 0, 0))
            receive(serving.Calibrate)
            loop.send(Scene(-1, (Layer((Figure(Ellipse(100, 200, 9, 9), (255, 0, 0)),)),)))
            until(is_target_on_screen)
            xdotool("mousemove", 50, 50, "key", "c")
            assert receive(Key).name == "c"
            loop.send(serving.Ok())
            receive(serving.Goodbye)
            loop.send(Finished("", {}))
        finally:
            gateway.end(PATIENCE_S)
            loop.close()
    assert not still_there.result()
