"""`gazeserver check`: tests the rig in the processes, and with the window, that a session has."""

from contextlib import closing
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.job import Job, Surroundings
from gazeserver.app.driving.parent import run_job
from gazeserver.app.driving.tally import Tally
from gazeserver.app.rig import verdicts
from gazeserver.app.rig.tracking import open_eyelink
from gazeserver.app.rig.verdicts import Verdict
from gazeserver.engine.plan import PhasePlan, TimedStep
from gazeserver.eyelink.connection import TrackerError
from gazeserver.eyelink.library import import_pylink
from gazeserver.rig_file import RigFile
from protocol.display import Setup
from protocol.errors import InputError, SessionError
from protocol.geometry import Ellipse
from protocol.marks import Figure, Layer
from protocol.records import Finished, Page
from protocol.tracker import GazeSource, TrackerEvent

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine

_STEPS, _STEP_MS = 8, 250


class _Findings(Tally):
    def __init__(self) -> None:
        super().__init__()
        self.verdicts: list[Verdict] = []

    def take(self, page: Page) -> None:
        super().take(page)
        for entry in page.entries:
            if isinstance(event := entry.content, TrackerEvent) and event.kind == "rig_check":
                self.verdicts.append(Verdict(*(event.values[f.name] for f in fields(Verdict))))  # type: ignore[arg-type]


class _Examiner(GazeSource):
    """Makes the tests that belong in the loop's process, and gives no gaze."""

    def __init__(self, rig: RigFile, setup: Setup, has_tracker: bool, around: Surroundings) -> None:
        super().__init__()
        found = [verdicts.judge_waking()]
        if has_tracker:
            try:
                import_pylink()
                with closing(open_eyelink(rig, setup, around)) as tracker:
                    found += verdicts.judge_link(tracker), verdicts.judge_settings(tracker)
            except (InputError, TrackerError) as error:
                mend = f"{error} For a rig without a tracker, add --no-tracker."
                found.append(Verdict("tracker link", False, "no link", mend))
        self._events += [verdict.event() for verdict in found]


async def _alternate_discs(engine: "Engine") -> Finished:
    screen = engine.rig.screen
    radius_px = screen.height_px / 6
    discs = [
        Ellipse(share * screen.width_px, screen.height_px / 2, radius_px, radius_px)
        for share in (0.3, 0.7)
    ]
    layers = tuple(Layer((Figure(disc, (90, 90, 90)),), timed=True) for disc in discs)
    steps = tuple(TimedStep(_STEP_MS, (i % 2,)) for i in range(_STEPS))
    phase = engine.open(PhasePlan(name="check", layers=layers, steps=steps))
    while phase.end_ns is None:
        await engine.wait()
    await engine.close()
    return Finished("", {})


def check_rig(rig: RigFile, folder: Path, has_tracker: bool) -> list[Verdict]:
    setup, findings = DisplayOptions().setup_for(rig.screen), _Findings()
    job = Job(
        program=_alternate_discs,
        open_source=partial(_Examiner, rig, setup, has_tracker),
        has_gaze=False,
        setup=setup,
        screen=rig.screen.geometry,
        is_measured=True,
    )
    if reason := run_job(job, [findings]).reason:
        raise SessionError(reason)
    display, phase = findings.display, findings.last_phase
    assert display and phase
    frames = round(_STEPS * _STEP_MS * display.refresh_hz / 1000)
    waking, *tracker = findings.verdicts
    return [
        *verdicts.judge_refresh(display, rig.screen.refresh_hz),
        *verdicts.judge_drawing(display, phase.missed_frames, frames),
        waking,
        verdicts.judge_priority(findings.has_priority),
        verdicts.judge_disk(folder),
        *tracker,
    ]
