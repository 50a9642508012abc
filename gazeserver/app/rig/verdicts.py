"""What a rig must do, and the mend where it does not."""

import shutil
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from protocol.clock import MS, SECOND, now_ns, wait_until
from protocol.display import Ready
from protocol.samples import samples_from_bytes
from protocol.serving import CLIENT_DISPLAY
from protocol.tracker import TrackerEvent

if TYPE_CHECKING:
    from gazeserver.eyelink.source import EyeLink

_RATE_TOLERANCE = 0.01  # Lets 59.94 Hz pass for 60.
_LONGEST_DRAW_FRAMES = 0.25
_LATEST_WAKE_MS = 1.0
_LEAST_DISK_GB = 2.0
_LISTEN_NS = SECOND // 2
_MOST_LOST = 0.01
_OLDEST_SAMPLE_MS = 5.0  # Beyond the link's documented delay.
_PRIORITY_MENDS = {
    "win32": "Start the terminal as administrator.",
    "darwin": "Run gazeserver with sudo.",
    "linux": "Add `USER - rtprio 1` to /etc/security/limits.conf, and log in again.",
}


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    found: str
    mend: str

    def event(self, accepted: bool = False) -> TrackerEvent:
        return TrackerEvent("rig_check", now_ns(), asdict(self) | {"accepted": accepted})


def judge_refresh(display: Ready, stated_hz: float) -> list[Verdict]:
    if display.description == CLIENT_DISPLAY:
        return []  # Another program draws, and nothing here has measured it.
    is_synced = not display.paced
    return [
        Verdict(
            "vertical sync",
            is_synced,
            f"swaps {'wait' if is_synced else 'do not wait'} for a refresh",
            "Use a real monitor in full screen, install its graphics driver, and let "
            "applications control vertical sync in the driver's settings.",
        ),
        Verdict(
            "refresh rate",
            is_synced and abs(display.refresh_hz / stated_hz - 1) <= _RATE_TOLERANCE,
            f"{display.refresh_hz:.2f} Hz measured, {stated_hz:g} Hz stated"
            if is_synced
            else "cannot be measured",
            "Set the monitor to a fixed rate, and put that and the screen's number in the rig file."
            if is_synced
            else "It needs vertical sync.",
        ),
    ]


def judge_drawing(display: Ready, missed: int, frames: int) -> list[Verdict]:
    limit_ms, draw_ms = _LONGEST_DRAW_FRAMES * 1000 / display.refresh_hz, display.draw_ns / MS
    return [
        Verdict(
            "draw time",
            draw_ms <= limit_ms,
            f"{draw_ms:.2f} ms, at most {limit_ms:.2f} allowed ({display.description})",
            "Install the graphics driver, use full screen, and turn the compositor off.",
        ),
        Verdict(
            "missed refreshes",
            missed <= frames // 100,
            f"{missed} of {frames}",
            "Close other programs, and turn power saving off.",
        ),
    ]


def judge_waking() -> Verdict:
    late_ms = []
    for _ in range(500):
        wait_until(deadline_ns := now_ns() + MS)
        late_ms.append((now_ns() - deadline_ns) / MS)
    typical_ms, rare_ms = np.percentile(late_ms, [50, 99]).tolist()
    return Verdict(
        "wake-up precision",
        rare_ms <= _LATEST_WAKE_MS,
        f"{typical_ms:.2f} ms late at the median, {rare_ms:.2f} ms at the 99th percentile",
        "Close other programs, plug a laptop in, and choose the high-performance power plan.",
    )


def judge_priority(is_raised: bool) -> Verdict:
    mend = _PRIORITY_MENDS.get(sys.platform, _PRIORITY_MENDS["linux"])
    return Verdict("priority", is_raised, "raised" if is_raised else "not allowed", mend)


def judge_disk(folder: Path) -> Verdict:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    free_gb = shutil.disk_usage(existing).free / 1e9
    return Verdict(
        "disk space",
        free_gb >= _LEAST_DISK_GB,
        f"{free_gb:.1f} GB free in {existing.absolute()}",
        f"Free {_LEAST_DISK_GB:g} GB there, or keep sessions on another disk.",
    )


def judge_link(tracker: "EyeLink") -> Verdict:
    """Listens for half a second. Nobody has to be in the chair."""
    tracker.start_recording()
    end_ns, heard = now_ns() + _LISTEN_NS, bytearray()
    while (time_ns := now_ns()) < end_ns:
        heard += tracker.read(time_ns).tobytes()
        time.sleep(0.0001)
    tracker.stop_recording()
    samples = samples_from_bytes(heard)
    mend = "Use a direct cable and a port of its own, with power saving off, and restart the Host."
    if len(samples) < _LISTEN_NS / SECOND * tracker.rate_hz / 2:
        return Verdict("tracker link", False, f"only {len(samples)} samples came", mend)
    span_ns = int(samples["tracker_ns"][-1] - samples["tracker_ns"][0])
    rate_hz = (len(samples) - 1) * SECOND / max(span_ns, 1)
    age_ms = float(np.median(samples["received_ns"] - samples["time_ns"])) / MS
    return Verdict(
        "tracker link",
        abs(rate_hz / tracker.rate_hz - 1) <= _MOST_LOST and age_ms <= _OLDEST_SAMPLE_MS,
        f"{tracker.connection.model}: {rate_hz:.0f} of {tracker.rate_hz} samples a second come, "
        f"{age_ms:.2f} ms after they are due",
        mend,
    )


def judge_settings(tracker: "EyeLink") -> Verdict:
    wrong = [*tracker.mismatches(), *["mouse simulation is on"] * tracker.is_simulating]
    return Verdict(
        "tracker rate and settings",
        not wrong,
        "; ".join(wrong) or f"{tracker.rate_hz} Hz, as in the rig file",
        "Change it at the Host PC or in the rig file. Remote and binocular modes cap the rate.",
    )
