"""A session: from a request to a job, and into its folder."""

import secrets
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import Reader, run_job
from gazeserver.app.rig.tracking import with_tracker
from gazeserver.app.sessions.provenance import describe_segment
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.resuming import refuse_edits, refuse_other_options
from gazeserver.eyelink.library import import_pylink
from gazeserver.paradigm.limits import as_text
from gazeserver.paradigm.loading import BUILT_IN, check_settings, load_paradigm
from gazeserver.paradigm.mistakes import blaming
from gazeserver.paradigm.outline import Outline
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.runner import run_session
from gazeserver.paradigm.stimuli import rgb
from gazeserver.paradigm.storing import materials_to_store
from gazeserver.rig_file import DEFAULT_PATH, read_rig
from gazeserver.session.history import read_history
from gazeserver.session.layout import Description
from gazeserver.session.store import open_store
from protocol.errors import InputError
from protocol.records import Finished, Operator


class Run:
    """A request, checked as far as can be done before a participant sits down."""

    def __init__(self, request: Request) -> None:
        self.request, self.gaze = request, request.gaze_kind
        self.is_attended = self.gaze in ("eyelink", "none")
        if self.gaze == "eyelink":
            import_pylink()
        with redirect_stdout(sys.stderr):  # A paradigm's own prints.
            self.loaded = load_paradigm(request.paradigm)
        self.settings = check_settings(self.loaded.paradigm, request.settings)
        request.check_gaze(self.loaded.paradigm.uses_gaze)
        # A pilot uses a rig file only when it is named; a real participant always does.
        has_rig = request.rig or self.is_attended
        self.rig = read_rig(request.rig or DEFAULT_PATH) if has_rig else None
        self.screen = request.screen(self.rig)
        self.setup = replace(
            request.display.setup_for(self.rig.screen)
            if self.rig
            else request.display.setup(self.screen.width_px, self.screen.height_px),
            cursor=self.gaze == "mouse",
            background=rgb(self.settings.background),
            folder=str(self.loaded.file.parent),
        )

    def advice(self) -> str | None:
        advice = self.loaded.paradigm.advice
        with blaming(self.loaded.file):
            return advice(self.request.participant) if advice else None

    def unrecorded(self, readers: Sequence[Reader]) -> Finished:
        """For demos and simulations, which keep no folder."""
        return run_job(self._job(*self._plan(None), Checkpoint()), readers)

    def into(
        self,
        folder: Path,
        resume: bool = False,
        readers: Sequence[Reader] = (),
        orders: "SimpleQueue[Operator] | None" = None,
    ) -> Finished:
        # Mistakes come out before the folder is touched.
        planned = None if resume else self._plan(None)
        job = self._job(*planned, Checkpoint(), folder) if planned else None
        with open_store(folder, resume) as store:
            if store.is_complete:
                raise InputError(
                    f"The session in {folder} is complete: there is nothing to resume."
                )
            history = read_history(folder) if store.description else None
            plan, outline = planned or self._plan(history.description.plan if history else None)
            rig = self.rig.model_dump() if self.rig else {}
            description = Description(plan=plan, gaze=self.gaze, rig=rig)
            segment = describe_segment(self, store.checkpoint, outline)
            if history:
                refuse_other_options(history, description, segment.conditions.get("policy"))
                refuse_edits(history, segment, self.request.accept_edits)
            job = job or self._job(plan, outline, store.checkpoint, folder, resume)
            store.begin(description, segment)
            return run_job(job, [store, *readers], orders)

    def _plan(self, stored: SessionPlan | None) -> tuple[SessionPlan, Outline]:
        request, paradigm = self.request, self.loaded.paradigm
        seed = stored.seed if stored else secrets.randbits(31)
        with blaming(self.loaded.file), redirect_stdout(sys.stderr):
            read_materials = paradigm.materials or (lambda _: None)
            plan = SessionPlan(
                paradigm=request.paradigm
                if request.paradigm in BUILT_IN
                else as_text(self.loaded.file),
                participant=request.participant,
                seed=seed if request.seed is None else request.seed,
                settings=self.settings.model_dump(mode="json"),
                materials=stored.materials
                if stored
                else materials_to_store(read_materials(self.settings)),
                trials=request.trials,
                attended=self.is_attended,
                is_demo=request.paradigm == "demo",
                checks_state=stored.checks_state if stored else True,
            )
            # As it will be read back, so that `verify` and `--resume` see the same values.
            plan = SessionPlan.model_validate_json(plan.model_dump_json())
            settings = check_settings(paradigm, plan.settings)
            outline = plan.outline(plan.blocks(paradigm, settings))
            plan.require_same(outline, plan.blocks(paradigm, settings))
            paradigm.state()
        return plan, outline

    def _job(
        self,
        plan: SessionPlan,
        outline: Outline,
        start: Checkpoint,
        folder: Path | None = None,
        resume: bool = False,
    ) -> Job:
        request, rig = self.request, self.rig
        job = Job(
            program=partial(run_session, plan, start.model_copy(deep=True), outline=outline),
            open_source=request.opener(plan.participant_seed(start.finished_trials)),
            has_gaze=self.gaze != "none",
            setup=self.setup,
            screen=self.screen,
            is_measured=rig is not None,
            fast=request.display.fast,
        )
        if self.gaze == "eyelink":
            assert rig
            job = with_tracker(job, rig, folder, request.participant, request.accept_rig, resume)
        return request.adapt(job)
