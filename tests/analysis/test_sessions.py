"""From simulated sessions, run through the real paradigms, to results."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

from gazeserver.analysis.economic import EconomicModel
from gazeserver.analysis.figures.behaviour import change_by_time_shown
from gazeserver.analysis.inputs import read_studies
from gazeserver.analysis.sessions import design_of
from gazeserver.analysis.study import Study
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from protocol.codec import encode
from protocol.errors import InputError
from protocol.tracker import TrackerEvent
from replay.participant.policy import ConfirmationBias


def simulate(folder, paradigm, name, seed, bias=0.8, **request):
    request = {"trials": 21, "policy": ConfirmationBias(bias)} | request
    display = DisplayOptions(fast=True)
    run = Run(
        Request(
            paradigm=paradigm, participant=name, gaze="sim", seed=seed, display=display, **request
        )
    )
    assert not run.into(folder).reason
    return folder


def journal_of(folder):
    return closing(sqlite3.connect(folder / "session.sqlite"))


@pytest.mark.filterwarnings("error")
def test_a_planted_bias_is_recovered_from_free_and_fixed_sessions(cli, tmp_path):
    for seed, (name, condition) in enumerate((n, c) for n in "abcd" for c in ("free", "fixed")):
        simulate(tmp_path / name / condition, f"kaanders-exp2-{condition}", name, seed, trials=27)
    simulate(tmp_path / "demo", "demo", "a", 0, trials=1)
    status, result, _ = cli("analyze", tmp_path, "--out", tmp_path / "out", "--glam", "ml")
    assert (status, result["experiments"][0]["source"]) == (0, "simulated sessions")
    assert result["notes"] == [
        f"Passed over: {tmp_path / 'demo'} is a session of demo, which is not one of the study's "
        "paradigms."
    ]
    assert result["glam"]["fixed"]["participants"] == 4
    assert {"sampling_looked", "change_of_mind_looked"} < set(result["models"])

    stored = pd.concat({n: pd.read_csv(tmp_path / n / "free/trials.csv") for n in "abcd"})
    stored = stored[stored.sampling_ms != 3000]
    for test, measure in (("sampling_bias", "seen"), ("sampling_bias_looked", "looked")):
        chosen = stored.apply(lambda row, of=measure: row[f"{of}_{row.choice1}_ms"], axis=1)
        share = (chosen / stored.sampling_ms).groupby(level=0).mean().mean()
        assert result["tests"][test]["means"][0] == approx(share)
        assert result["tests"][test]["t"] > 3.2


def test_no_bias_is_found_where_none_was_planted(cli, tmp_path):
    for seed in range(4):
        simulate(tmp_path / str(seed), "kaanders-exp2-free", str(seed), seed, bias=0)
    test = cli("analyze", tmp_path, "--out", tmp_path, "--only", "behaviour")[1]["tests"]
    assert test["sampling_bias"]["p"] > 0.001  # Strict enough that chance alone passes.
    assert test["sampling_bias"]["means"][0] == approx(test["sampling_bias"]["means"][1], abs=0.08)


def test_experiment_1_goes_by_the_time_shown_and_leaves_out_practice(tmp_path):
    settings = {"practice_trials": 2, "blocks": 1, "block_trials": 20}
    policy = EconomicModel(theta=1).chosen_share
    simulate(tmp_path, "kaanders-exp1", "p", 0, trials=None, settings=settings, policy=policy)
    study = read_studies([tmp_path / "trials.csv"])[0][0]
    stored = pd.read_csv(tmp_path / "trials.csv")
    assert (study.experiment, len(study.trials)) == (1, 20)
    assert list(study.trials.exposure_left_ms) == approx(list(stored.shown_left_ms[-20:]))
    times = study.select("chosen_ms", "total_exposure").sum(numeric_only=True)
    assert times.chosen_ms / times.total_exposure == approx(policy(0.5), abs=0.08)


def test_sessions_that_must_not_be_pooled_are_refused(few, tmp_path):
    first = simulate(tmp_path / "first", "kaanders-exp2-free", "p", 0, trials=2)
    second = shutil.copytree(first, tmp_path / "second")
    with pytest.raises(InputError, match="Participant p has free trials in both"):
        read_studies([tmp_path])
    with journal_of(second) as journal, journal:
        journal.execute("UPDATE description SET json = json_set(json, '$.gaze', 'mouse')")
    with pytest.raises(InputError, match=r"mix simulated sessions .* and sessions with the mouse"):
        read_studies([tmp_path])
    few("exp2_data_free").to_csv(tmp_path / "theirs.csv")
    with pytest.raises(InputError, match=r"mix simulated sessions .* and the authors' tables"):
        read_studies([first, tmp_path / "theirs.csv"])


def test_an_edited_trials_table_is_read_and_what_it_lacks_is_named(cli, tmp_path):
    path = simulate(tmp_path, "kaanders-exp2-free", "p", 0, trials=6) / "trials.csv"
    pd.read_csv(path)[1:].drop(columns="seen_left_ms").to_csv(path, sep=";", decimal=",")
    _, result, err = cli("analyze", tmp_path, "--out", tmp_path / "out", "--only", "behaviour")
    assert result["skipped"]["sampling_bias"] == f"{path} has no column seen_left_ms."
    assert "has 5 main trials, but the session finished 6" in err
    path.write_text(path.read_text() + path.read_text().splitlines()[-1])
    with pytest.raises(InputError, match="trial 6 of participant p more than once"):
        read_studies([tmp_path])


def test_the_hosts_mouse_is_no_real_session_and_a_broken_one_is_named(tmp_path):
    real = simulate(tmp_path / "real", "kaanders-exp2-free", "p", 0, trials=2)
    with journal_of(real) as journal, journal:
        journal.execute("UPDATE description SET json = json_set(json, '$.gaze', 'eyelink')")
    mouse = shutil.copytree(real, tmp_path / "mouse")
    with journal_of(mouse) as journal, journal:
        event = encode(TrackerEvent("tracker", 0, {"mouse_simulation": True}))
        journal.execute("INSERT INTO entries VALUES (NULL, 1, 0, 1, 'TrackerEvent', ?)", [event])
        journal.execute("DELETE FROM entries WHERE kind = 'Finished'")
    with pytest.raises(InputError, match=r"mix sessions with the mouse .* and real sessions"):
        read_studies([tmp_path])
    assert read_studies([real])[1] == []
    assert read_studies([mouse])[1] == [f"{mouse} stopped early, after 2 main trials."]


def test_another_sessions_table_is_not_counted_twice(tmp_path):
    first, second = (
        simulate(tmp_path / n, "kaanders-exp2-free", n, int(n), trials=3) for n in "12"
    )
    rounded = pd.read_csv(first / "trials.csv").round()
    rounded.loc[0, "rt1_ms"] = 5
    rounded.to_csv(first / "trials.csv")
    assert len(read_studies([tmp_path])[0][0].trials) == 6
    shutil.copy(first / "trials.csv", second)
    with pytest.raises(InputError, match="another session's table"):
        read_studies([tmp_path])
    (second / "trials.csv").unlink()
    with pytest.raises(InputError, match="--resume, which writes it anew"):
        read_studies([tmp_path])


def test_a_search_follows_links_and_names_what_is_odd(tmp_path):
    data, paradigm = tmp_path / "data", "kaanders-exp2-free"
    simulate(tmp_path / "elsewhere", paradigm, "1", 1, trials=2)
    simulate(data / "2", paradigm, "2", 2, trials=2, faults="blinks=60x500")
    simulate(data / "pilot", paradigm, "3", 3, trials=1, settings={"first_viewing_ms": 900})
    (data / "1").symlink_to(tmp_path / "elsewhere")
    (data / "loop").symlink_to(data)
    (data / "notes.txt").write_text("2 wears glasses", encoding="utf-16")
    (study,), (passed_over, lost, settings) = read_studies([data, data / "2"])
    assert list(study.trials.participant) == list("11223")
    assert passed_over.startswith(f"Passed over: {data / 'notes.txt'} is not UTF-8")
    sums = pd.read_csv(data / "2/trials.csv")[["no_gaze_ms", "sampling_ms"]].sum()
    assert lost.startswith(f"{data / '2'} has no gaze for {sums.no_gaze_ms / sums.sampling_ms:.0%}")
    assert settings.endswith("pilot: --trials is 1, not 2; first_viewing_ms is 900.0, not 500.0.")


def test_a_study_in_which_everyone_is_yoked_is_not_odd(tmp_path):
    for name in "12":
        free = simulate(tmp_path / name / "free", "kaanders-exp2-free", name, int(name), trials=1)
        yoke = {"yoke": str(free)}
        simulate(tmp_path / name / "fixed", "kaanders-exp2-fixed", name, 0, trials=1, settings=yoke)
    assert read_studies([tmp_path])[1] == []


def test_yoked_shares_are_plotted_in_bins():
    shown_ms = pd.Series(range(2400, 2600, 10), dtype=float)
    trials = pd.DataFrame({"shown_left_ms": shown_ms, "shown_right_ms": 0, "left2": [0, 1] * 10})
    trials = trials.assign(participant="p", condition="fixed", left1=1, sampling_ms=5000)
    change_by_time_shown(Study(2, "", trials), figure := Figure())
    assert figure.axes[0].lines[0].get_xydata().tolist() == [approx([0.5, 0.5])]


def test_a_copy_of_a_built_in_is_known_by_its_name():
    assert design_of(r"C:\exp1\My_Exp2_Fixed.py") == (2, "fixed")
    assert design_of("/lab/exp2-free/exp12.py") is None
