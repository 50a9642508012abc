"""A session: from the command line's options to a job, and into its folder."""

import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from gazeserver.app import sources
from gazeserver.app.displays import DisplayOptions
from gazeserver.app.job import Job
from gazeserver.app.parent import Reader, run_job
from gazeserver.app.provenance import describe_segment, refuse_changes
from gazeserver.paradigm.loading import BUILT_IN, check_settings, load_paradigm
from gazeserver.paradigm.mistakes import blaming
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.runner import run_session
from gazeserver.paradigm.stimuli import rgb
from gazeserver.rig_file import DEFAULT_PATH, RigFile, read_rig
from gazeserver.session.layout import Description
from gazeserver.session.store import open_store
from protocol.errors import InputError
from protocol.geometry import Screen
from protocol.records import Finished, Operator
from replay.options import ReadOptions
from replay.participant.policy import ConfirmationBias, Policy

GAZE_KINDS = "eyelink", "mouse", "sim", "none"
_PILOT_SCREEN_PX = 1024, 576


@dataclass(frozen=True, kw_only=True)
class Request:
    paradigm: str
    participant: str
    gaze: str | None = None  # One of GAZE_KINDS, or a recording's path.
    settings: Mapping[str, Any] = field(default_factory=dict)
    trials: int | None = None
    seed: int | None = None
    rig: Path | None = None
    display: DisplayOptions = field(default_factory=DisplayOptions)
    policy: Policy = field(default_factory=lambda: ConfirmationBias(0.3))
    read_options: ReadOptions = field(default_factory=ReadOptions)


class Run:
    """A request, checked as far as can be done before a participant sits down."""

    def __init__(self, request: Request) -> None:
        self.request = request
        with redirect_stdout(sys.stderr):  # A paradigm's own prints.
            self.loaded = load_paradigm(request.paradigm)
        self.settings = check_settings(self.loaded.paradigm, request.settings)
        self.gaze = self._gaze_kind()
        self.rig = self._rig_file()
        self.screen = self._screen()

    def advice(self) -> str | None:
        advice = self.loaded.paradigm.advice
        with blaming(self.loaded.file):
            return advice(self.request.participant) if advice else None

    def unrecorded(self, readers: Sequence[Reader]) -> Finished:
        """For demos and simulations, which keep no folder."""
        return run_job(self._job(self._plan(None), Checkpoint()), readers)

    def into(
        self,
        folder: Path,
        resume: bool = False,
        readers: Sequence[Reader] = (),
        orders: "SimpleQueue[Operator] | None" = None,
    ) -> Finished:
        # Mistakes come out before the folder is touched.
        plan = None if resume else self._plan(None)
        self.request.display.setup(self.screen.width_px, self.screen.height_px)
        with open_store(folder, resume) as store:
            if store.is_complete:
                raise InputError(
                    f"The session in {folder} is complete: there is nothing to resume."
                )
            stored = store.description
            plan = plan or self._plan(stored.plan if stored else None)
            rig = self.rig.model_dump() if self.rig else {}
            description = Description(plan=plan, gaze=self.gaze, rig=rig)
            if stored:
                refuse_changes(stored, description)
            job = self._job(plan, store.checkpoint)
            store.begin(description, describe_segment(self, job, store.checkpoint))
            return run_job(job, [store, *readers], orders)

    def _gaze_kind(self) -> str:
        gaze, uses_gaze = self.request.gaze or "none", self.loaded.paradigm.uses_gaze
        if gaze == "none" and uses_gaze:
            raise InputError(
                f"{self.request.paradigm} needs gaze. Add --gaze eyelink, mouse, sim or FILE."
            )
        if gaze in ("eyelink", "mouse", "none") and not self.request.display.is_window:
            raise InputError(
                "Nobody can answer without a window. Use --gaze sim, or leave out --fast and "
                "--display virtual."
            )
        if gaze not in GAZE_KINDS and not Path(gaze).exists():
            raise InputError(f"--gaze takes {', '.join(GAZE_KINDS)} or a file; {gaze} is neither.")
        return gaze if gaze in GAZE_KINDS else "file"

    @property
    def is_attended(self) -> bool:
        return self.gaze in ("eyelink", "none")

    def _rig_file(self) -> RigFile | None:
        """A pilot uses a rig file only when it is named; a real participant always does."""
        if self.request.rig or self.is_attended:
            return read_rig(self.request.rig or DEFAULT_PATH)
        return None

    def _screen(self) -> Screen:
        screen = self.rig.screen.geometry if self.rig else Screen.nominal(*_PILOT_SCREEN_PX)
        if self.gaze != "file":
            return screen
        from replay.recording import open_recording

        path, size_px = Path(str(self.request.gaze)), (screen.width_px, screen.height_px)
        recorded_px = open_recording(path, self.request.read_options).screen_px
        if not self.rig and not recorded_px:
            raise InputError(
                f"{path} does not say how large the screen was. Add --screen 1024x768."
            )
        if self.rig and recorded_px not in (None, size_px):
            raise InputError(
                f"{path} was recorded on a screen of another size than the rig file's."
            )
        return screen if self.rig or not recorded_px else Screen.nominal(*recorded_px)

    def _plan(self, stored: SessionPlan | None) -> SessionPlan:
        request, paradigm = self.request, self.loaded.paradigm
        seed = stored.seed if stored else secrets.randbits(31)
        with blaming(self.loaded.file), redirect_stdout(sys.stderr):
            read_materials = paradigm.materials or (lambda _: None)
            plan = SessionPlan(
                paradigm=request.paradigm
                if request.paradigm in BUILT_IN
                else str(self.loaded.file),
                participant=request.participant,
                seed=seed if request.seed is None else request.seed,
                settings=self.settings.model_dump(mode="json"),
                materials=stored.materials if stored else read_materials(self.settings),
                trials=request.trials,
                attended=self.is_attended,
                is_demo=request.paradigm == "demo",
            )
            # As it will be read back, so that `verify` and `--resume` see the same values.
            plan = SessionPlan.model_validate_json(plan.model_dump_json())
            plan.blocks(paradigm, self.settings)
            paradigm.state()
        return plan

    def _job(self, plan: SessionPlan, start: Checkpoint) -> Job:
        display = self.request.display
        setup = replace(
            display.setup(self.screen.width_px, self.screen.height_px),
            cursor=self.gaze == "mouse",
            background=rgb(self.settings.background),
            folder=str(self.loaded.file.parent),
        )
        if self.rig:
            table = self.rig.screen
            setup = replace(
                setup,
                refresh_hz=display.refresh_hz or table.refresh_hz,
                fullscreen=display.fullscreen or table.fullscreen,
                immediate=display.immediate or table.immediate,
                screen=table.number,
            )
        return Job(
            program=partial(run_session, plan, start.model_copy(deep=True)),
            open_source=self._opener(plan, start),
            has_gaze=self.gaze != "none",
            setup=setup,
            screen=self.screen,
            is_measured=self.rig is not None,
            fast=display.fast,
        )

    def _opener(self, plan: SessionPlan, start: Checkpoint) -> sources.Opener:
        request = self.request
        match self.gaze:
            case "sim":
                seed = plan.participant_seed(start.finished_trials)
                return partial(sources.open_participant, seed, request.policy)
            case "mouse":
                return sources.open_mouse
            case "file":
                feed = partial(sources.open_feed, Path(str(request.gaze)), request.read_options)
                return partial(sources.open_with_hands, feed)
        return sources.open_none
