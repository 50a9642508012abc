"""Known GLAM parameters planted in stored sessions, for the tests and the benchmark."""

import numpy as np
import pandas as pd

from gazeserver.analysis.glam.model import Choices, simulate


def plant_glam(folder, parameters, measure, seed):
    """Keeps the session's dots and gaze; GLAM gives its second choices and response times."""
    rows = pd.read_csv(folder / "trials.csv")
    left, right = rows[f"{measure}_left_ms"], rows[f"{measure}_right_ms"]
    design = Choices(
        dots_left=rows.dots_left.to_numpy(float),
        dots_right=rows.dots_right.to_numpy(float),
        gaze_left=(left / (left + right)).fillna(0.5).to_numpy(),
        chose_left=np.zeros(len(rows)),
        rt_ms=np.linspace(500, 9000, len(rows)),
    )
    played = simulate(parameters, design, 1, np.random.default_rng(seed))
    rows = rows.assign(choice2=np.where(played.chose_left, "left", "right"), rt2_ms=played.rt_ms)
    rows.to_csv(folder / "trials.csv", index=False)
