"""How the participant shares out its looking once it has made a choice."""

from collections.abc import Callable
from dataclasses import dataclass

# From confidence (0 a guess, 1 certain) to the share of looking that goes to the chosen option.
Policy = Callable[[float], float]


@dataclass(frozen=True)
class ConfirmationBias:
    """Looks more at its choice, and more so when confident. Strength runs from -1 to 1."""

    strength: float

    def __call__(self, confidence: float) -> float:
        return 0.5 + self.strength * (0.1 + 0.35 * confidence)
