"""What interrupts a session and what brings it back, on virtual time."""

from functools import partial

import pytest

from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import run_job
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.runner import run_session
from protocol.clock import MS
from protocol.display import Focus, Key, Scene, Setup
from protocol.records import Notice, Operator, TrialBroken, TrialFinished, TrialStarted
from protocol.tracker import Adjust, Done, GazeSource, LinkLost, Stalled
from tests.scenario import SCREEN, Journal

PARADIGM = """
from gazeserver import Block, Paradigm

async def trial(rig, plan):
    await rig.show(None, 1000, name=plan)
    return {"plan": plan}

paradigm = Paradigm(trial=trial, blocks=lambda _: [Block(["a", "b"])])
"""


def key(name):
    return partial(Key, name, True)


def order(action):
    return partial(Operator, action)


FOCUS_LOST, FOCUS_BACK = partial(Focus, False), partial(Focus, True)
LINK_LOST = partial(LinkLost, "The cable is out.")


class Tracker(GazeSource):
    def __init__(self, events, refusals):
        super().__init__()
        self._events, self._refusals = events, refusals

    def observe(self, seen, now_ns):
        if isinstance(seen, Adjust) and self._refusals:
            self._refusals -= 1
            self._events.append(Done(False, "No answer."))
        else:
            super().observe(seen, now_ns)


@pytest.fixture
def session(tmp_path):
    (tmp_path / "two.py").write_text(PARADIGM)
    plan = SessionPlan(
        paradigm=str(tmp_path / "two.py"), participant="1", seed=1, settings={}, attended=True
    )

    def run(events, refusals=0):
        """`events` maps a time in ms to what happens then. Returns the story and the journal."""
        timed, journal = [make(at_ms * MS) for at_ms, make in events.items()], Journal()
        job = Job(
            program=partial(run_session, plan, Checkpoint()),
            open_source=lambda _: Tracker(timed, refusals),
            has_gaze=False,
            setup=Setup("virtual", SCREEN.width_px, SCREEN.height_px),
            screen=SCREEN,
            fast=True,
        )
        journal.result = run_job(job, [journal]).reason
        steps = [getattr(each, "task", None) or each.name for each in journal.all(Scene | Adjust)]
        return " ".join(step for step in steps if step != "interrupted"), journal

    return run


@pytest.mark.parametrize(
    ("events", "story"),
    [
        ({500: key("escape"), 2000: key("escape"), 3000: key("space")}, "a paused b a"),
        ({500: key("escape"), 700: key("y"), 3000: key("c")}, "a paused calibrate b a"),
        ({500: order("pause"), 2000: order("resume")}, "a paused b a"),
        ({500: order("pause"), 2000: order("recalibrate")}, "a paused calibrate b a"),
        ({500: order("recalibrate")}, "a calibrate b a"),
        ({500: partial(Stalled, 300 * MS)}, "a b a"),
        ({500: LINK_LOST, 3000: key("space")}, "a paused reconnect calibrate b a"),
        (
            {500: LINK_LOST, 501: order("recalibrate"), 3000: key("space")},
            "a paused reconnect calibrate b a",
        ),
        (
            {500: key("escape"), 2000: LINK_LOST, 3000: key("space")},
            "a paused paused reconnect calibrate b a",
        ),
    ],
)
def test_a_broken_trial_comes_again_after_the_remedy(session, events, story):
    told, journal = session(events)
    assert (told, journal.result) == (story, "")
    assert len(journal.all(TrialBroken)) == 1
    assert [each.row["plan"] for each in journal.all(TrialFinished)] == ["b", "a"]


def test_a_failed_reconnection_pauses_again_with_its_reason(session):
    story, journal = session({500: LINK_LOST, 2000: key("space"), 4000: key("space")}, refusals=1)
    assert story == "a paused reconnect paused reconnect calibrate b a"
    assert "No answer. Space reconnects" in journal.all(Notice)[-1].text


def test_no_trial_starts_while_the_keyboard_is_elsewhere(session):
    story, journal = session({500: FOCUS_LOST, 2000: order("resume"), 9000: FOCUS_BACK})
    assert story == "a paused b a"
    assert journal.all(TrialStarted)[1].time_ns > 9000 * MS
    assert "Click on the participant's window" in journal.all(Notice)[-1].text


@pytest.mark.parametrize(
    ("events", "reason", "finished"),
    [
        ({500: key("escape"), 2000: key("y")}, "Stopped by Esc.", 0),
        ({500: order("stop")}, "Stopped by the experimenter.", 1),
        ({500: FOCUS_LOST, 501: order("stop")}, "Stopped by the experimenter.", 0),
        ({500: LINK_LOST, 2000: key("y")}, "The cable is out.", 0),
    ],
)
def test_ways_to_end(session, events, reason, finished):
    _, journal = session(events)
    assert (journal.result, len(journal.all(TrialFinished))) == (reason, finished)
