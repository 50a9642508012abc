"""Damages a recording at random, and judges what the reader makes of it."""

import random
import re

import numpy as np

from protocol.errors import InputError
from replay.parts import Flaw, Stride
from replay.recording import open_recording
from replay.timeline import Piece


def damaged(data, seed):
    rng = random.Random(seed)
    at, size = rng.randrange(len(data)), rng.choice([1, 1, 2, 7, 40, 600])
    cell = re.compile(rb"[\t,] *[^\t,\n]*").search(data, at) or re.search(rb"$", data)
    return rng.choice(
        [
            data[:at],
            data[:at] + data[at + size :],
            data[:at] + rng.randbytes(size) + data[at:],
            data[:at] + rng.randbytes(size) + data[at + size :],
            data[:at] + bytes(size) + data[at + size :],
            data[: at + size] + data[at:],
            data[:at] + bytes([rng.choice(b'\t\n\r ,;".-e09')]) + data[at:],
            data[:at] + data[at:].replace(b"\n", rng.choice([b"", b" ", b"\t"]), 1),
            data[: cell.start()] + data[cell.end() :],
            data[: cell.end()] + data[cell.start() :],
        ]
    )


def read(path, stride_bytes=2**20):
    items = list(open_recording(path).items(Stride(stride_bytes)))
    samples = np.concatenate([item.samples for item in items if isinstance(item, Piece)])
    return samples, {item.text for item in items if isinstance(item, Flaw)}


def values(samples):
    return np.nan_to_num(np.hstack([samples["left"], samples["right"]]), nan=-1)


def judge(path, clean, clean_notes):
    """Says how the damage showed. A changed digit cannot show, but it changes one row only."""
    try:
        samples, notes = read(path)
    except InputError as error:
        assert str(path) in str(error) and "\n" not in str(error)
        return "refused"
    in_steps, step_notes = read(path, stride_bytes=999)
    assert in_steps.tobytes() == samples.tobytes() and step_notes == notes

    at = np.searchsorted(clean["tracker_ns"], samples["tracker_ns"]).clip(max=len(clean) - 1)
    known = clean["tracker_ns"][at] == samples["tracker_ns"]
    found, true = values(samples[known]), values(clean[at[known]])
    if (found[:, 2::3] < 0).all():  # A misspelt header makes a sound table without pupil sizes.
        true[:, 2::3] = -1
    wrong = (found != true).any(axis=1)
    for shift in (-1, 1):
        moved = (found == np.roll(true, shift, axis=1)) & (found != true) & (found > 0)
        assert (moved.sum(axis=1) < 2).all(), "columns were shifted"
    if notes - clean_notes:
        return "reported"
    assert wrong.sum() + (~known).sum() <= 3, "rows changed without a word"
    return "harmless" if len(samples) == len(clean) else "whole rows gone"
