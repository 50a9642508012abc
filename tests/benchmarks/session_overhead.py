"""What recording costs in latency: the same live session with and without a folder.

Usage: python tests/benchmarks/session_overhead.py [ROUNDS]

A made-up recording jumps between two patches 40 times a second, out of step with the refresh.
Runs of ten seconds alternate on, off, off, on, and their changes are pooled.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.tally import Tally
from protocol.clock import MS
from replay.options import ReadOptions
from tests.session.lab import lab_run

MOST_COST_MS = 0.1
STAGES = "sample to renderer", "sample to flip"


def write_recording(path):
    jumps = np.cumsum(np.random.default_rng(0).integers(20, 30, 1000))
    x_px = np.where(np.searchsorted(jumps, np.arange(20_000)) % 2, 368, 656)
    rows = (f"{i * 1.003:.3f},{x},288" for i, x in enumerate(x_px))
    path.write_text("\n".join(["time_ms,x_px,y_px", *rows]))


def latencies_ms(recording, folder):
    tally = Tally()
    run = lab_run(
        gaze=str(recording),
        settings={"cards": 4, "reveal_ms": 2500},
        display=DisplayOptions(display="virtual"),
        read_options=ReadOptions(screen_px=(1024, 576)),
    )
    finished = run.into(folder, readers=[tally]) if folder else run.unrecorded([tally])
    assert not finished.reason, finished.reason
    shown = [change for change in tally.shown if change.visible]
    return [[(c.received_ns - c.sample_ns) / MS, (c.flip_ns - c.sample_ns) / MS] for c in shown]


def main():
    pooled = {True: [], False: []}
    with TemporaryDirectory() as scratch:
        write_recording(recording := Path(scratch, "gaze.csv"))
        for turn, is_on in enumerate([True, False, False, True] * int((sys.argv[1:] or [3])[0])):
            pooled[is_on] += latencies_ms(recording, is_on and Path(scratch, str(turn)))
    on_ms, off_ms = (np.percentile(pooled[is_on], 99, axis=0) for is_on in (True, False))
    print(f"{len(pooled[True])} changes with recording on, {len(pooled[False])} with it off")
    for stage, on, off in zip(STAGES, on_ms, off_ms, strict=True):
        print(
            f"  p99, {stage:18}: on {on:.3f} ms, off {off:.3f} ms, "
            f"cost {on - off:+.3f} ms (target at most {MOST_COST_MS})"
        )
    sys.exit(int(max(on_ms - off_ms) > MOST_COST_MS))


if __name__ == "__main__":
    main()
