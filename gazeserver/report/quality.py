"""How good the gaze was: its loss and its precision."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gazeserver.session.history import Attempt
from protocol.clock import MS
from protocol.geometry import Screen
from protocol.samples import Samples

WINDOW_MS = 200


def precision_px(samples: Samples, saccades_ns: list[tuple[float, float]]) -> NDArray[np.float64]:
    """The RMS distance from sample to sample, and the SD, of each window of steady gaze."""
    size = max(2, round(WINDOW_MS * MS / samples["period_ns"][0]))
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    starts_ns, ends_ns = np.reshape(saccades_ns, (-1, 2)).T
    begun = np.searchsorted(starts_ns, windows["time_ns"][:, -1], "right")
    windows = windows[begun == np.searchsorted(ends_ns, windows["time_ns"][:, 0])]
    x_px, y_px = windows["x_px"], windows["y_px"]
    rms_px = np.sqrt(np.mean(np.diff(x_px) ** 2 + np.diff(y_px) ** 2, axis=1))
    both = np.column_stack([rms_px, np.sqrt(x_px.var(axis=1) + y_px.var(axis=1))])
    return both.compress(~np.isnan(rms_px), axis=0)


@dataclass
class Quality:
    """Of the finished trials."""

    screen: Screen
    samples: int = 0
    missing: int = 0
    loss_by_trial: dict[int, float] = field(default_factory=dict)  # In percent.
    rates_hz: set[int] = field(default_factory=set)
    eyes: set[str] = field(default_factory=set)
    _windows_px: list[NDArray[np.float64]] = field(default_factory=list)

    def add(self, attempt: Attempt, samples: Samples) -> None:
        if not (attempt.finished and len(samples)):
            return
        missing = int(np.isnan(samples["x_px"]).sum())
        self.samples, self.missing = self.samples + len(samples), self.missing + missing
        self.loss_by_trial[attempt.trial] = 100 * missing / len(samples)
        self.rates_hz.add(round(1000 * MS / samples["period_ns"][0]))
        self.eyes |= {eye for eye in ("left", "right") if np.isfinite(samples[eye][:, 0]).any()}
        saccades_ns = [
            (phase.start_ns + each.start_ms * MS, phase.start_ns + each.end_ms * MS)
            for phase in attempt.phases
            for each in (phase.ledger.saccades if phase.ledger else ())
        ]
        self._windows_px.append(precision_px(samples, saccades_ns))

    @property
    def loss_percent(self) -> float | None:
        return 100 * self.missing / self.samples if self.samples else None

    @property
    def precision_deg(self) -> dict[str, float] | None:
        """Medians over the windows, so that a saccade that went undetected does not count."""
        if not sum(map(len, self._windows_px)):
            return None
        rms_px, sd_px = np.median(np.concatenate(self._windows_px), axis=0).tolist()
        return {"rms": self.screen.size_deg(rms_px), "sd": self.screen.size_deg(sd_px)}
