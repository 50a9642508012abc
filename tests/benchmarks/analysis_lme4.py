"""The paper's 21 compared models, fitted here and by R's lme4 to the same tables, one after the
other on one core. Needs Rscript with lme4 (Debian: r-cran-lme4) and the authors' tables."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from gazeserver.analysis.exclusions import Screening, screen
from gazeserver.analysis.inputs import read_studies
from gazeserver.analysis.regressions import design, fit_model, recipes

DATA = Path(__file__).resolve().parents[3] / "shared/paper/data"
TIMES_FASTER, ESTIMATE_TOLERANCE, STATISTIC_TOLERANCE, BIC_TOLERANCE = 2, 0.01, 0.1, 1


def main():
    ours, agreed, our_total_s, their_total_s = {}, True, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for whole in read_studies([DATA])[0]:
            study = screen(whole, Screening())[0]
            for name, recipe in recipes(study).items():
                if recipe.rivals:
                    label = f"exp{study.experiment}_{name}"
                    design(study, recipe).to_csv(f"{folder}/{label}.csv", index=False)
                    start = time.perf_counter()
                    ours[label] = fit_model(study, recipe), time.perf_counter() - start
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)

        print("model                  ours s  lme4 s  largest gap: estimate  t or z    BIC")
        for label, (model, our_s) in ours.items():
            theirs = pd.read_csv(f"{folder}/{label}.csv.out")
            terms = pd.DataFrame(map(vars, model.terms.values()))
            estimate, statistic = (np.abs(terms[k] - theirs[k]).max() for k in theirs.columns[:2])
            bic = model.bic - theirs.bic[0]
            close = estimate <= ESTIMATE_TOLERANCE and statistic <= STATISTIC_TOLERANCE
            if bic < -BIC_TOLERANCE:
                verdict = "lme4 stopped at a worse optimum"
            else:
                verdict = "" if close and bic <= BIC_TOLERANCE else "DIFFERS"
            agreed &= verdict != "DIFFERS"
            our_total_s, their_total_s = our_total_s + our_s, their_total_s + theirs.seconds[0]
            print(
                f"{label:22}{our_s:7.2f}{theirs.seconds[0]:8.2f}{estimate:23.4f}{statistic:8.3f}"
                f"{bic:7.2f}  {verdict}"
            )
    ratio = their_total_s / our_total_s
    print(
        f"In all {our_total_s:.1f} s against {their_total_s:.1f} s: {ratio:.1f} times faster "
        f"(target {TIMES_FASTER})"
    )
    return not (agreed and ratio >= TIMES_FASTER)


if __name__ == "__main__":
    sys.exit(main())
