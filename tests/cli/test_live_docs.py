"""The manual's commands that need a tracker, a window or a second program, wherever they stand.

Each runs in a network namespace with loopback alone, so on its default ports.
"""

import re
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import ImageGrab

from protocol.door import read_server_keys
from tests.clients.machines import NEAR_ADDRESS, machine
from tests.clients.server import PATIENCE_S, until
from tests.eyelink.lab import Lab, stand_in_assignments
from tests.manual import LIVE, PAGES, TEXT, blocks, commands_in, commands_in_prose
from tests.scenario import GAZESERVER, gazeserver

CODE = [code for page in PAGES for _, code in blocks(page)]
LINES = sorted({*commands_in("".join(CODE)), *commands_in_prose()})
# From the table of second machines: what is typed there, and what on the server.
PARTNERS = {
    far.removeprefix("gazeserver "): near
    for near, far in re.findall(r"\| `((?:run|serve) … [^`]+)` \| `([^`]+)` \|", TEXT)
}
BLUE = """
from gazeserver import *
async def trial(rig, plan):
    await rig.present(Circle((0, 0), 6, color="blue"), duration_ms=200)
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([0] * 1000)])
"""
PSYCHOPY = """
import time
from collections import defaultdict
from types import SimpleNamespace as Thing
frames = iter(range(20, -1, -1))
timer, win = Thing(getTime=lambda: next(frames)), Thing(flip=lambda: time.sleep(1 / 60))
gratings = defaultdict(lambda: Thing(draw=lambda: None))
"""


def each_line(*names):
    assert set(names) <= set(LIVE)
    return pytest.mark.parametrize("line", [line for line in LINES if line.startswith(names)])


@pytest.fixture
def lab(tmp_path, xvfb):
    (tmp_path / "blue.py").write_text(BLUE)
    return Lab(tmp_path)


@pytest.fixture
def start(lab, keys):
    def started(*command):
        process = stack.enter_context(subprocess.Popen([*inside, *command], cwd=lab.folder))
        stack.callback(process.kill)
        return process

    read_server_keys(keys)  # As if copied from the server.
    with machine() as (_, inside), ExitStack() as stack:
        subprocess.run([*inside, "ip", "address", "add", NEAR_ADDRESS, "dev", "lo"], check=True)
        yield started


@each_line("serve")
def test_serve_takes_the_client_snippet(line, lab, start):
    stand_in = stand_in_assignments(lab.host, looks={"PHASE_START": (212, 384)})
    server = start("env", *stand_in, *GAZESERVER, *line.split(), "--accept-rig")
    (snippet,) = (code for code in CODE if "gazeserver.client" in code)
    assert start(sys.executable, "-c", PSYCHOPY + snippet).wait(PATIENCE_S) == 0
    assert server.wait(PATIENCE_S) == 0
    (sheet,) = lab.folder.rglob("trials.csv")
    assert pd.read_csv(sheet).seen_left_ms[0] > 0


@each_line("monitor", "render")
def test_a_session_comes_on_screen(line, start):
    def is_on_screen():
        assert session.poll() is None and watcher.poll() is None
        return (np.asarray(ImageGrab.grab((0, 0, 960, 540)))[..., :3] == (0, 0, 255)).all(-1).any()

    rest = "blue.py --gaze=sim --participant=1 --out=out"
    rest += " --display=virtual" * line.startswith("monitor")
    watcher = start(*GAZESERVER, *line.split())
    session = start(*GAZESERVER, *PARTNERS.get(line, "run …").replace("…", rest).split())
    until(is_on_screen, lambda: time.sleep(0.1))


@pytest.mark.parametrize("call", ["Client", "Listener"])
def test_a_far_program_gets_gaze(call, start):
    ((far, near),) = (pair for pair in PARTNERS.items() if pair[0].startswith(call))
    start(*GAZESERVER, *near.replace("…", "--gaze=sim --participant=1 --out=out").split())
    code = f"from gazeserver.client import *\nwith {far} as it:\n while not it.gaze().time_ns: pass"
    assert start(sys.executable, "-c", code).wait(PATIENCE_S) == 0


@each_line("check")
def test_check(line, lab):
    np.save(eyes := lab.folder / "eyes.npy", [[500, 400, 9] * 2] * 600 + [[600, 400, 9] * 2] * 100)
    lab.start(*line.split(), "--seconds=1.5", recording=str(eyes))
    if "--photodiode" in line:
        assert lab.finish() == 0 and "The patch turned white" in lab.printed
    else:  # Xvfb has none.
        assert lab.finish() == 1 and "FAIL  vertical sync" in lab.printed


@each_line("fetch")
def test_fetch(line, lab):
    lab.run("blue.py", "--accept-rig", "--trials=1", "--out=DIR", faults={"short transfer": 1})
    assert lab.finish() == 1 and f"Run `gazeserver {line}`" in lab.said
    lab.start(*line.split())
    assert lab.finish() == 0 and list(lab.folder.glob("DIR/*.edf"))


@each_line("bench")
def test_bench(line):
    done = gazeserver(*line.split(), "--seconds=2", "--display=virtual", check=True)
    assert "sample_to_flip" in done.stdout
