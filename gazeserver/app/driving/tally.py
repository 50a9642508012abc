"""Sums up a journal as it arrives: samples, changes and their latency."""

from typing import Any

import numpy as np

from protocol.clock import MS
from protocol.display import Flip, Ready
from protocol.records import Change, Page, PhaseEnded, Priority, Started, TrialFinished, Value
from protocol.samples import samples_from_bytes
from protocol.serving import CLIENT_DISPLAY
from protocol.tracker import SamplesLost

_WORRYING_MARGIN_FRAMES = 0.25


def spread(values_ms: Any) -> dict[str, float | None]:
    if not len(values_ms):
        return dict.fromkeys(["mean", "p50", "p99", "max"])
    p50, p99, most = np.percentile(values_ms, [50, 99, 100]).tolist()
    figures = {"mean": float(np.mean(values_ms)), "p50": p50, "p99": p99, "max": most}
    return {name: round(value, 4) for name, value in figures.items()}


class Tally:
    def __init__(self) -> None:
        self.samples = self.missing = self.lost = self.missed_frames = self.superseded = 0
        self.shown: list[Change] = []
        self.rows: list[dict[str, Value]] = []
        self.last_phase: PhaseEnded | None = None
        self.display: Ready | None = None
        self.margin_ns = 0
        self.has_priority = False

    def take(self, page: Page) -> None:
        x_px = samples_from_bytes(page.samples)["x_px"]
        self.samples += len(x_px)
        self.missing += int(np.isnan(x_px).sum())
        for entry in page.entries:
            content = entry.content
            if type(content) is Flip:
                self.missed_frames += content.missed if content.scene > 0 else 0
                self.margin_ns = content.margin_ns
            elif type(content) is Change:
                if content.flip_ns is None:
                    self.superseded += 1
                else:
                    self.shown.append(content)
            elif type(content) is PhaseEnded:
                self.last_phase = content
            elif type(content) is TrialFinished:
                self.rows.append(content.row)
            elif type(content) is SamplesLost:
                self.lost += content.count
            elif type(content) is Started:
                self.display = content.display
            elif type(content) is Priority:
                self.has_priority = content.raised

    def summary(self) -> dict[str, Any]:
        assert self.display
        latency_ms = np.array([(c.flip_ns or 0) - c.sample_ns for c in self.shown]) / MS
        margin_ns = np.median([change.margin_ns for change in self.shown] or [self.margin_ns])
        return {
            "samples": self.samples,
            "missing": self.missing,
            "dropped": self.lost,
            "changes": len(self.shown),
            "superseded": self.superseded,
            "late": sum(change.late for change in self.shown),
            "slower_than_a_frame": int((latency_ms > 1000 / self.display.refresh_hz).sum()),
            "latch_margin_ms": round(float(margin_ns) / MS, 4),
            "latency_ms": spread(latency_ms),
            "missed_frames": self.missed_frames,
            "refresh_hz": self.display.refresh_hz,
            "paced": self.display.paced,
            "display": self.display.description,
            "raised_priority": self.has_priority,
        }


def describe_timing(summary: dict[str, Any]) -> list[str]:
    """A summary in words."""
    refresh_hz, margin_ms = summary["refresh_hz"], summary["latch_margin_ms"]
    kind = "paced by a timer, not a monitor" if summary["paced"] else "vertical sync"
    is_client = summary["display"] == CLIENT_DISPLAY
    kind = "not measured" if is_client else kind
    lines = [
        "Samples: {samples}, of which {missing} without gaze; {dropped} dropped".format(**summary),
        f"Display: {summary['display']}, {refresh_hz:.4g} Hz ({kind}); "
        f"{summary['missed_frames']} refreshes missed; latch margin {margin_ms:.2f} ms",
    ]
    if changes := summary["changes"]:
        lines += [
            f"Changes: {changes} shown, {summary['late']} late, "
            f"{summary['slower_than_a_frame'] / changes:.0%} slower than one refresh period; "
            f"{summary['superseded']} superseded",
            "Sample to flip: mean {mean:.2f} ms, median {p50:.2f}, 99th percentile {p99:.2f}, "
            "longest {max:.2f}".format(**summary["latency_ms"]),
        ]
    if margin_ms * refresh_hz / 1000 > _WORRYING_MARGIN_FRAMES and not is_client:
        lines.append("Warning: the margin is over a quarter of a frame. Close other programs.")
    return lines
