"""Scores the saccade detector against people's labels and against an EyeLink's own events."""

import math
from dataclasses import dataclass, field

import numba
import numpy as np
import pandas as pd

from gazeserver import SaccadeStart, read_recording
from gazeserver.kernels import saccades
from protocol.clock import MS
from protocol.geometry import Screen
from protocol.samples import lost_samples

LUND_SCREEN = Screen(1024, 768, 38, 67)
CODERS = "label_mn", "label_ra"
EYELINK_FILES = [
    "asc/cili-mono250.asc",
    "asc/saccades-eyelink1.asc",
    "asc/cili-mono500.asc",
    "asc/syelink-right.asc",
    "edf/uzh-no-end.edf",
    "asc/cili-bino1000.asc",
    "asc/eyelinkparser-data1.asc",
    "asc/cili-mono2000.asc",
]
DEFAULT_DEG = SaccadeStart().min_deg
_EARLY_MS = 10  # The detector may be ahead of a label.


@dataclass
class Score:
    saccades: int = 0
    delays_ms: list = field(default_factory=list)
    end_errors_ms: list = field(default_factory=list)
    false: int = 0
    fixation_s: float = 0.0
    blinks: int = 0
    blink_onsets: int = 0
    blink_landings: int = 0

    @property
    def found(self):
        return len(self.delays_ms) / self.saccades

    @property
    def false_per_10_s(self):
        return 10 * self.false / self.fixation_s

    @property
    def delay_ms(self):
        """The median, to a tenth: the recordings' stamps jitter by some microseconds."""
        return round(float(np.median(self.delays_ms)), 1)

    @property
    def meets_targets(self):
        return self.found >= 0.95 and self.delay_ms <= 6 and self.false_per_10_s <= 1


@numba.njit
def _detect(detectors, samples, min_deg, onsets_ms, ends_ms, sizes_deg):
    detector, count = detectors[0], 0
    for sample in samples:
        movement = saccades.track_saccade(detector, sample)
        is_due = detector.in_flight and detector.credible and detector.size_deg >= min_deg
        if is_due and np.isnan(onsets_ms[count]):
            onsets_ms[count] = sample.time_ns / MS
        elif movement == saccades.ENDED:
            ends_ms[count], sizes_deg[count] = detector.end_ns / MS, detector.size_deg
        count += movement in (saccades.ENDED, saccades.SPOILT)
    return count + 1


def detect(samples, screen, min_deg=DEFAULT_DEG):
    """For each movement: when a `SaccadeStart` would fire, its end and its size; NaN if never."""
    found = np.full((3, len(samples)), np.nan)
    return found[:, : _detect(saccades.new_detector(screen), samples, min_deg, *found)]


def as_samples(time_ms, period_ms, x_px, y_px):
    samples = lost_samples(len(time_ms))
    samples["time_ns"], samples["period_ns"] = np.round(time_ms * MS), period_ms * MS
    samples["x_px"], samples["y_px"] = x_px, y_px
    return samples


def labelled_halves(shared):
    """Every other file in alphabetical order: those tuned on, and those held out."""
    paths = sorted((shared / "recordings/labelled").glob("*.tsv"))
    return paths[::2], paths[1::2]


def _add(score, found, screen, large, fixations):
    onsets_ms, ends_ms, _ = found
    for start_ms, end_ms, from_px, to_px in large:
        if not math.dist(screen.point_deg(*from_px), screen.point_deg(*to_px)) > 2:
            continue
        score.saccades += 1
        for hit in np.flatnonzero((onsets_ms >= start_ms - _EARLY_MS) & (onsets_ms <= end_ms))[:1]:
            score.delays_ms.append(onsets_ms[hit] - start_ms)
            score.end_errors_ms.append(ends_ms[hit] - end_ms)
    for start_ms, end_ms in fixations:
        score.fixation_s += (end_ms - start_ms) / 1000
        score.false += int(((onsets_ms >= start_ms) & (onsets_ms <= end_ms)).sum())


def _runs(mask):
    """The first and last index of each."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2], edges[1::2] - 1, strict=True))


def score_labelled(paths, coder, min_deg=DEFAULT_DEG):
    score = Score()
    for path in paths:
        table = pd.read_csv(path, sep="\t")
        table = table[table.time_ms >= table.time_ms.cummax()]
        time_ms, at_px = table.time_ms.to_numpy(), table[["x_px", "y_px"]].to_numpy()
        labels = table[coder].to_numpy()
        samples = as_samples(time_ms, np.median(np.diff(time_ms)), *at_px.T)
        moves = [(*time_ms[[a, b]], *at_px[[a, b]]) for a, b in _runs(labels == "saccade")]
        rests = [time_ms[[a, b]] for a, b in _runs(labels == "fixation")]
        _add(score, detect(samples, LUND_SCREEN, min_deg), LUND_SCREEN, moves, rests)
    return score


def score_eyelink(path, pupils=True):
    """The files give no viewing distance: 35 pixels a degree is assumed, 22 on a VGA screen."""
    gaze = read_recording(path)
    width_px, height_px = gaze.screen_px
    screen = Screen(width_px, height_px, width_px / (22 if width_px == 640 else 35), 57.3)
    samples = as_samples(gaze.time_ms, gaze.period_ms, gaze.x_px, gaze.y_px)
    samples["left"], samples["right"] = gaze.left, gaze.right
    if not pupils:
        samples["left"][:, 2] = samples["right"][:, 2] = np.nan
    found = onsets_ms, ends_ms, sizes_deg = detect(samples, screen)

    eye = next(each.eye for each in gaze.events if each.kind == "fixation")
    events = [each for each in gaze.events if each.eye == eye]
    blinks_ms = np.array([(e.start_ms, e.end_ms) for e in events if e.kind == "blink"]).reshape(
        -1, 2
    )
    score, moves = Score(), []
    for event in (each for each in events if each.kind == "saccade"):
        # The tracker reports a saccade round each blink.
        if not ((blinks_ms[:, 0] <= event.end_ms) & (blinks_ms[:, 1] >= event.start_ms)).any():
            moves.append((event.start_ms, event.end_ms, event.values[:2], event.values[2:4]))
            continue
        during = (onsets_ms >= event.start_ms) & (onsets_ms <= event.end_ms)
        score.blinks += 1
        score.blink_onsets += during.any()
        ended = (ends_ms >= event.start_ms) & (ends_ms <= event.end_ms)
        score.blink_landings += (sizes_deg[ended] >= 1).any()
    rests = [(e.start_ms, e.end_ms) for e in events if e.kind == "fixation"]
    _add(score, found, screen, moves, rests)
    return score
