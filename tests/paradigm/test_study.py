"""The built-in experiments, played by the simulated participant."""

import math

import numpy as np
import pandas as pd
import pytest

import gazeserver
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from gazeserver.experiments.exp2 import session_order
from gazeserver.experiments.rewards import bonus_pounds, points
from protocol.display import Scene
from protocol.errors import InputError
from protocol.marks import Dots
from protocol.records import PhaseEnded, TrialFinished
from replay.participant.policy import ConfirmationBias
from tests.scenario import Journal


def prepare(paradigm, bias=0.3, seed=1, refresh_hz=60, **options):
    display = DisplayOptions(fast=True, refresh_hz=refresh_hz)
    common = {"participant": "1", "gaze": "sim", "policy": ConfirmationBias(bias), "seed": seed}
    return Run(Request(paradigm=f"kaanders-{paradigm}", display=display, **common, **options))


def simulate(paradigm, **options):
    journal = Journal()
    journal.result = prepare(paradigm, **options).unrecorded([journal])
    assert not journal.result.reason
    return pd.DataFrame([each.row for each in journal.all(TrialFinished)]), journal


@pytest.fixture(scope="module")
def free():
    return simulate("exp2-free", bias=0.5)


def bias_t(trials):
    lead_ms = (trials.seen_left_ms - trials.seen_right_ms) * np.where(
        trials.choice1 == "left", 1, -1
    )
    return lead_ms.mean() / lead_ms.sem()


def test_the_free_session_follows_the_study(free):
    trials, journal = free
    main = trials[trials.practice == 0]
    assert (len(trials), len(main)) == (210, 189)
    assert main.groupby(["block", "sampling_ms"]).size().tolist() == [7] * 27
    assert ((trials.dots_left == 50) ^ (trials.dots_right == 50)).all()
    assert main.correct1.mean() == pytest.approx(0.71, abs=0.05)
    assert main.correct2.mean() > main.correct1.mean()
    assert (main.seen_left_ms <= main.looked_left_ms).all()
    assert (main.shown_left_ms + main.shown_right_ms <= main.sampling_ms + 1e-3).all()
    assert journal.result.summary["points"] == main.points.sum()
    names = [phase.name for phase in journal.all(PhaseEnded) if phase.name != "instructions"][:12]
    assert names[::2] == ["fixation"] * 6
    assert names[1::2] == [
        *("first viewing", "choice 1", "confidence 1", "sampling", "choice 2", "confidence 2")
    ]


def test_the_staircase_and_points_can_be_recomputed_from_the_table(free):
    difference, run = 10, 0
    for trial in free[0].itertuples():
        assert abs(trial.dots_left - trial.dots_right) == difference
        more = "left" if trial.dots_left > trial.dots_right else "right"
        run = run + 1 if trial.choice1 == more else 0
        difference, run = max(1, difference + {0: 1, 1: 0, 2: -1}[run]), run % 2
        answers = (trial.choice1, trial.confidence1), (trial.choice2, trial.confidence2)
        earned = [50 + (rating if side == more else -rating) / 2 for side, rating in answers]
        assert trial.points == sum(map(math.floor, earned))


def test_both_viewings_show_the_same_dots_in_the_recorded_number(free):
    trials, journal = free
    first, second = (
        {layer.name: mark for layer in scene.layers for mark in layer.marks if type(mark) is Dots}
        for scene in [s for s in journal.all(Scene) if s.name in ("first viewing", "sampling")][:2]
    )
    assert first == second
    assert len(first["left"].centers) == trials.dots_left[0]


def test_a_planted_bias_shows_in_the_ledger_and_none_shows_none(free):
    assert bias_t(free[0]) > 5
    assert abs(bias_t(simulate("exp2-free", bias=0, trials=189)[0])) < 2.5


def test_the_same_seed_gives_the_same_trials():
    first, again, other = (simulate("exp2-free", seed=seed, trials=4)[0] for seed in (5, 5, 6))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("seed", range(5))
