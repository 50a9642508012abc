"""A scripted eye and keyboard against the real engine and frame logic, on virtual time."""

import math
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np

from gazeserver import Rig, Settings, State
from gazeserver.app.job import Job
from gazeserver.app.parent import run_job
from protocol.clock import MS
from protocol.display import Key, Setup
from protocol.geometry import Screen
from protocol.records import Finished
from protocol.samples import lost_samples
from protocol.tracker import GazeSource

SCREEN = Screen.nominal(1920, 1080)
BLINK = math.nan, math.nan
GAZESERVER = [sys.executable, "-P", "-c", "from gazeserver.cli.main import main; main()"]


def gazeserver(*arguments, **options):
    command = [*GAZESERVER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def samples_at(positions_px, period_ms=1.0, start_ms=0):
    samples = lost_samples(len(positions_px))
    samples["time_ns"] = (start_ms + period_ms * np.arange(len(positions_px))) * MS
    samples["period_ns"] = period_ms * MS
    samples["x_px"], samples["y_px"] = np.reshape(positions_px, (-1, 2)).T
    return samples


def looking(*stays):
    """From pairs of a position in degrees and a duration in ms."""
    return samples_at([SCREEN.point_px(*at) for at, ms in stays for _ in range(ms)])


def press(key, at_ms, for_ms=50):
    return [Key(key, True, at_ms * MS), Key(key, False, (at_ms + for_ms) * MS)]


class Script(GazeSource):
    def __init__(self, samples, events, batch):
        super().__init__()
        self._samples, self._events, self._batch = samples, list(events), batch

    def read(self, now_ns):
        read, self._samples = self._samples[: self._batch], self._samples[self._batch :]
        return read


@dataclass
class Journal:
    result: object = None
    entries: list = field(default_factory=list)

    def take(self, page):
        self.entries += page.entries

    def all(self, kind):
        return [entry.content for entry in self.entries if isinstance(entry.content, kind)]


def run_program(program, gaze=None, events=(), refresh_hz=60, batch=10**9):
    journal = Journal()
    samples = lost_samples(0) if gaze is None else gaze
    job = Job(
        program=program,
        open_source=lambda _: Script(samples, events, batch),
        has_gaze=gaze is not None,
        setup=Setup("virtual", SCREEN.width_px, SCREEN.height_px, refresh_hz),
        screen=SCREEN,
        fast=True,
    )
    journal.result = run_job(job, [journal])
    return journal


def play(phases, gaze=None, events=(), settings=None, **options):
    """Await `phases(rig)`. At 60 Hz the first flip comes at 16.7 ms."""
    results = []

    async def program(engine):
        rig = Rig(engine, settings or Settings(), State(), np.random.default_rng(0), None, False)
        results.append(await phases(rig))
        return Finished("", {})

    journal = run_program(program, gaze, events, **options)
    (journal.result,) = results
    return journal
