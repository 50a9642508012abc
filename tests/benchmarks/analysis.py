"""`gazeserver analyze` on the authors' tables, timed from outside as a user would: behaviour for
both experiments, then the whole Bayesian GLAM comparison on two cores, with its values."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.analysis.published_glam import glam_checks

DATA = Path(__file__).resolve().parents[3] / "shared/paper/data"


def timed(out, *options):
    command = [
        Path(sys.executable).with_name("gazeserver"),
        "analyze",
        DATA,
        "--out",
        out,
        "--json",
    ]
    start = time.perf_counter()
    done = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, json.loads(done.stdout)


def main():
    with tempfile.TemporaryDirectory() as out:
        behaviour_s = sorted(timed(out, "--only", "behaviour")[0] for _ in range(3))[1]
        glam_s, result = timed(out, "--only", "glam", "--jobs", "2")
        fits = pd.read_csv(f"{out}/tables/exp2_glam.csv")
    checks = [
        ("behaviour, median of 3 (s)", behaviour_s, 0, 5),
        ("Bayesian GLAM (s)", glam_s, 0, 600),
        *glam_checks(result, fits, DATA),
    ]
    for what, value, low, high in checks:
        miss = "" if low <= value <= high else "  MISS"
        print(f"{what:36}{value:11.4g}   target {low:.4g} to {high:.4g}{miss}")
    return not all(low <= value <= high for _, value, low, high in checks)


if __name__ == "__main__":
    sys.exit(main())
