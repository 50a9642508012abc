"""Latency beside PsychoPy's, in interleaved rounds, stamped by an outside observer. Linux only.

python -m tests.benchmarks.peers --plot latency.png
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from protocol.clock import MS, SECOND, now_ns
from tests.benchmarks.peers.environment import ROOT, peer_python
from tests.benchmarks.peers.floors import measure_floors
from tests.benchmarks.peers.observer import CONTINUOUS_HZ, latencies_ms, observing, x_server
from tests.benchmarks.peers.runs import busy_core, run_moving_window, run_product, run_psychopy
from tests.benchmarks.peers.stimuli import busy_schedule_frames, first_frames
from tests.benchmarks.peers.track import AOIS, Track
from tests.benchmarks.targets import Targets

PSYCHOPY, PRODUCT, IMMEDIATE = "PsychoPy, 60 Hz", "gazeserver, 60 Hz", "gazeserver, immediate"
BUSY = "gazeserver, 60 Hz, one core busy"
VIRTUAL = {hz: f"gazeserver, {hz} Hz, virtual (no draw)" for hz in (144, 240)}


class Comparison(Targets):
    def __init__(self, track, pixel_file):
        super().__init__()
        self._track, self._pixel_file = track, pixel_file
        self.observed, self.reported, self.changes = (defaultdict(list) for _ in range(3))
        self.hops_ms, self.empty_frames_ms = [], []

    def _product(self, name, hz, **display):
        with observing(self._pixel_file, AOIS, hz) as onsets:
            record = run_product(self._track, **display)
        self.observed[name] += latencies_ms(self._track.entries, record.start_ns, onsets)
        self._note(name, record)

    def _note(self, name, record):
        self.reported[name] += record.latencies_ms(self._track.entries)
        self.changes[name] += record.changes
        self.summary = record.summary

    def run_round(self):
        with observing(self._pixel_file, AOIS, 60) as onsets:
            start_ns = run_psychopy(self._track, 60)
        self.observed[PSYCHOPY] += latencies_ms(self._track.entries, start_ns, onsets)
        for hz, name in VIRTUAL.items():
            self._note(name, run_product(self._track, display="virtual", refresh_hz=hz))
        self._product(PRODUCT, 60)
        self._product(IMMEDIATE, CONTINUOUS_HZ, immediate=True)
        with busy_core():
            self._product(BUSY, 60)
        hops_ms, empty_frames_ms = measure_floors()
        self.hops_ms += hops_ms
        self.empty_frames_ms += empty_frames_ms

    def print_table(self):
        print("{display}; raised priority: {raised_priority}\n".format(**self.summary))
        print("| gaze enters an AOI → flip, ms | entries | mean | p50 | p99 | own mean | margin |")
        print("|---|---|---|---|---|---|---|")
        for name in PSYCHOPY, PRODUCT, BUSY, IMMEDIATE, *VIRTUAL.values():
            values = self.observed.get(name) or self.reported[name]
            figures = [np.mean(values), *np.percentile(values, [50, 99])]
            if changes := self.changes.get(name):
                figures += [np.mean(self.reported[name]), _margin_ms(changes)]
            cells = [name, str(len(values)), *(f"{figure:.2f}" for figure in figures), "", ""]
            print(f"| {' | '.join(cells[:7])} |")
        hops_ms = [(each.received_ns - each.sample_ns) / MS for each in self.changes[PRODUCT]]
        print("\nFloor: half a refresh is 8.33 ms at 60 Hz, 3.47 at 144 and 2.08 at 240.")
        for name, values in {
            "Floor: an empty frame": self.empty_frames_ms,
            "Floor: a bare ZeroMQ hop": self.hops_ms,
            "Sample → renderer, with the window open": hops_ms,
        }.items():
            print("{}: p50 {:.3f} ms, p99 {:.3f}".format(name, *np.percentile(values, [50, 99])))
        print()

    def check_latency(self):
        usual_ms = np.mean(self.observed[PSYCHOPY])
        ratios = {
            PRODUCT: (usual_ms / np.mean(self.observed[PRODUCT]), 2.2),
            IMMEDIATE: (usual_ms / np.mean(self.observed[IMMEDIATE]), 5),
        } | {name: (1500 / hz / np.mean(self.reported[name]), 2) for hz, name in VIRTUAL.items()}
        for name, (ratio, target) in ratios.items():
            self.check(name, f"{ratio:.2f}× lower than the usual loop", target, ratio >= target)
        for name in PRODUCT, *VIRTUAL.values():
            late, count = sum(each.late for each in self.changes[name]), len(self.changes[name])
            self.check(name, f"{late} of {count} changes late", "1%", late <= 0.01 * count)
        for name in PRODUCT, IMMEDIATE, BUSY:
            gap_ms = np.mean(self.observed[name]) - np.mean(self.reported[name])
            self.check(name, f"observer − own report {gap_ms:+.2f} ms", "±1", abs(gap_ms) <= 1)
        late = sum(each.late for each in self.changes[BUSY])
        print(f"     {BUSY}: {late} of {len(self.changes[BUSY])} changes late")

    def check_load(self):
        """The other program stops after 8 s, in the middle of the run."""
        freed_ns = now_ns() + 8 * SECOND
        with busy_core(8):
            changes = run_product(self._track).changes
        busy_ms = _margin_ms(each for each in changes if each.flip_ns < freed_ns)
        after_ms = _margin_ms(each for each in changes if each.flip_ns > freed_ns + 3 * SECOND)
        quiet_ms = _margin_ms(self.changes[PRODUCT])
        figure = f"{busy_ms:.2f} ms under load, {after_ms:.2f} after it, {quiet_ms:.2f} without"
        self.check("margin", figure, "back within 0.5 ms", after_ms <= quiet_ms + 0.5)
        frames = busy_schedule_frames()
        self.check("schedule under load", frames, "45, 135, 45, 135", frames == [45, 135] * 2)

    def check_moving_window(self):
        flips = run_moving_window(self._track)
        ages_ms = np.array([flip.flip_ns - flip.gaze_ns for flip in flips]) / MS
        share = np.mean(ages_ms <= np.array([flip.margin_ns for flip in flips]) / MS + 1.5)
        figure = (
            f"gaze {np.median(ages_ms):.2f} ms old (p99 {np.percentile(ages_ms, 99):.2f}); "
            f"within margin + 1.5 ms on {share:.1%} of {len(flips)} frames"
        )
        self.check("moving window", figure, "99%", share >= 0.99)

    def check_first_frames(self, folder):
        for name, figures in first_frames(folder).items():
            first_ms, later_ms, unprepared, prepared, known = figures
            figure = (
                f"first reveal {first_ms:.2f} ms, later {later_ms:.2f}; refreshes to open a scene: "
                f"{prepared:g} prepared, {known:g} shown before, {unprepared:g} unprepared"
            )
            is_met = first_ms <= 1.2 * later_ms and prepared <= known
            self.check(name, figure, "no slower, to within 20%", is_met)

    def plot(self, path):
        figure = Figure((7, 3.6), layout="constrained")
        axes = figure.subplots()
        for name, color in {IMMEDIATE: "#009e73", PRODUCT: "#0072b2", PSYCHOPY: "#d55e00"}.items():
            values = self.observed[name]
            label = f"{name} (mean {np.mean(values):.1f} ms)"
            axes.ecdf(values, color=color, linewidth=2, label=label)
        axes.set(xlabel="Gaze enters an AOI → flip (ms)", ylabel="Share of entries", xlim=0)
        axes.set_title("Seen by an outside observer; paced refresh, no monitor", fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(path, dpi=150)


def _margin_ms(changes):
    return np.median([change.margin_ns for change in changes]) / MS


def main():
    recording = ROOT.parent / "shared" / "recordings" / "asc" / "eyelinkparser-data1.asc"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to write the distributions")
    parser.add_argument("--rounds", type=int, default=3, help="of 50 entries for each program")
    parser.add_argument("--recording", type=Path, default=recording, help="1000 Hz, 1024x768")
    options = parser.parse_args()
    peer_python()
    with tempfile.TemporaryDirectory() as name, x_server(folder := Path(name)) as pixel_file:
        comparison = Comparison(Track(options.recording, 50, folder), pixel_file)
        for number in range(1, options.rounds + 1):
            print(f"Round {number} of {options.rounds}", file=sys.stderr)
            comparison.run_round()
        if options.plot:
            comparison.plot(options.plot)
        comparison.print_table()
        comparison.check_latency()
        comparison.check_load()
        comparison.check_moving_window()
        comparison.check_first_frames(folder)
    sys.exit(bool(comparison.missed))


if __name__ == "__main__":
    main()
