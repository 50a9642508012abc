"""A recording through the live loop."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from gazeserver.app.displays import DisplayOptions
from gazeserver.app.job import Job
from gazeserver.app.parent import Reader, run_job
from gazeserver.app.reveal import reveal_plan, reveal_until_gaze_ends
from gazeserver.app.sources import open_feed
from gazeserver.app.tally import Tally
from gazeserver.engine.plan import BLINK_GRACE_MS, VISIT_MS
from protocol.errors import InputError, SessionError
from protocol.geometry import Screen
from replay.aoi_files import read_aois
from replay.options import ReadOptions
from replay.recording import open_recording


def replay(
    path: Path,
    aoi_path: Path,
    options: ReadOptions,
    display: DisplayOptions,
    readers: Sequence[Reader] = (),
    blink_grace_ms: float = BLINK_GRACE_MS,
    visit_ms: float = VISIT_MS,
) -> dict[str, Any]:
    screen_px = open_recording(path, options).screen_px
    if screen_px is None:
        raise InputError(f"{path} does not say how large the screen was. Add --screen 1024x768.")
    plan = reveal_plan(read_aois(aoi_path, screen_px), blink_grace_ms, visit_ms)
    job = Job(
        program=partial(reveal_until_gaze_ends, plan),
        open_source=partial(open_feed, path, options),
        has_gaze=True,
        setup=display.setup(*screen_px),
        screen=Screen.nominal(*screen_px),
        fast=display.fast,
    )
    tally = Tally()
    if reason := run_job(job, [tally, *readers]).reason:
        raise SessionError(reason)
    assert tally.last_phase
    rows = [asdict(dwell) for dwell in tally.last_phase.dwell]
    for row in rows:
        del row["saccades"]  # They rest on degrees, which a recording does not give.
    return tally.summary() | {
        "no_gaze_ms": tally.last_phase.no_gaze_ms,
        "aois": {row.pop("name"): row for row in rows},
    }
