"""A scripted eye and keyboard against the real engine and frame logic, on virtual time."""

import math
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np

from gazeserver import Rig, Settings, State
from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import run_job
from gazeserver.engine.core import Engine
from gazeserver.paradigm.attempt import Attempt
from protocol.clock import MS
from protocol.display import Flip, Key, Ready, Setup
from protocol.geometry import Screen
from protocol.records import Finished, Started, Tick
from protocol.samples import lost_samples
from protocol.tracker import Done, GazeSource, Record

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


def as_program(phases, results, settings=None):
    async def program(engine):
        rig = Rig(Attempt(engine, settings or Settings()), State(), np.random.default_rng(0))
        results.append(await phases(rig))
        return Finished("", {})

    return program


def play(phases, gaze=None, events=(), settings=None, **options):
    """Await `phases(rig)`. At 60 Hz the first flip comes at 16.7 ms."""
    results = []
    journal = run_program(as_program(phases, results, settings), gaze, events, **options)
    (journal.result,) = results
    return journal


class ByHand:
    """One phase whose inputs the test hands over itself, in any order. Frames last 10 ms."""

    def __init__(self, phase):
        self._results, self._emitted = [], []
        rig = Started(0, Ready(1920, 1080, 100, True, 100), SCREEN, True)
        self.engine = Engine(as_program(phase, self._results), rig, self._emitted.append)
        if self.all(Record):
            self.take(Done())

    def take(self, *inputs):
        for each in inputs:
            self.engine.on_message(each)

    def flip(self, frame, visible=(), step=-1, seq=0, closed=False, missed=0):
        self.take(Flip(1, frame, frame * 10 * MS, seq, visible, step, closed, MS, missed))

    def wait_until(self, time_ms):
        self.take(Tick(time_ms * MS))

    def all(self, kind):
        return [each for each in self._emitted if isinstance(each, kind)]

    @property
    def result(self):
        return self._results[0]