def test_the_fixed_design_is_balanced(seed):
    paradigm = prepare("exp2-fixed").loaded.paradigm
    design = gazeserver.Design(paradigm.settings(), np.random.default_rng(seed), "1", None)
    plans = [plan for block in paradigm.blocks(design)[1:] for plan in block.plans]
    cells = pd.crosstab(
        [[p.sampling_ms for p in plans], [dict(p.schedule)["left"] / p.sampling_ms for p in plans]],
        pd.Series([p.schedule[0][0] for p in plans]),
    )
    assert sorted(cells.index) == [(t, s) for t in (3000, 5000, 7000) for s in (0.25, 0.5, 0.75)]
    assert np.sort(cells.to_numpy()).tolist() == [[10, 11]] * 9


@pytest.mark.parametrize("refresh_hz", [60, 120, 144])
def test_every_fixed_schedule_is_exact_to_the_frame(refresh_hz):
    trials, _ = simulate("exp2-fixed", refresh_hz=refresh_hz, trials=42)
    assert trials.groupby(["sampling_ms", "planned_left_ms"]).ngroups == 9
    for side in "left", "right":
        assert np.allclose(trials[f"shown_{side}_ms"], trials[f"planned_{side}_ms"], atol=1e-3)


def test_gating_shortens_the_fixed_exposures():
    trials, _ = simulate("exp2-fixed", trials=3, settings={"gate_on_gaze": True})
    assert (trials.shown_left_ms < trials.planned_left_ms - 50).all()


def test_a_yoked_session_shows_exactly_what_the_free_one_did(tmp_path):
    prepare("exp2-free", trials=5).into(tmp_path / "free")
    yoke = {"yoke": str(tmp_path / "free")}
    prepare("exp2-fixed", seed=2, trials=5, settings=yoke).into(tmp_path / "yoked")
    tables = (gazeserver.load(tmp_path / name).exposures for name in ("free", "yoked"))
    first, second = (
        table[table.phase == "sampling"][["trial", "aoi", "start_ms", "end_ms"]].round(2)
        for table in tables
    )
    assert len(first) > 10
    assert first.to_numpy().tolist() == second.to_numpy().tolist()


def test_experiment_1_goes_through_its_stages():
    trials, _ = simulate("exp1")
    calibration, main = trials[trials.stage == "calibration"], trials[trials.practice == 0]
    assert abs(calibration.dots_left[0] - calibration.dots_right[0]) == 20
    assert calibration.choice2.isna().all()
    assert 8 < len(calibration) < 100
    assert ((trials.stage == "practice").sum(), len(main)) == (10, 200)
    assert (main.shown_left_ms + main.shown_right_ms).between(3000, 4000).all()
    assert main.correct1.mean() == pytest.approx(0.71, abs=0.05)


def test_patches_shown_together_are_both_looked_at_and_have_no_first():
    trials, _ = simulate("exp1", trials=8, settings={"first_viewing_together": True})
    assert trials.first_shown.isna().all()
    assert (trials[["first_looked_left_ms", "first_looked_right_ms"]].mean() > 150).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_difference", 50),
        ("patch_x_deg", 5),
        ("patch_radius_deg", 7),
        ("dot_deg", 15),
        ("fixation_hold_ms", 10_000),
        ("chosen_color", "blurple"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(name, value):
    with pytest.raises(InputError, match=name):
        prepare("exp2-free", settings={name: value})


def test_points_and_bonus():
    assert [points(True, 80, "linear"), points(False, 20, "linear")] == [90, 40]
    assert [points(True, 80, "quadratic"), points(False, 20, "quadratic")] == [96, 96]
    assert [bonus_pounds(total, 3780, 6) for total in (3968, 3969, 40_000)] == [1.0, 1.1, 6]


def test_session_order_alternates_with_the_participants_number():
    assert [session_order(each)[0] for each in ("P01", "P02", "s2-13")] == ["free", "fixed", "free"]


def test_experiment_1_counts_switches_by_key_though_it_has_gaze(tmp_path):
    prepare("exp1", trials=3, faults="noise=200").into(tmp_path)
    session = gazeserver.load(tmp_path)
    by_key, by_gaze = (
        table.query("phase == 'sampling'").groupby("trial").aoi.agg(lambda a: sum(a != a.shift()))
        for table in (session.exposures, session.visits)
    )
    assert list(session.trials.switches) == list(by_key - 1) != list(by_gaze - 1)
