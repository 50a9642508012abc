"""Commands and Python calls that no other benchmark times, each as a whole new process.

Usage: python -m tests.benchmarks.commands

It opens an Xvfb, and goes on in a network namespace. The best of two runs counts.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import ImageGrab

from gazeserver.cli.main import gazeserver as command_line
from gazeserver.client import Client, Listener
from gazeserver.client.connection import Connection
from protocol.door import LOOPBACK, find_key
from protocol.ports import DEFAULT_PORT
from tests.benchmarks.targets import Targets
from tests.cli.test_live_docs import BLUE
from tests.clients.server import until
from tests.eyelink.isolation import isolated
from tests.eyelink.lab import RIG, stand_in_environment
from tests.scenario import GAZESERVER
from tests.x_server import private_x_server

START_S = 2  # As for `run`, to its first screen.
SESSION = "--gaze=sim --participant=1 --out=out"
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}


def run(line, status=0, **options):
    """A command of gazeserver's or, if it imports, Python."""
    command = [sys.executable, "-c", line] if "import " in line else [*GAZESERVER, *line.split()]
    done = subprocess.run(command, **QUIET, **options)
    assert done.returncode == status, (line, done.stderr)


@contextmanager
def running(line):
    with subprocess.Popen([*GAZESERVER, *line.split()], **QUIET) as process:
        try:
            yield process
        finally:
            process.terminate()


def timed(act):
    began_s = time.perf_counter()
    act()
    return time.perf_counter() - began_s


def best_s(line, wait=None, before=lambda: None, **options):
    """To its end or, with `wait`, until that returns."""

    def once():
        shutil.rmtree("out", ignore_errors=True)
        before()
        if not wait:
            return timed(lambda: run(line, **options))
        with running(line) as process:
            return timed(lambda: wait(process))

    return min(once(), once())


def await_welcome(_):
    Connection(LOOPBACK, DEFAULT_PORT, find_key(None, "steer", LOOPBACK), 30).close()


def await_gaze(_):
    client = Client()
    until(lambda: client.gaze().x_px > 0)
    Listener.close(client)  # A goodbye would be timed too.


def await_blue(_):
    def is_blue():
        return (np.asarray(ImageGrab.grab((400, 200, 560, 340)))[..., :3] == (0, 0, 255)).all(-1)

    until(lambda: is_blue().any(), lambda: time.sleep(0.03))


def await_text(_):
    until(lambda: np.asarray(ImageGrab.grab((0, 0, 1024, 576))).any(), lambda: time.sleep(0.03))


def await_connected(process):
    until(lambda: b"Connected" in process.stderr.readline())


def time_starts(targets):
    slowest_s = max(best_s(f"{name} --help") for name in ["", *command_line.commands])
    targets.at_most("the slowest --help, s", slowest_s, 0.3)
    targets.at_most("import gazeserver, s", best_s("import gazeserver"), 0.3)
    targets.at_most("import gazeserver.client, s", best_s("import gazeserver.client"), 0.3)
    starts = {
        "from gazeserver import *": best_s("from gazeserver import *"),
        "init": best_s("init out/rig.toml", before=Path("out").mkdir),
        "demo --fast": best_s("demo --fast"),
        "demo, to its first screen": best_s("demo", await_text),
        "serve, to its first answers": best_s(f"serve {SESSION}", await_welcome),
        "serve, to a client's first gaze": best_s(f"serve {SESSION}", await_gaze),
    }
    with running("run blue.py --gaze=sim --participant=1 --out=watched --display=virtual"):
        until(Path("watched/trials.csv").exists)
        starts["monitor, to its first view"] = best_s("monitor", await_blue)
    with running("serve --gaze=sim --participant=1 --out=drawn"):
        time.sleep(3)
        with running("render 127.0.0.1") as render:  # A session takes one renderer.
            starts["render, to connected"] = timed(lambda: await_connected(render))
    for what, seconds in starts.items():
        targets.at_most(f"{what}, s", seconds, START_S)


def time_sizes(targets):
    def compare(what, sizes, time_s):
        small_s, large_s = map(time_s, sizes)
        figure = f"{small_s:.2f} and {large_s:.2f} s"
        targets.check(what.format(*sizes), figure, "≤ 10× as long", large_s <= 10 * small_s)

    def fetch_s(size_mb):
        with on_host.open("a") as file:
            file.write("7654321 512.0 384.0\n" * ((size_mb * 10**6 - file.tell()) // 20))
        return best_s("fetch tracked", before=next(Path("tracked").glob("*.edf")).unlink, env=host)

    def read_s(minutes):
        rows = (f"{ms},512.5,384.5\n" for ms in range(60_000 * minutes))
        Path("gaze.csv").write_text("time_ms,x,y\n" + "".join(rows))
        return best_s("import gazeserver as g; g.read_recording('gaze.csv')")

    host = os.environ | stand_in_environment(Path.cwd())
    targets.at_most("check, s", best_s("check", status=1, env=host), 10)  # Xvfb has no vsync.
    options = "--gaze=eyelink --accept-rig --participant=1 --trials=1 --out=tracked"
    run(f"run blue.py {options}", env=host)
    (on_host,) = Path().glob("*.EDF")
    compare("fetch, {} and {} MB", (10, 100), fetch_s)
    compare("read_recording, {} and {} minutes", (6, 60), read_s)
    for trials in 25, 250:
        run(f"run kaanders-exp2-free {SESSION} --fast --trials={trials} --out={trials}")
    for what, sizes, line in (
        ("export, {} and {} trials", (25, 250), "export {} --bids=out"),
        (
            "assert_verifies, {} and {} trials",
            (25, 250),
            "import gazeserver as g; g.assert_verifies('{}')",
        ),
        (
            "dry_run, {} and {} trials",
            (25, 250),
            "import gazeserver as g; g.dry_run('kaanders-exp2-free', trials={})",
        ),
        (
            "power, {} and {} participants of 2 × 25 trials",
            (2, 20),
            "power --studies=1 --trials=25 --participants={}",
        ),
        ("bench --seconds 2, {} and {} AOIs", (100, 1000), "bench --seconds=2 --aois={}"),
    ):
        compare(what, sizes, lambda size, line=line: best_s(line.format(size)))


def measure():
    targets = Targets()
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["GAZESERVER_KEYS"] = f"{folder}/keys"
        Path("rig.toml").write_text(RIG)
        Path("blue.py").write_text(BLUE)
        time_starts(targets)
        time_sizes(targets)
    return bool(targets.missed)


def measure_in_isolation():
    """Xvfb starts outside, where it can see which displays are taken."""
    with private_x_server() as (display, _):
        os.environ["DISPLAY"] = display
        return subprocess.call(isolated(sys.executable, "-m", __spec__.name, "--inside"))


if __name__ == "__main__":
    sys.exit(measure() if "--inside" in sys.argv else measure_in_isolation())
