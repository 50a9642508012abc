"""Opens the gaze sources that need no tracker. Each runs in the loop's process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from gazeserver.app.driving.job import Surroundings
from protocol.tracker import GazeSource
from replay.faults import Faults, FaultySource, parse_faults
from replay.mouse import Mouse
from replay.participant.hands import Hands
from replay.participant.policy import Policy
from replay.participant.source import Participant

if TYPE_CHECKING:
    from replay.feed import Playable

Opener = Callable[[Surroundings], GazeSource]


def open_none(around: Surroundings) -> GazeSource:
    return GazeSource()


def open_mouse(around: Surroundings) -> GazeSource:
    return Mouse(around.rig.time_ns)


def open_participant(seed: Sequence[int], policy: Policy, around: Surroundings) -> GazeSource:
    return Participant(around.rig.screen, seed, policy, around.rig.time_ns)


def play(
    recording: "Playable", around: Surroundings, speed: float = 1.0, skip_gaps: bool = False
) -> GazeSource:
    from replay.feed import Feed

    return Feed(recording, speed, skip_gaps, is_live=around.display is not None)


def with_faults(opener: Opener, faults: str) -> Opener:
    """A wrong text is refused here, before any process starts."""
    return partial(_open_with_faults, opener, parse_faults(faults)) if faults else opener


def _open_with_faults(opener: Opener, faults: Faults, around: Surroundings) -> GazeSource:
    return FaultySource(opener(around), faults)


def open_with_hands(opener: Opener, around: Surroundings) -> GazeSource:
    return Hands(opener(around))
