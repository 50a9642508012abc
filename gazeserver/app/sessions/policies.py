"""The simulated participant's policies, by the names that `--sim-policy` takes."""

from gazeserver.analysis.economic import EconomicModel
from protocol.errors import InputError
from replay.participant.policy import ConfirmationBias, Policy

LOWEST_BIAS = {"confirmation": -1, "economic": 0}


def policy_named(name: str, bias: float) -> Policy:
    if bias < LOWEST_BIAS[name]:
        raise InputError(f"The {name} policy takes --sim-bias from {LOWEST_BIAS[name]} to 1.")
    return EconomicModel(theta=bias).chosen_share if name == "economic" else ConfirmationBias(bias)
