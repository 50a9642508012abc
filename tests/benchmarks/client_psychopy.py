"""The client in PsychoPy's environment: the example, and reading gaze beside ioHub. Linux, as root.

python -m tests.benchmarks.client_psychopy
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gazeserver
from tests.benchmarks.peers.environment import ROOT, peer_python
from tests.clients.machines import machine
from tests.clients.server import Server

TIMES_FASTER = 5
SCREEN = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"]
READING = """
import json, sys, time
from psychopy import monitors, visual
from psychopy.iohub import launchHubServer
from gazeserver.client import Client

monitor = monitors.Monitor("bench", width=53, distance=60)
monitor.setSizePix((1920, 1080))
monitor.save()
win = visual.Window((1920, 1080), fullscr=True, monitor=monitor, units="pix", checkTiming=False)
hub = launchHubServer(window=win, **{"eyetracker.hw.mouse.EyeTracker": {"name": "tracker"}})
tracker = hub.devices.tracker
tracker.setRecordingState(True)
time.sleep(0.5)
assert tracker.getEvents(), "ioHub's tracker gives no samples."
took_us, ages_ms = {}, []
with Client(port=int(sys.argv[1]), centered=True, timeout_s=120) as client:
    calls = {"ioHub": tracker.getLastGazePosition, "gazeserver": client.gaze}
    for _ in range(5):
        for pace_ms, count in (16.7, 50), (1, 500):
            for name, call in calls.items():
                for _ in range(count):
                    time.sleep(pace_ms / 1000)
                    before_ns = time.perf_counter_ns()
                    gaze = call()
                    after_ns = time.perf_counter_ns()
                    took_us.setdefault(f"{name} {pace_ms}", []).append((after_ns - before_ns) / 1e3)
                    if name == "gazeserver":
                        ages_ms.append((after_ns - gaze.time_ns) / 1e6)
hub.quit()
with open(sys.argv[2], "w") as file:
    json.dump([took_us, ages_ms], file)
"""


def run_client(folder, inside, *arguments):
    server = Server(folder, "serve", "--gaze", "sim", inside=inside)
    try:
        command = [str(each).replace("PORT", str(server.port)) for each in arguments]
        subprocess.run([*inside, *SCREEN, *command], check=True, stdout=sys.stderr, timeout=100)
        status, result = server.ending()
        assert status == 0, result
        return result
    finally:
        server.stop()


def main(folder):
    python = peer_python()[-1]
    # As docs/clients.md says, but into a folder, so that the peers' environment stays as it is.
    install = "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-requires-python"
    subprocess.run([python, *install, "--target", folder / "site", ROOT, "lazy-loader"], check=True)
    os.environ["GAZESERVER_KEYS"] = str(folder / "keys")
    peer = "env", f"PYTHONPATH={folder / 'site'}", f"HOME={folder}", python, "-P"
    with machine() as (_, inside):
        example = ROOT / "examples" / "psychopy_reveal.py"
        result = run_client(folder / "example", inside, *peer, example, "--port", "PORT")
        run_client(folder / "reading", inside, *peer, "-c", READING, "PORT", folder / "times.json")

    trials = gazeserver.load(folder / "example").trials
    gazeserver.assert_verifies(folder / "example")
    seen_ms = trials.seen_left_ms + trials.seen_right_ms
    print(f"The example: {len(trials)} trials, {result['changes']} changes; it verifies.")
    print(f"Seen, of 3000 ms in each trial: {seen_ms.round().tolist()}")
    is_met = len(trials) == 4 and seen_ms.between(500, 3100).all()

    took_us, ages_ms = json.loads((folder / "times.json").read_text())
    print("\n| newest gaze, µs, p50 / p99 | ioHub | gazeserver | times faster | target |")
    print("|---|---|---|---|---|")
    for pace_ms in 16.7, 1:
        theirs, ours = (
            np.percentile(took_us[f"{name} {pace_ms}"], [50, 99])
            for name in ("ioHub", "gazeserver")
        )
        cells = " | ".join("{:.1f} / {:.1f}".format(*each) for each in (theirs, ours))
        print(f"| every {pace_ms} ms | {cells} | {theirs[0] / ours[0]:.1f} | {TIMES_FASTER} |")
        is_met &= theirs[0] >= TIMES_FASTER * ours[0]
    print("\nThe sample's age: p50 {:.2f} ms, p99 {:.2f}".format(*np.percentile(ages_ms, [50, 99])))
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(temporary)))
