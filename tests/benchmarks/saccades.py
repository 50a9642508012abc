"""The saccade detector against people's labels, and against the EyeLink's own events.

python tests/benchmarks/saccades.py
"""

import sys
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from tests.triggers import scoring

SHARED = Path(__file__).resolve().parents[3] / "shared"


def describe(name, score):
    blinks = f"; of {score.blinks} blinks {score.blink_onsets} gave an onset, "
    print(
        f"{name:30} found {len(score.delays_ms)} of {score.saccades} ({score.found:.1%}), "
        f"median {score.delay_ms} ms after onset, "
        f"end {np.nanmedian(score.end_errors_ms):+.0f} ms; {score.false} false in "
        f"{score.fixation_s:.1f} s ({score.false_per_10_s:.2f} per 10 s)"
        + (f"{blinks}{score.blink_landings} a landing" if score.blinks else "")
    )


def main():
    tuned, held_out = scoring.labelled_halves(SHARED)
    print("Targets on the held-out half: 95% found, median 6 ms, 1 false per 10 s of fixation")
    met = True
    for coder in scoring.CODERS:
        describe(f"held out, {coder}", score := scoring.score_labelled(held_out, coder))
        met &= score.meets_targets
        describe("  with min_deg=0", scoring.score_labelled(held_out, coder, 0.0))
        describe("  with min_deg=1", scoring.score_labelled(held_out, coder, 1.0))
        describe("  the half tuned on", scoring.score_labelled(tuned, coder))
        describe("  all six", scoring.score_labelled(tuned + held_out, coder))
        halves = [scoring.score_labelled(each, coder) for each in combinations(tuned + held_out, 3)]
        passed = sum(each.meets_targets for each in halves)
        print(f"  {passed} of the {len(halves)} possible halves meet all three targets")
    print("Against the tracker's own events (tuned on these too; no targets)")
    warnings.simplefilter("ignore")  # About stray rows.
    for name in scoring.EYELINK_FILES:
        describe(name, scoring.score_eyelink(SHARED / "recordings" / name))
    blinking = SHARED / "recordings/edf/uzh-no-end.edf"
    describe("uzh-no-end.edf, without pupils", scoring.score_eyelink(blinking, pupils=False))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
