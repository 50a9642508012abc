"""Interruptions at awkward moments, and paradigms that stand in their way."""

import textwrap
from functools import partial

import pytest

from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import run_job
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.runner import run_session
from protocol.clock import MS
from protocol.display import Focus, Key, Scene, Setup
from protocol.errors import InputError
from protocol.records import Marker, Operator, TrialFinished
from protocol.tracker import Adjust, GazeSource, Stalled
from tests.scenario import SCREEN, Journal, press

PARADIGM = """
from gazeserver import *
class Count(State):
    rests: int = 0
    trials: int = 0
async def trial(rig, plan):
    rig.state.trials += 1
{trial}
    return dict(plan=plan, **rig.state.model_dump())
async def rest(rig):
    rig.state.rests += 1
{rest}
blocks = [Block("ab"), Block("cd", before=rest, until=lambda state: state.trials >= 3)]
paradigm = Paradigm(trial=trial, blocks=lambda _: blocks, state=Count)
"""
SHOW = "await rig.show(None, 100, name=plan)"
SPACE_BAR = [key for at_ms in range(1000, 9000, 1000) for key in press("space", at_ms)]


class Tracker(GazeSource):
    """`meanwhile` happens during the first calibration."""

    def __init__(self, events, meanwhile):
        super().__init__()
        self._events, self._meanwhile = list(events), list(meanwhile)

    def observe(self, seen, now_ns):
        if isinstance(seen, Adjust):
            self._events += self._meanwhile
            self._meanwhile = []
        super().observe(seen, now_ns)


@pytest.fixture
def session(tmp_path):
    def run(trial=SHOW, rest="pass", events=(), meanwhile=(), start=None, **options):
        file, indent = tmp_path / "mine.py", partial(textwrap.indent, prefix="    ")
        file.write_text(PARADIGM.format(trial=indent(trial), rest=indent(rest)))
        plan = SessionPlan(
            paradigm=str(file), participant="1", seed=1, settings={}, attended=True, **options
        )
        job = Job(
            program=partial(run_session, plan, start or Checkpoint()),
            open_source=lambda _: Tracker(events, meanwhile),
            has_gaze=False,
            setup=Setup("virtual", SCREEN.width_px, SCREEN.height_px),
            screen=SCREEN,
            fast=True,
        )
        journal = Journal()
        journal.result = run_job(job, [journal]).reason
        return journal

    return run


def plans(journal):
    return "".join(each.row["plan"] for each in journal.all(TrialFinished))


@pytest.mark.parametrize("at_ms", range(1, 520, 7))
def test_no_trial_is_lost_or_counted_twice_whenever_esc_comes(session, at_ms):
    events = press("escape", at_ms, 1) + press("escape", at_ms + 20, 1) + SPACE_BAR
    journal = session(rest="await rig.show(None, 50)", events=events)
    rows = [each.row for each in journal.all(TrialFinished)]
    assert [(row["trials"], row["rests"]) for row in rows] == [(1, 0), (2, 0), (3, 1)]
    assert (sorted(plans(journal)[:2]), journal.result) == (["a", "b"], "")


def test_the_keyboard_lost_and_found_during_a_calibration_is_found(session):
    meanwhile = Focus(False, 0), Focus(True, 0)
    journal = session(rest="await rig.calibrate()", events=SPACE_BAR, meanwhile=meanwhile)
    assert (plans(journal), journal.result) == ("abc", "")


@pytest.mark.parametrize("action", ["stop", "abort"])
def test_an_order_behind_another_interruption_is_not_lost(session, action):
    meanwhile = Key("escape", True, 0), Operator(action, 0, "Stopped by Ctrl-C.")
    journal = session(rest="await rig.calibrate()", events=SPACE_BAR, meanwhile=meanwhile)
    assert (plans(journal), journal.result[:7]) == ("ab", "Stopped")


@pytest.mark.parametrize(
    "handler", ["finally: await rig.show(None, 10)", "except: pass", "finally: return {}"]
)
def test_a_paradigms_own_handler_cannot_save_a_broken_trial(session, handler):
    journal = session(f"try: {SHOW}\n{handler}", events=[Stalled(300 * MS, 50 * MS)])
    assert [each.attempt for each in journal.all(TrialFinished)] == [2, 1, 1]


def test_a_stop_in_a_rest_does_not_wait_for_the_participant(session):
    journal = session(rest="await rig.instruct('Rest')", events=[Operator("stop", 2000 * MS)])
    assert (plans(journal), journal.result) == ("ab", "Stopped by the experimenter.")


def test_nobody_is_calibrated_only_to_be_sent_home(session):
    journal = session(events=[Operator("stop", 30 * MS), Operator("recalibrate", 60 * MS)])
    assert (journal.all(Adjust), journal.result) == ([], "Stopped by the experimenter.")


def test_screens_that_always_break_end_the_session(session):
    assert "broke 50 times. Again." in session(rest="rig.retry('Again.')").result


@pytest.mark.parametrize("finished", [1, 2, 3])
def test_a_session_resumed_after_any_trial_goes_on_as_the_whole_one_did(session, finished):
    whole = session().all(TrialFinished)
    start = Checkpoint.model_validate_json(whole[finished - 1].checkpoint)
    resumed = session(events=SPACE_BAR, start=start)
    assert [each.row for each in resumed.all(TrialFinished)] == [e.row for e in whole[finished:]]
    assert bool(resumed.all(Scene)) == (finished < 3)


def test_resuming_into_a_design_that_has_shrunk_is_refused(session):
    with pytest.raises(InputError, match="fewer trials"):
        session(events=SPACE_BAR, start=Checkpoint(block=0, queue=[1, 2]))


def test_a_number_of_trials_is_run_whatever_would_end_a_block_early(session):
    assert plans(session(trials=7)) == "abcdabc"


def test_a_marker_after_the_last_phase_is_sent(session):
    markers = session(f"{SHOW}\nrig.mark('end', 9)").all(Marker)
    assert (len(markers), markers[0].code, round(markers[0].time_ns / MS)) == (3, 9, 117)


def test_an_answer_that_ends_a_timed_phase_is_no_fault_of_timing(session):
    trial = "await rig.present(schedule=[(None, 50), (None, 5000), (None, 9)], until_key='space')"
    rows = [each.row for each in session(trial, events=SPACE_BAR).all(TrialFinished)]
    assert [row["flagged_steps"] for row in rows] == [0, 0, 0]
