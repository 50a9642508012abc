"""`verify`, `load`, `report` and `export` of a one-hour session, and of a one-trial one.

Usage: python tests/benchmarks/session_speed.py

Each is timed as a new process, imports included; the best of two runs counts.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from gazeserver import load
from tests.scenario import GAZESERVER
from tests.session.lab import lab_run

TRIALS_AN_HOUR = 245
TARGETS_S = {"verify": 10, "load": 2, "report": 15, "export": None}
LOAD = (
    "import gazeserver as g, sys; s = g.load(sys.argv[1]); s.trials, s.samples, s.changes, s.ledger"
)


def seconds(name, folder, turn):
    command = (
        [sys.executable, "-c", LOAD, folder] if name == "load" else [*GAZESERVER, name, folder]
    )
    command += ["--bids", f"{folder}-bids-{turn}"] * (name == "export")
    began_s = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began_s


def main():
    missed = False
    with TemporaryDirectory() as scratch:
        for trials in 1, TRIALS_AN_HOUR:
            lab_run("kaanders-exp2-free", trials=trials).into(folder := Path(scratch, str(trials)))
            size_mb, samples = (
                (folder / "session.sqlite").stat().st_size / 1e6,
                load(folder).samples,
            )
            print(f"{trials} trials, {len(samples) / 60_000:.1f} min at 1000 Hz, {size_mb:.1f} MB")
            for name, target_s in TARGETS_S.items():
                best_s = min(seconds(name, folder, turn) for turn in range(2))
                print(f"  {name:7}{best_s:6.2f} s" + f" (target {target_s} s)" * bool(target_s))
                missed |= best_s > (target_s or best_s)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
