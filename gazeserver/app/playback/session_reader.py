"""A stored session as a recording: one block for each attempt at a trial, on the host's clock."""

from collections import deque
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from gazeserver.session.journal import open_journal
from protocol.clock import NEVER_NS, SECOND
from protocol.records import Marker, PhaseEnded, Started, TrialStarted
from protocol.samples import SAMPLE, Eye, Samples
from replay.parts import Eyes, Layout, Message, Stride
from replay.timeline import Block, Item, Piece


def read_session(folder: Path, eye: Eye, stride: Stride) -> Iterator[Item | None]:
    with open_journal(folder) as journal:
        stored = list(journal.messages(Started, TrialStarted, PhaseEnded, Marker))
        rig = next((each for _, each in stored if isinstance(each, Started)), None)
        screen_px = (rig.screen.width_px, rig.screen.height_px) if rig else None
        blocks, end_ns = 0, -NEVER_NS
        for segment in journal.segments:
            own = [each for number, each in stored if number == segment]
            trials = deque(each for each in own if isinstance(each, TrialStarted))
            label = str(trials.popleft().trial) if trials else ""  # It takes what came before it.
            block, shift_ns = None, None
            for samples in filter(len, journal.samples(segment)):
                if shift_ns is None:
                    # After a restart of the computer, a resumed session's clock may be behind.
                    shift_ns = max(0, end_ns + SECOND - int(samples["time_ns"][0]))
                    for time_ns, text in sorted(_messages(own), key=itemgetter(0)):
                        yield Message(time_ns + shift_ns, text)
                while len(samples):
                    while trials and trials[0].time_ns <= samples["time_ns"][0]:
                        block, label = None, str(trials.popleft().trial)
                    part = samples[: max(1, stride.size_bytes // SAMPLE.itemsize)]
                    part = part[
                        : part["time_ns"].searchsorted(trials[0].time_ns) if trials else None
                    ]
                    samples = samples[len(part) :]
                    if not block:
                        blocks += 1
                        layout = Layout(_eyes(part), screen_px=screen_px, label=label)
                        block = Block(blocks, layout, float(part["period_ns"][0]))
                        yield block
                    _rewrite(part, shift_ns, eye)
                    end_ns = int(part["time_ns"][-1])
                    yield Piece(block, part, blocks)


def _messages(stored: Iterable[object]) -> Iterator[Message]:
    for each in stored:
        match each:
            case TrialStarted(trial, time_ns=time_ns):
                yield Message(time_ns, f"trial {trial}")
            case PhaseEnded(name=name, start_ns=start_ns, end_ns=end_ns):
                yield Message(start_ns, f"{name} start")
                yield Message(end_ns, f"{name} end")
            case Marker(text, time_ns):
                yield Message(time_ns, text)


def _eyes(samples: Samples) -> Eyes:
    left, right = (not np.isnan(samples[eye][:, 0]).all() for eye in ("left", "right"))
    return "LR" if left and right else "L" if left else "R" if right else ""


def _rewrite(samples: Samples, shift_ns: int, eye: Eye) -> None:
    """Unless an eye is chosen, the position stays the one that the session's rules used."""
    samples["time_ns"] += shift_ns
    samples["tracker_ns"] = samples["received_ns"] = samples["time_ns"]
    if eye != "both":
        samples["x_px"], samples["y_px"] = samples[eye][:, 0], samples[eye][:, 1]
