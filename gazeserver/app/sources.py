"""Opens the gaze sources that need no tracker. Each runs in the loop's process."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gazeserver.app.job import Surroundings
from protocol.tracker import GazeSource
from replay.mouse import Mouse
from replay.options import ReadOptions
from replay.participant.hands import Hands
from replay.participant.policy import Policy
from replay.participant.source import Participant

Opener = Callable[[Surroundings], GazeSource]


def open_none(around: Surroundings) -> GazeSource:
    return GazeSource()


def open_mouse(around: Surroundings) -> GazeSource:
    return Mouse(around.rig.time_ns)


def open_participant(seed: Sequence[int], policy: Policy, around: Surroundings) -> GazeSource:
    return Participant(around.rig.screen, seed, policy, around.rig.time_ns)


def open_feed(path: Path, options: ReadOptions, around: Surroundings) -> GazeSource:
    from replay.feed import Feed
    from replay.recording import open_recording

    return Feed(open_recording(path, options))


def open_with_hands(opener: Opener, around: Surroundings) -> GazeSource:
    return Hands(opener(around))
