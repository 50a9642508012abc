"""Seeded SIGKILLs of real-time sessions: what is lost, and whether each resumes and verifies.

Usage: python tests/benchmarks/session_kills.py [KILLS]

Each session is killed and resumed ten times, then finished on virtual time and checked. One kill
in five falls in start-up, and the others up to a second into the trials.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.session.killing import VICTIMS, kill_and_resume

KILLS_A_SESSION, MOST_LOST_MS = 10, 100


def draw_kill(chance):
    in_start_up = chance.random() < 0.2
    return chance.choice(list(VICTIMS)), chance.uniform(0, 2 if in_start_up else 1), in_start_up


def main():
    sessions, lost_ms = int((sys.argv[1:] or [200])[0]) // KILLS_A_SESSION, defaultdict(list)
    for seed in range(sessions):
        chance = random.Random(seed)
        plan = [draw_kill(chance) for _ in range(KILLS_A_SESSION)]
        with TemporaryDirectory() as folder:
            losses_ms = kill_and_resume(Path(folder, "session"), seed, plan)
        for (victims, *_), loss_ms in zip(plan, losses_ms, strict=True):
            lost_ms[victims].append(np.nan if loss_ms is None else loss_ms)
        print(f"Seed {seed}: whole and verified; load {psutil.getloadavg()[0]:.1f}", flush=True)
    print(f"Samples lost, where any had been stored (target: at most {MOST_LOST_MS} ms)")
    for victims, losses_ms in lost_ms.items():
        print(
            f"  {victims:18} {len(losses_ms):3} kills, median {np.nanmedian(losses_ms):5.1f} ms, "
            f"most {np.nanmax(losses_ms):5.1f} ms"
        )
    sys.exit(int(np.nanmax(np.concatenate(list(lost_ms.values()))) > MOST_LOST_MS))


if __name__ == "__main__":
    main()
