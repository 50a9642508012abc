"""A client with a tracker: the window for its screens, and a session on the EyeLink's stand-in."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from PIL import ImageGrab

from gazeserver.app.driving.child import Child
from gazeserver.app.remote.outside import Gate
from gazeserver.client import Client
from protocol import serving
from protocol.display import Key, Scene, Setup
from protocol.door import read_server_keys
from protocol.geometry import Ellipse, Screen
from protocol.link import Link
from protocol.marks import Figure, Layer
from protocol.records import Finished
from tests.clients.machines import machine
from tests.clients.server import PATIENCE_S, free_ports, until
from tests.eyelink.lab import CALIBRATE, RIG, stand_in_environment

_CLIENT = """
import sys
from gazeserver.client import Client
with Client(port=int(sys.argv[1]), timeout_s=120) as client:
    client.calibrate()
    client.start_trial()
    client.start_phase("look", {"all": client.circle((512, 384), 1000)})
    client.mark("onset")
    client.flipped(["all"])
    while client.dwell()["all"].seen_ms < 50:
        pass
    client.end_trial(seen_ms=client.end_phase()["all"].seen_ms)
"""


def test_a_client_calibrates_records_and_marks_on_a_tracker(serve, xvfb, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    (host := tmp_path / "host").mkdir()
    stand_in = [
        f"{name}={text}" for name, text in stand_in_environment(host, keys=CALIBRATE).items()
    ]
    with machine() as (_, inside):
        options = "--rig", tmp_path / "rig.toml", "--accept-rig"
        server = serve(*options, gaze="eyelink", inside=[*inside, "env", *stand_in])
        command = [*inside, sys.executable, "-c", _CLIENT, str(server.port)]
        subprocess.run(command, check=True, timeout=PATIENCE_S)
        assert server.ending()[0] == 0
    log = (host / "log").read_text()
    assert "TRIALID" in log and "onset" in log and "OBJECTION" not in log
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
            subprocess.run(["xdotool", "mousemove", "50", "50", "key", "c"], check=True)
            assert receive(Key).name == "c"
            loop.send(serving.Ok())
            receive(serving.Goodbye)
            loop.send(Finished("", {}))
        finally:
            gateway.end(PATIENCE_S)
            loop.close()
    assert not still_there.result()
