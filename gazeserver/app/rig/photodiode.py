"""The eye-to-photon test: a patch is white while gaze is away from its resting place, or lost.

It takes a session's own path from the tracker to the screen. Only an oscilloscope sees all of it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import Reader, run_job
from gazeserver.app.driving.sources import open_none
from gazeserver.app.driving.tally import Tally, spread
from gazeserver.app.rig.tracking import with_tracker
from gazeserver.engine.plan import PhasePlan, TimedStep, Triggered
from gazeserver.kernels.rule import Rule
from gazeserver.rig_file import RigFile
from protocol.clock import MS
from protocol.display import Key
from protocol.errors import SessionError
from protocol.geometry import Aoi, Ellipse, Point, Rect
from protocol.marks import Figure, Layer, Lettering
from protocol.records import Finished, Operator, Page
from protocol.tracker import Adjust, Done, LinkLost, TrackerEvent

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine, Event

HEIGHTS = {"top": 0.0, "middle": 0.5, "bottom": 1.0}
_JUMP_DEG = 1.0
_REST_MS = 500
_WHITE, _GREY = (255, 255, 255), (128, 128, 128)


class _Ended(Exception):
    pass


def _supervise(event: "Event") -> None:
    match event:
        case Key("escape", down=True):
            raise _Ended("")
        case Operator("abort", reason=reason) | LinkLost(reason):
            raise _Ended(reason)


def _require(done: Done) -> None:
    if not done.ok:
        raise _Ended(done.detail)


async def _find_rest(engine: "Engine", radius_px: float) -> Point:
    screen = engine.rig.screen
    width_px, height_px = screen.width_px, screen.height_px
    text = "Waiting for the eye to rest on the screen. Esc ends the test."
    words = Lettering(text, (width_px / 2, height_px / 2), height_px / 40, _GREY, width_px)
    anywhere = Aoi("screen", Rect(0, 0, width_px, height_px))
    rule = Rule(anywhere, reports=True, dwell_ms=_REST_MS, steady_px=radius_px / 2)
    engine.open(PhasePlan(name="rest", layers=(Layer((words,)),), rules=(rule,)))
    while not isinstance(event := await engine.wait(), Triggered):
        pass
    await engine.started()
    await engine.close()
    return event.resting_px


async def _flip_on_jumps(height: float, duration_s: float, engine: "Engine") -> Finished:
    screen, engine.supervise = engine.rig.screen, _supervise
    radius_px, side_px = screen.size_px(2 * _JUMP_DEG) / 2, screen.height_px / 8
    top_px = height * (screen.height_px - side_px)
    patch = Layer((Figure(Rect(0, top_px, side_px, top_px + side_px), _WHITE),), ruled=True)
    try:
        _require(await engine.ask(Adjust("calibrate"), Done))
        _require(await engine.record(True))
        rest = Aoi("rest", Ellipse(*await _find_rest(engine, radius_px), radius_px, radius_px))
        phase = engine.open(
            PhasePlan(
                name="photodiode",
                layers=(patch,),
                steps=(TimedStep(1000 * duration_s),),
                rules=(Rule(rest, hides=(0,)),),
                blink_grace_ms=0,
            )
        )
        while phase.end_ns is None:
            await engine.wait()
    except _Ended as ended:
        return Finished(str(ended), {})
    return Finished("", {})


class _Onsets(Tally):
    link_delay_ms: Any = None

    def take(self, page: Page) -> None:
        super().take(page)
        for entry in page.entries:
            if isinstance(event := entry.content, TrackerEvent) and event.kind == "tracker":
                self.link_delay_ms = event.values["link_delay_ms"]


def run_photodiode_test(
    rig: RigFile, patch: str, duration_s: float, readers: Sequence[Reader]
) -> dict[str, Any]:
    """Returns the software's share of each flip to white."""
    job = Job(
        program=partial(_flip_on_jumps, HEIGHTS[patch], duration_s),
        open_source=open_none,
        has_gaze=True,
        setup=replace(DisplayOptions().setup_for(rig.screen), background=(0, 0, 0)),
        screen=rig.screen.geometry,
        is_measured=True,
    )
    tally = _Onsets()
    if reason := run_job(with_tracker(job, rig, None, "", True), [tally, *readers]).reason:
        raise SessionError(reason)
    assert tally.display
    onsets = [change for change in tally.shown if change.visible]
    return {
        "jumps": sum(change.cause == "gaze" for change in onsets),
        "losses": sum(change.cause == "loss" for change in onsets),
        "late": sum(change.late for change in onsets),
        "sample_to_flip_ms": spread([((c.flip_ns or 0) - c.sample_ns) / MS for c in onsets]),
        "link_delay_ms": tally.link_delay_ms,
        "paced": tally.display.paced,
    }
