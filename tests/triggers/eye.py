"""Scripted gaze at 1000 Hz, with saccades that take time and blinks that have a lid."""

import numpy as np

from tests.scenario import SCREEN, samples_at

FRAME_MS = 1000 / 60  # The first flip comes after one.


class Gaze:
    def __init__(self, x_deg=0, y_deg=0):
        self._at, self._rows = np.array([x_deg, y_deg], float), []

    def _add(self, path_deg, pupil=1000):
        pupils = np.broadcast_to(pupil, len(path_deg))
        self._rows += [(*SCREEN.point_px(*at), p) for at, p in zip(path_deg, pupils, strict=True)]
        return self

    def rest(self, ms):
        return self._add([self._at] * ms)

    def until(self, time_ms):
        return self.rest(time_ms - len(self._rows))

    def move(self, x_deg, y_deg=0, ms=40):
        """At constant speed: a saccade or, given long enough, a pursuit."""
        path = np.linspace(self._at, (x_deg, y_deg), ms + 1)[1:]
        self._at = path[-1]
        return self._add(path)

    def lose(self, ms):
        return self._add(np.full((ms, 2), np.nan), np.nan)

    def blink(self, ms=100):
        drop_deg = np.linspace(0, 6, 20)
        path, pupil = self._at - np.outer(drop_deg, (0, 1)), 1000 * (1 - 0.02 * drop_deg)
        return self._add(path, pupil).lose(ms)._add(path[::-1], pupil[::-1])

    def samples(self, total_ms=1500):
        rows = np.array(self.until(total_ms)._rows)
        samples = samples_at(rows[:, :2])
        samples["received_ns"], samples["right"] = samples["time_ns"], rows
        return samples
