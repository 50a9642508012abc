"""A 60-minute session in real time at 1000 Hz: dropped samples, memory, and latency over time.

Usage: python tests/benchmarks/session_hour.py FOLDER [MINUTES]

The simulated participant does Experiment 2 on the virtual display until the time is up.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil

from gazeserver.session.journal import open_journal
from protocol.records import Change, TrialFinished
from protocol.tracker import SamplesLost

PARTS = 6
MOST_MB, MOST_GROWTH_MB = 400, 20
MOST_DRIFT_MS = 1  # Of the median. Where a change falls in its frame alone spreads it by 0.3 ms.


def watch(folder, minutes):
    """Each process's memory and the machine's load, by part of the session."""
    command = [sys.executable, "-P", "-c", "from gazeserver.cli.main import main; main()", "run"]
    command += ["kaanders-exp2-free", "--participant", "1", "--seed", "1", "--trials", "1000"]
    run = psutil.Popen([*command, "--gaze", "sim", "--display", "virtual", "--out", folder])
    memory_mb, load = defaultdict(lambda: np.zeros(PARTS)), np.zeros((2, PARTS))
    began_s = time.monotonic() + 10  # Start-up does not count.
    time.sleep(10)
    while (part := int((time.monotonic() - began_s) / 60 / minutes * PARTS)) < PARTS:
        if run.poll() is not None:
            sys.exit("The session ended early.")
        for process in run, *run.children():
            peaks = memory_mb["parent" if process is run else process.cmdline()[-1]]
            peaks[part] = max(peaks[part], process.memory_info().rss / 1e6)
        load[:, part] += psutil.getloadavg()[0], 1
        time.sleep(1)
    run.terminate()
    run.wait()
    return memory_mb, load[0] / load[1]


def main():
    folder, minutes = Path(sys.argv[1]), float((sys.argv[2:] or [60])[0])
    memory_mb, load = watch(folder, minutes)
    with open_journal(folder) as journal:
        time_ns = np.concatenate([block["time_ns"].copy() for block in journal.samples(1)])
        changes = [change for _, change in journal.messages(Change) if change.flip_ns]
        lost = sum(each.count for _, each in journal.messages(SamplesLost))
        trials = len(list(journal.messages(TrialFinished)))
    span_ns = time_ns[-1] - time_ns[0] + 1
    dropped = lost + round(span_ns / 1e6) + 1 - len(time_ns)
    size_mb = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    print(f"{span_ns / 60e9:.1f} min, {trials} trials, {len(time_ns)} samples, {size_mb:.0f} MB")
    print(f"Dropped: {dropped} (target 0)")
    print(f"Peak MB by sixth (target: under {MOST_MB}, growth under {MOST_GROWTH_MB})")
    for name, peaks in memory_mb.items():
        print(f"  {name:22}", *(f"{peak:6.1f}" for peak in peaks))
    print(f"Sample to flip by sixth (target: last median within {MOST_DRIFT_MS} ms of the first)")
    medians_ms = []
    for part in range(PARTS):
        own = [c for c in changes if (c.sample_ns - time_ns[0]) * PARTS // span_ns == part]
        p50, p99 = np.percentile([(c.flip_ns - c.sample_ns) / 1e6 for c in own], [50, 99])
        medians_ms.append(p50)
        print(
            f"  {len(own):4} changes, median {p50:5.2f} ms, p99 {p99:6.2f} ms, "
            f"{sum(c.late for c in own):3} late; load {load[part]:.1f}"
        )
    is_flat = all(p.max() < MOST_MB and p[-1] - p[0] < MOST_GROWTH_MB for p in memory_mb.values())
    sys.exit(int(dropped != 0 or not is_flat or medians_ms[-1] - medians_ms[0] > MOST_DRIFT_MS))


if __name__ == "__main__":
    main()
