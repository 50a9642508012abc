"""Points and money."""

import math
from typing import Literal

Scoring = Literal["linear", "quadratic"]


def points(correct: bool, confidence: float, scoring: Scoring) -> int:
    """For one choice, rounded down. The paper's rule is linear; its first program's, quadratic."""
    if scoring == "linear":
        exact = 50 + (confidence if correct else -confidence) / 2
    else:
        exact = 100 - (100 * correct - confidence) ** 2 / 100
    return math.floor(round(exact, 9))


def bonus_pounds(total_points: int, points_per_pound: float, most_pounds: float) -> float:
    """To the nearest 10p."""
    return min(most_pounds, math.floor(10 * total_points / points_per_pound + 0.5) / 10)
