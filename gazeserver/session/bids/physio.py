"""A segment's samples as BIDS eye-tracking recordings, one for each eye."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeserver.session.history import Sitting
from protocol.clock import MS, SECOND
from protocol.samples import Samples

_CHUNK_ROWS = 50_000
_MOST_JITTER_NS = 100 * MS
_COLUMNS = {
    "timestamp": {
        "Description": "Time from the first sample, by the count of rows.",
        "Units": "ms",
    },
    "x_coordinate": {"Description": "Gaze position from the left edge.", "Units": "pixel"},
    "y_coordinate": {"Description": "Gaze position from the top edge.", "Units": "pixel"},
    "pupil_size": {
        "Description": "Pupil area or diameter, whichever the source was set to give.",
        "Units": "arbitrary",
    },
}


def _steps_ns(samples: Samples) -> NDArray[np.int64]:
    """By the tracker's stamps where they keep pace, since the host's jitter with the link."""
    host_ns, tracker_ns = np.diff(samples["time_ns"]), np.diff(samples["tracker_ns"])
    if not len(host_ns) or abs(np.median(tracker_ns / samples["period_ns"][1:]) - 1) > 0.01:
        return host_ns  # A replay at another speed.
    return np.where(abs(host_ns - tracker_ns) < _MOST_JITTER_NS, tracker_ns, host_ns)


class Recording:
    """BIDS readers date a row by its number, so rows are regular and pauses are filled with n/a."""

    def __init__(self, sitting: Sitting, samples: Samples) -> None:
        self._samples, time_ns = samples, samples["time_ns"]
        self._period_ns = float(samples["period_ns"].min()) if len(samples) else MS
        steps = np.rint(_steps_ns(samples) / self._period_ns).clip(min=1).astype(np.int64)
        self._rows = np.concatenate([[0], np.cumsum(steps)])
        self._time_ms = sitting.time_ms(
            time_ns if len(samples) else np.array([sitting.rig.time_ns])
        )

    def onset_s(self, time_ms: Any) -> Any:
        """From the session's clock to the rows'. A tracker's clock drifts against the host's."""
        lead_ms = self._rows * self._period_ns / MS - self._time_ms
        return (time_ms + np.interp(time_ms, self._time_ms, lead_ms)) / 1000

    def eyes(self) -> Iterator[tuple[str, NDArray[Any]]]:
        samples = self._samples
        recorded = [eye for eye in ("left", "right") if np.isfinite(samples[eye][:, 0]).any()]
        yield from ((eye, samples[eye]) for eye in recorded)
        if len(samples) and not recorded:
            yield "cyclopean", np.column_stack([samples["x_px"], samples["y_px"]])

    def sidecar(self, eye: str, values: NDArray[Any]) -> dict[str, Any]:
        columns = list(_COLUMNS)[: 1 + values.shape[1]]
        return {
            "SamplingFrequency": round(SECOND / self._period_ns, 6),
            "StartTime": 0,
            "Columns": columns,
            "PhysioType": "eyetrack",
            "RecordedEye": eye,
            "SampleCoordinateSystem": "gaze-on-screen",
        } | {name: _COLUMNS[name] for name in columns}

    def write(self, path: Path, values: NDArray[Any]) -> None:
        width, total = 1 + values.shape[1], int(self._rows[-1]) + 1
        line = "\t".join(["%.12g"] + ["%.7g"] * (width - 1)) + "\n"
        # No name or date in the gzip header, as BIDS asks.
        with path.open("wb") as raw, gzip.GzipFile("", "wb", 4, raw, mtime=0) as file:
            for start in range(0, total, _CHUNK_ROWS):
                rows = np.arange(start, min(start + _CHUNK_ROWS, total))
                first, last = np.searchsorted(self._rows, [start, start + len(rows)])
                table = np.full((len(rows), width), np.nan)
                table[:, 0] = rows * self._period_ns / MS
                table[self._rows[first:last] - start, 1:] = values[first:last]
                text = line * len(rows) % tuple(table.ravel().tolist())
                file.write(text.replace("nan", "n/a").encode())
