"""The gaze that drives every program: a real participant's entries and exits, cut close together.

The recording enters an AOI about once in five seconds. Here it does so every 251 ms, which also
steps the entries evenly through the phases of each refresh rate.
"""

import json
from dataclasses import astuple
from itertools import cycle, islice

import numpy as np

from gazeserver.app.playback.reveal import fill_with_dots
from replay.aoi_files import read_aois
from replay.recording import open_recording
from tests.benchmarks.peers.environment import ROOT

SCREEN_PX = 1024, 768
AOI_FILE = ROOT / "examples" / "two-patches.csv"
AOIS = read_aois(AOI_FILE, SCREEN_PX)
LEAD_IN_MS = 1000
ENTRY_EVERY_MS = 251
_AROUND_MS = 63


def _visits(recording):
    """Each AOI's number with the gaze round an entry and the exit after it, where none is lost."""
    gaze = open_recording(recording).arrays()
    assert gaze.rate_hz == 1000 and gaze.screen_px == SCREEN_PX
    points = np.column_stack([gaze.x_px, gaze.y_px])
    wanted = np.repeat([0, 1, 0], [_AROUND_MS, ENTRY_EVERY_MS - 2 * _AROUND_MS, _AROUND_MS])
    for number, aoi in enumerate(AOIS):
        box = astuple(aoi.shape)
        inside = ((points >= box[:2]) & (points < box[2:])).all(axis=1)
        crossings = np.flatnonzero(np.diff(inside, prepend=False, append=False))
        for entry, leaving in crossings.reshape(-1, 2):
            rows = np.r_[
                entry - _AROUND_MS : entry + _AROUND_MS,
                leaving + 3 * _AROUND_MS - ENTRY_EVERY_MS : leaving + _AROUND_MS,
            ].clip(0, len(points) - 1)
            if (inside[rows] == wanted).all() and not np.isnan(points[rows]).any():
                yield number, points[rows]


class Track:
    def __init__(self, recording, entries, folder):
        visits = list(islice(cycle(_visits(recording)), entries))
        lead_in = visits[0][1][:1].repeat(LEAD_IN_MS, axis=0)
        points = np.concatenate([lead_in, *(points for _, points in visits)])
        self.entries = [
            (LEAD_IN_MS + _AROUND_MS + i * ENTRY_EVERY_MS, number)
            for i, (number, _) in enumerate(visits)
        ]
        self.file = folder / "gaze.csv"
        table = np.column_stack([np.arange(len(points)), points])
        np.savetxt(self.file, table, "%.1f", ",", header="time_ms,x_px,y_px", comments="")

        self.scene_file = folder / "scene.json"
        patches = [(astuple(aoi.shape), fill_with_dots(aoi.shape)) for aoi in AOIS]
        scene = [(box, dots.centers, dots.diameter_px) for box, dots in patches]
        self.scene_file.write_text(json.dumps(scene))
