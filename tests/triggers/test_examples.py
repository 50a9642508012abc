"""The simulated participant finishes each example, and behaves as a person roughly would."""

from pathlib import Path

import pandas as pd

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from protocol.records import PhaseEnded, TrialFinished
from tests.scenario import Journal

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    request = Request(
        paradigm=str(EXAMPLES / f"{name}.py"),
        participant="p1",
        gaze="sim",
        seed=1,
        display=DisplayOptions(fast=True),
    )
    journal = Journal()
    assert Run(request).unrecorded([journal]).reason == ""
    return pd.DataFrame([each.row for each in journal.all(TrialFinished)]), journal


def test_boundary():
    trials, journal = run("boundary")
    assert len(trials) == sum(len(each.fired) for each in journal.all(PhaseEnded)) == 6
    assert trials.clean_change.any() and 150 < trials.first_visit_ms.median() < 450


def test_moving_window():
    trials, _ = run("moving_window")
    assert len(trials) == 6 and trials.words_per_minute.between(100, 350).all()
    assert trials.saccades.between(5, 18).all()


def test_antisaccade():
    trials, _ = run("antisaccade")
    pro, anti = (trials[trials.task == task] for task in ("look", "look_away"))
    assert len(pro) == len(anti) == 20 and (trials.gap_frames == 12).all()
    assert pro.correct.all() and 0.6 <= anti.correct.mean() < 1
    assert 130 < pro.latency_ms.median() < anti.latency_ms.median() - 40 < 300


def test_double_step():
    trials, _ = run("double_step")
    assert len(trials) == 18 and trials.shown_in_flight.all()
    assert (trials.flip_minus_landing_ms < 0).all() and 10 < trials.amplitude_deg.mean() < 12


def test_information_board():
    trials, _ = run("information_board")
    assert len(trials) == 5 and set(trials.choice) <= set("ABC")
    assert all(len(set(opened.split())) >= 8 for opened in trials.opened)
    assert trials.filter(like="seen_").sum(axis=1).between(3000, 20_000).all()
