"""An eye at 1000 Hz: saccades on the main sequence, fixation and pursuit with noise, and blinks."""

import math

import numpy as np

from protocol.clock import MS, SECOND
from protocol.geometry import Point, Screen
from protocol.samples import Samples, lost_samples

_NOISE_DEG = 0.015
_BLINK_EVERY_MS = 5000
_BLINK_MS = 70, 190
_LID_MS, _LID_DEG = 12, 2.0  # The lid drags reported gaze down before and after the pupil is lost.
_PUPIL, _LID_SHRINKS_PER_DEG = 1000, 0.02


class Eye:
    def __init__(self, screen: Screen, random: np.random.Generator, start_ns: int) -> None:
        self._screen, self._random = screen, random
        self.at_px = screen.point_px(0, 0)
        self.now_ns = self.landed_ns = start_ns

    def look(
        self, target_px: Point, for_ms: float, may_blink: bool, velocity_px_per_s: Point = (0, 0)
    ) -> Samples:
        """A saccade to the target, unless the eye is on it. It then stays on it for `for_ms`."""
        screen, random = self._screen, self._random
        amplitude_deg = math.dist(screen.point_deg(*self.at_px), screen.point_deg(*target_px))
        # The main sequence's durations (Carpenter 1988), with a minimum-jerk path.
        flight = round(21 + 2.2 * amplitude_deg) if amplitude_deg > 1e-6 else 0
        count = flight + max(1, round(for_ms))
        path = random.standard_normal((count, 2)) * screen.size_px(_NOISE_DEG) + target_px
        if flight:
            done = np.arange(1, flight + 1) / flight
            to_go = 1 - done**3 * (10 - 15 * done + 6 * done**2)
            path[:flight] += np.outer(to_go, np.subtract(self.at_px, target_px))
            self.at_px, self.landed_ns = target_px, self.now_ns + flight * MS
        if may_blink and random.random() < count / _BLINK_EVERY_MS:
            lid = np.outer(np.linspace(0, screen.size_px(_LID_DEG), _LID_MS), (0, 1)) + target_px
            shut = np.full((random.integers(*_BLINK_MS), 2), np.nan)
            path = np.concatenate([path, lid, shut, lid[::-1]])
        drop_deg = (path[count:, 1] - target_px[1]) / screen.size_px(1)
        if any(velocity_px_per_s):
            travel_px = np.outer(np.arange(len(path) + 1) * MS / SECOND, velocity_px_per_s)
            path += travel_px[:-1]
            self.at_px = target_px[0] + travel_px[-1, 0], target_px[1] + travel_px[-1, 1]

        samples = lost_samples(len(path))
        times_ns = self.now_ns + MS * np.arange(len(path))
        samples["time_ns"] = samples["tracker_ns"] = samples["received_ns"] = times_ns
        samples["period_ns"] = MS
        samples["x_px"], samples["y_px"] = path.round(1).T  # As fine as an EyeLink's.
        right = samples["right"]
        right[:, 0], right[:, 1] = samples["x_px"], samples["y_px"]
        right[:, 2] = _PUPIL
        right[count:, 2] *= 1 - _LID_SHRINKS_PER_DEG * drop_deg
        self.now_ns += len(path) * MS
        return samples
