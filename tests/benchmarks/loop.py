"""The loop's own targets: the hop, the kernels beside PyGaze, many AOIs, and virtual time.

python -m tests.benchmarks.loop [hop] [kernels] [crowd] [stalled] [fast] [start]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from gazeserver import load
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.rig import bench
from protocol.geometry import bounds
from tests.benchmarks.peers.environment import ROOT, peer_python
from tests.benchmarks.peers.observer import x_server
from tests.benchmarks.targets import Targets
from tests.scenario import GAZESERVER, gazeserver

RECORDING = ROOT.parent / "shared/recordings/asc/eyelinkparser-data1.asc"
PYGAZE = """
import json, sys, time, statistics
from pygaze.plugins.aoi import AOI
boxes, gaze = json.load(sys.stdin)
aois = [AOI("rectangle", (x, y), (w, h)) for x, y, w, h in boxes]
gaze, dwell, times = [tuple(at) for at in gaze], [0] * len(aois), []
for _ in range(9):
    start = time.perf_counter()
    for at in gaze:
        for i, aoi in enumerate(aois):
            if aoi.contains(at):
                dwell[i] += 1
    times.append((time.perf_counter() - start) / len(gaze) * 1e6)
assert sum(dwell)
print(statistics.median(times))
"""
CROWD = """
from gazeserver import Block, Paradigm, Rectangle
from gazeserver import load
from gazeserver.app.rig.bench import grid_of_aois
async def trial(rig, plan):
    boxes, screen = [aoi.shape for aoi in grid_of_aois({count})], rig.screen
    side_deg = screen.size_deg(boxes[0].width)
    patches = [Rectangle(screen.point_deg(*box.center), side_deg, side_deg) for box in boxes]
    await rig.reveal_on_gaze(patches, 20_000)
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1])])
"""


def hop(targets, folder):
    result = bench.time_loop(60, 2, DisplayOptions())
    for stage, figures in result["stages_ms"].items():
        print(f"     {stage}, ms: {figures}")
    ours, bare = (result["stages_ms"][stage] for stage in ("sample_to_renderer", "bare_hop"))
    targets.at_most("sample → renderer over a bare hop, p50", ours["p50"] / bare["p50"], 1.5)
    targets.at_most("the same, p99", ours["p99"] / bare["p99"], 3)
    targets.at_most("sample → flip, mean, in frames", result["latency_ms"]["mean"] * 0.06, 0.75)
    targets.at_most(f"% late of {result['changes']}", 100 * result["late"] / result["changes"], 1)
    targets.at_most("samples dropped at 1000 Hz", result["dropped"], 0)


def kernels(targets, folder):
    for count, least in (2, 1), (100, 10), (1000, 50):
        aois = bench.grid_of_aois(count)
        boxes = [(b.left, b.top, b.width, b.height) for b in (bounds(aoi.shape) for aoi in aois)]
        gaze = bench.restless_gaze(aois, 2)[["x_px", "y_px"]].tolist()
        command, given = [*peer_python(), "-P", "-c", PYGAZE], json.dumps([boxes, gaze])
        peer_us = float(subprocess.check_output(command, input=given, text=True).split()[-1])
        own_us = sum(map(bench.microseconds_per_sample, bench.kernel_runs(count).values()))
        what = f"{count} AOIs: PyGaze's {peer_us:.2f} µs over our {own_us:.2f}, both kernels"
        targets.at_least(what, peer_us / own_us, least)


def _crowded_run(folder, count, number):
    """Returns the run's summary, and the loop's share of a core."""
    aois = bench.grid_of_aois(count)
    gaze, _ = bench.write_inputs(folder, aois, bench.restless_gaze(aois, 30, 2000))
    (folder / "crowd.py").write_text(CROWD.format(count=count))
    options = "--participant", "1", "--out", f"{count}-{number}", "--screen", "1024x768", "--json"
    command = [*GAZESERVER, "run", "crowd.py", "--gaze", gaze, *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as run:
        time.sleep(6)
        (loop,) = (c for c in psutil.Process(run.pid).children() if "loop" in c.cmdline()[-1])
        share = loop.cpu_percent(10) / 100
        return json.load(run.stdout), share


def crowd(targets, folder):
    with subprocess.Popen([*GAZESERVER, "monitor", "--width", "480"]) as monitor:
        try:
            rounds = [[_crowded_run(folder, count, n) for count in (2, 1000)] for n in range(3)]
            assert monitor.poll() is None
        finally:
            monitor.terminate()
    few, many = ([summary for summary, _ in runs] for runs in zip(*rounds, strict=True))
    few_ms, many_ms = (np.mean([s["latency_ms"]["mean"] for s in runs]) for runs in (few, many))
    what = f"2000 Hz: {many_ms:.2f} ms with 1000 AOIs over {few_ms:.2f} with 2"
    targets.at_most(what, many_ms / few_ms, 1.1)
    targets.at_most("the loop's share of a core", max(runs[1][1] for runs in rounds), 0.5)
    aois = bench.grid_of_aois(1000)
    gaze, table = bench.write_inputs(folder, aois, bench.restless_gaze(aois, 10, 2000))
    done = gazeserver("replay", gaze, "--aois", table, "--screen", "1024x768", "--json")
    targets.at_most("samples dropped", json.loads(done.stdout)["dropped"], 0)


def stalled(targets, folder):
    """Fixed viewing, with a monitor that freezes once it has connected."""
    options = "--participant", "1", "--gaze", "sim", "--trials", "3", "--out", folder / "stalled"
    command = [*GAZESERVER, "run", "kaanders-exp2-fixed", *options, "--json"]
    with (
        subprocess.Popen([*GAZESERVER, "monitor", "--width", "480"]) as monitor,
        subprocess.Popen(command, stdout=subprocess.PIPE) as run,
    ):
        time.sleep(5)
        assert psutil.Process(monitor.pid).net_connections()
        psutil.Process(monitor.pid).suspend()
        summary = json.load(run.stdout)
        monitor.kill()
    steps = load(folder / "stalled").steps
    off = (steps.actual_frames != steps.planned_frames).sum()
    targets.at_most(f"with a frozen monitor, steps not as planned of {len(steps)}", off, 0)
    targets.at_most("and the margin, in frames", summary["latch_margin_ms"] * 0.06, 0.25)


def _seconds(*arguments):
    """The whole process: the median of three runs."""
    times_s = []
    for number in range(3):
        start_s = time.perf_counter()
        gazeserver(*(str(each).format(n=number) for each in arguments), check=True)
        times_s.append(time.perf_counter() - start_s)
    return float(np.median(times_s))


def fast(targets, folder):
    # A real recording over and over, so that gaze crosses AOIs as often as a person's does.
    rows = [line.split() for line in RECORDING.read_text().splitlines() if line[:1].isdigit()]
    with (folder / "hour.csv").open("w") as file:
        file.write("time_ms,x,y\n")
        for time_ms in range(3_600_000):
            _, x, y, *_ = rows[time_ms % len(rows)]
            file.write(f"{time_ms},,\n" if x == "." else f"{time_ms},{x},{y}\n")
    for count, least in (2, 200), (100, 500):
        aois = bench.grid_of_aois(count)
        _, table = bench.write_inputs(folder, aois, bench.restless_gaze(aois, 1))
        options = "--aois", table, "--screen", "1024x768", "--fast"
        took_s = _seconds("replay", folder / "hour.csv", *options)
        targets.at_least(f"replay --fast, an hour, {count} AOIs, × real time", 3600 / took_s, least)
    options = "--participant", "1", "--gaze", "sim", "--fast", "--out", folder / "session{n}"
    targets.at_most("a simulated session, s", _seconds("run", "kaanders-exp2-free", *options), 10)


def start(targets, folder):
    targets.at_most("--help, s", _seconds("--help"), 0.3)
    (folder / "first.py").write_text(
        "import time\nfrom gazeserver import *\n"
        "async def trial(rig, plan):\n"
        "    await rig.show(Text('Welcome'), 1)\n"
        "    print('shown', time.time())\n"
        "paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1])])\n"
    )
    times_s = []
    for number in range(3):
        options = "--participant", "1", "--gaze", "sim", "--out", folder / f"first{number}"
        start_s = time.time()
        printed = gazeserver("run", folder / "first.py", *options).stderr
        times_s.append(float(printed.split("shown")[1].split()[0]) - start_s)
    targets.at_most("run, to its first screen, s", np.median(times_s), 2)
    aois = bench.grid_of_aois(2)
    gaze, table = bench.write_inputs(folder, aois, bench.restless_gaze(aois, 1)[:50])
    took_s = _seconds("replay", gaze, "--aois", table, "--screen", "1024x768")
    targets.at_most("a live replay of 50 ms, from start to exit, s", took_s, 2)


if __name__ == "__main__":
    targets = Targets()
    with tempfile.TemporaryDirectory() as name, x_server(Path(name)):
        for part in hop, kernels, crowd, stalled, fast, start:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(targets, Path(name))
    sys.exit(targets.missed > 0)
