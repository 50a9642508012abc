"""Reading a long recording, against MNE and pymovements in the same run.

    python tests/benchmarks/reading.py [--peers FOLDER] [--hours 10] [--starts]

The peers get a virtual environment of their own, which is made if FOLDER holds none.
With --starts, only the starts of live replay are timed; without it, all else is.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
from reading_starts import time_starts

from protocol.clock import NEVER_NS
from protocol.tracker import Record
from replay.feed import Feed
from replay.recording import open_recording

PEERS = {
    "mne": "import mne, sys; print(mne.io.read_raw_eyelink(sys.argv[1], verbose='error').n_times)",
    "pymovements": "import pymovements, sys; "
    "print(len(pymovements.gaze.from_asc(sys.argv[1]).samples))",
}
PREAMBLE = """** CONVERTED FROM made-up.edf using edfapi 4.2.1 on Fri Jan  1 10:00:00 2021
** DATE: Fri Jan  1 09:00:00 2021
** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED
** VERSION: EYELINK II 1
** SOURCE: EYELINK CL
** EYELINK II CL v5.15 Jan 24 2018
**

MSG\t9000000 DISPLAY_COORDS 0 0 1919 1079
"""
BLOCK_START = """MSG\t{0} TRIALID {1}
MSG\t{0} RECCFG CR 1000 2 1 R
MSG\t{0} GAZE_COORDS 0.00 0.00 1919.00 1079.00
START\t{0} \tRIGHT\tSAMPLES\tEVENTS
PRESCALER\t1
VPRESCALER\t1
PUPIL\tAREA
EVENTS\tGAZE\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
SAMPLES\tGAZE\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
"""
EVENTS = """SFIX R   {0}
EFIX R   {0}\t{1}\t270\t  960.0\t  540.0\t   1200
SSACC R  {1}
ESACC R  {1}\t{2}\t30\t  960.0\t  540.0\t  400.0\t  300.0\t   9.10\t    410
"""


def write_recording(path, minutes):
    """One eye at 1000 Hz in blocks of a minute, with three fixations a second and 3% lost."""
    gaze = np.random.default_rng(0).uniform((0, 0, 900), (1920, 1080, 1500), (60_000, 3))
    tails = ["\t{:7.1f}\t{:7.1f}\t{:7.1f}\t...\n".format(*row) for row in gaze.tolist()]
    for start in range(2000, 60_000, 5000):
        tails[start : start + 150] = ["\t   .\t   .\t    0.0\t...\n"] * 150
    with path.open("w") as file:
        file.write(PREAMBLE)
        for minute in range(minutes):
            start_ms = 10_000_000 + 60_010 * minute
            file.write(BLOCK_START.format(start_ms, minute))
            for at in range(0, 60_000, 300):
                first_ms = start_ms + at
                file.write("".join(f"{t}{r}" for t, r in enumerate(tails[at : at + 300], first_ms)))
                file.write(EVENTS.format(first_ms, first_ms + 269, first_ms + 299))
            file.write(f"END\t{start_ms + 60_000} \tSAMPLES\tEVENTS\tRES\t  45.00\t  45.00\n")


def measure(*command):
    """A whole process: its seconds, its peak memory in MB, and its last line of output."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, peak_mb, output.splitlines()[-1]


def inspect(path, samples):
    command = (Path(sys.executable).with_name("gazeserver"), "inspect", "--json", path)
    seconds, peak_mb, output = sorted(measure(*command) for _ in range(3))[1]
    assert json.loads(output)["samples"] == samples
    return seconds, peak_mb


def feed_costs_us(path):
    """Each call's least time in three plays, which leaves out what other processes cause."""
    plays = []
    for _ in range(3):
        feed, costs, clock = Feed(open_recording(path)), [], time.perf_counter_ns
        feed.observe(Record(on=True), 0)
        while True:
            start_ns, due_ns, idle_ns = clock(), feed.next_read_ns(), clock()
            if due_ns == NEVER_NS:
                break
            feed.read(due_ns)
            costs.append((clock() - idle_ns, idle_ns - start_ns))
        plays.append(costs)
    return np.min(plays, axis=0).T / 1000


def main(folder):
    parser = argparse.ArgumentParser()
    parser.add_argument("--peers", type=Path, default=Path(tempfile.gettempdir()) / "gaze-readers")
    parser.add_argument("--hours", type=int, default=10)
    parser.add_argument("--starts", action="store_true")
    arguments = parser.parse_args()
    misses = []

    def report(text, met):
        print(text if met else f"{text}  MISSED", flush=True)
        misses.append(not met)

    path, hours = folder / "made-up.asc", arguments.hours
    if arguments.starts:
        write_recording(path, 60 * hours)
        time_starts(folder, path, 60 * hours, report)
        return any(misses)
    python = arguments.peers / "bin/python"
    if not python.exists():
        venv.create(arguments.peers, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS, "pandas"], check=True)
    write_recording(path, 60)
    hour_s, hour_mb = inspect(path, 3_600_000)
    report(f"inspect, an hour: {hour_s:.2f} s, {hour_mb:.0f} MB (at most 400)", hour_mb <= 400)
    for name, code in PEERS.items():
        seconds, peak_mb, samples = measure(python, "-c", code, path)
        assert int(samples) >= 3_600_000
        times = seconds / hour_s
        text = f"{seconds:.1f} s, {peak_mb:.0f} MB: {times:.1f} times as long (at least 10)"
        report(f"{name}, the same file: {text}", times >= 10)

    write_recording(path, 60 * hours)
    seconds, peak_mb = inspect(path, 3_600_000 * hours)
    text = f"{seconds:.2f} s, {peak_mb:.0f} MB: {seconds / hour_s:.1f} times (at most {hours})"
    report(f"inspect, {hours} hours: {text}", seconds <= hours * hour_s and peak_mb <= 400)

    write_recording(path, 3)
    read_us, idle_us = feed_costs_us(path)
    print(f"feed, handing over one sample: median {np.median(read_us):.2f} us")
    report(
        f"feed, longest parsing step: {idle_us.max():.0f} us (at most 200)", idle_us.max() <= 200
    )
    return any(misses)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
