"""The saccade detector against people's labels, and against the EyeLink's own events.

python tests/benchmarks/saccades.py
"""

import sys
import warnings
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
    print("(as SaccadeStart(min_deg=0); the rows with min_deg=1 are its default)")
    met = True
    for coder in scoring.CODERS:
        describe(f"held out, {coder}", score := scoring.score_labelled(held_out, coder))
        met &= score.meets_targets
    for coder in scoring.CODERS:
        describe(f"held out, {coder}, min_deg=1", scoring.score_labelled(held_out, coder, 1.0))
    for coder in scoring.CODERS:
        describe(f"tuned on, {coder}", scoring.score_labelled(tuned, coder))
    print("Against the tracker's own events (tuned on these too; no targets)")
    warnings.simplefilter("ignore")  # About stray rows.
    for name in scoring.EYELINK_FILES:
        describe(name, scoring.score_eyelink(SHARED / "recordings" / name))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
