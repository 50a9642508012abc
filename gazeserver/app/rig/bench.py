"""Latency by stage and kernel throughput, on this machine."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.tally import Tally, spread
from gazeserver.app.playback.replaying import Replay, replay
from gazeserver.app.rig.bare_hop import time_bare_hop_ms
from gazeserver.kernels.dwell import DwellCounter
from gazeserver.kernels.rule import Rule
from gazeserver.kernels.rules import Watch
from protocol.clock import MS, NEVER_NS, now_ns
from protocol.geometry import Aoi, Rect, Screen, bounds
from protocol.records import Page, Sent
from protocol.samples import Samples, lost_samples
from replay.options import ReadOptions

SCREEN = Screen.nominal(1024, 768)
_ROUNDS = 2


class _SentTimes(dict[int, int]):
    """When each change left the loop, by its number."""

    def take(self, page: Page) -> None:
        sent = (entry.content for entry in page.entries if type(entry.content) is Sent)
        self.update((each.seq, each.time_ns) for each in sent)


def grid_of_aois(count: int) -> tuple[Aoi, ...]:
    """Squares with gaps between them, over the whole screen."""
    columns = math.ceil(math.sqrt(count))
    width, height = SCREEN.width_px / columns, SCREEN.height_px / math.ceil(count / columns)
    half = 0.35 * min(width, height)
    centers = (((i % columns + 0.5) * width, (i // columns + 0.5) * height) for i in range(count))
    return tuple(
        Aoi(f"aoi{i}", Rect(x - half, y - half, x + half, y + half))
        for i, (x, y) in enumerate(centers)
    )


def restless_gaze(aois: tuple[Aoi, ...], seconds: float, rate_hz: int = 1000) -> Samples:
    """In an AOI and then in none, each for 40 to 120 ms: changes fall all over the frame."""
    random, count = np.random.default_rng(0), round(seconds * rate_hz)
    stays = math.ceil(seconds / 0.04)
    spots = np.array([bounds(aoi.shape).center for aoi in aois])[
        random.integers(len(aois), size=stays)
    ]
    spots[::2] = 1  # A gaze table's (0, 0) is read as lost gaze.
    lengths = (random.uniform(0.04, 0.12, stays) * rate_hz).round().astype(int)
    samples = lost_samples(count)
    samples["period_ns"] = 1000 * MS / rate_hz
    samples["time_ns"] = np.arange(count) * samples["period_ns"]
    samples["x_px"], samples["y_px"] = np.repeat(spots, lengths, axis=0)[:count].T
    return samples


def write_inputs(folder: Path, aois: tuple[Aoi, ...], gaze: Samples) -> tuple[Path, Path]:
    table = np.column_stack([gaze["time_ns"] / MS, gaze["x_px"], gaze["y_px"]])
    np.savetxt(folder / "gaze.csv", table, "%.1f", ",", header="time_ms,x,y", comments="")
    boxes = ((aoi.name, bounds(aoi.shape)) for aoi in aois)
    rows = [f"{name},{box.left},{box.top},{box.right},{box.bottom}" for name, box in boxes]
    (folder / "aois.csv").write_text("\n".join(["name,left,top,right,bottom", *rows]))
    return folder / "gaze.csv", folder / "aois.csv"


def time_loop(seconds: float, aoi_count: int, display: DisplayOptions) -> dict[str, Any]:
    """The live loop on made-up gaze, in rounds that alternate with a bare hop."""
    aois, tally = grid_of_aois(aoi_count), Tally()
    hops_ms: list[float] = []
    sent_ms: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        gaze, aoi_path = write_inputs(Path(folder), aois, restless_gaze(aois, seconds / _ROUNDS))
        options = ReadOptions(screen_px=(SCREEN.width_px, SCREEN.height_px))
        dropped = 0
        for _ in range(_ROUNDS):
            hops_ms += time_bare_hop_ms(round(100 * seconds))
            before, sent_ns = len(tally.shown), _SentTimes()
            how = Replay(aoi_path=aoi_path, options=options, display=display)
            dropped += replay(gaze, how, [tally, sent_ns])["dropped"]
            sent_ms += [(sent_ns[c.seq] - c.sample_ns) / MS for c in tally.shown[before:]]
    stages = {
        "bare_hop": spread(hops_ms),
        "sample_to_sent": spread(sent_ms),
        "sample_to_renderer": spread([(c.received_ns - c.sample_ns) / MS for c in tally.shown]),
        "sample_to_flip": tally.summary()["latency_ms"],
    }
    return tally.summary() | {"dropped": dropped, "stages_ms": stages}


def kernel_runs(aoi_count: int) -> dict[str, Callable[[], int]]:
    """Each run takes the same gaze through a kernel, and says how many samples that was."""
    aois = grid_of_aois(aoi_count)
    gaze = restless_gaze(aois, 10)
    singles = [gaze[i : i + 1] for i in range(len(gaze))]
    scan = Watch([Rule(aoi) for aoi in aois], 150 * MS, SCREEN).scan

    def rules_one_by_one() -> int:
        for single in singles:
            scan(single, NEVER_NS)
        return len(singles)

    def ledger_in_bulk() -> int:
        return DwellCounter(aois, SCREEN, 0, 150 * MS, 50 * MS).count(gaze, [], NEVER_NS)

    return {"rules_one_by_one": rules_one_by_one, "ledger_in_bulk": ledger_in_bulk}


def microseconds_per_sample(run: Callable[[], int]) -> float:
    times_us = []
    for _ in range(9):
        start_ns = now_ns()
        count = run()
        times_us.append((now_ns() - start_ns) / count / 1000)
    return round(float(np.median(times_us)), 4)


def time_kernels() -> dict[int, dict[str, float]]:
    return {
        count: {name: microseconds_per_sample(run) for name, run in kernel_runs(count).items()}
        for count in (2, 100, 1000)
    }
