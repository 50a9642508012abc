"""The economic model of sampling (Kaanders et al. 2022, Appendix 3).

An observer with normal priors on the two counts sees each with noise and chooses. The belief
carried on mixes the true posterior with one that remembers the choice alone, and the time for a
second look is shared out by that belief. The paper gives no values; the defaults are ours.

This module needs no library, so that a simulated participant can follow it without the extra.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class EconomicModel:
    theta: float = 0.5  # Weight of the belief that remembers only the choice, 0 to 1.
    k: float = 4.0  # How steeply belief turns into time. 0 shares the time equally.
    prior_sd: float = 5.0  # In dots, as is the next.
    noise_sd: float = 10.0

    @property
    def reliability(self) -> float:
        """The weight that Bayes' rule gives to one look."""
        return self.prior_sd**2 / (self.prior_sd**2 + self.noise_sd**2)

    @property
    def first_accuracy(self) -> float:
        """Also the belief in the chosen side of someone who knows only the choice."""
        return 0.5 + math.asin(math.sqrt(self.reliability)) / math.pi

    def chosen_share(self, confidence: float) -> float:
        """The chosen side's share of the time, at a confidence from 0 (a guess) to 1."""
        belief = self.theta * self.first_accuracy + (1 - self.theta) * (1 + confidence) / 2
        return 1 / (1 + math.exp(-self.k * (belief - 0.5)))
