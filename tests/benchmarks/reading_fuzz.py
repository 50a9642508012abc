"""A long run of the damage test, with numba's bounds checks on.

python tests/benchmarks/reading_fuzz.py [--seconds 60] [MORE FILES TO DAMAGE ...]
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path


def main(folder):
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(folder / "cache"))
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from tests.replay.damage import damaged, judge, read
    from tests.replay.files import write
    from tests.replay.test_damage import SOURCES

    sources = {name: text.encode() for name, text in SOURCES.items()}
    sources |= {path.name: path.read_bytes() for path in arguments.files}
    clean = {name: read(write(folder, data)) for name, data in sources.items()}
    outcomes, end = Counter(), time.monotonic() + arguments.seconds
    for seed, name in enumerate(itertools.cycle(sources)):
        if time.monotonic() > end:
            break
        try:
            outcomes[judge(write(folder, damaged(sources[name], seed)), *clean[name])] += 1
        except Exception:
            outcomes["FAILED"] += 1
            print(f"{name}, seed {seed}: {traceback.format_exc(limit=-1)}")
    print(f"{outcomes.total():,} damaged files: {dict(outcomes)}; target: none failed")
    return bool(outcomes["FAILED"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
