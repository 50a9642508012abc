"""Tables as users bring them: saved another way, incomplete, or wrong."""

import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gazeserver.analysis.exclusions import Screening
from gazeserver.analysis.inputs import read_studies
from gazeserver.analysis.pipeline import Options, analyse
from gazeserver.analysis.regressions import Recipe, fit_model
from protocol.errors import InputError

BEHAVIOUR = Options(only=("behaviour",))


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def test_a_european_spreadsheet_sorted_another_way_gives_the_same_trials(few, tmp_path):
    table = few("exp2_data_fixed")
    clean = read_studies([saved(table, tmp_path / "clean.csv")])[0][0]
    messy = table.sort_values("Conf1").rename(columns=str.upper)
    messy["RESPONSE1"] = messy["RESPONSE1"].str.title()
    text = "My study\n\n" + messy.to_csv(index=False, sep=";", decimal=",") + ";;;\n"
    (tmp_path / "messy.csv").write_text(text, "utf-8-sig", newline="\r\n")
    assert_frame_equal(read_studies([tmp_path / "messy.csv"])[0][0].trials, clean.trials)


def test_headers_written_as_words_give_the_same_trials(few, tmp_path):
    table = few("exp2_data_free", 1)
    clean = read_studies([saved(table, tmp_path / "clean.csv")])[0][0]
    table.columns = table.columns.str.replace(r"(?<=[a-z])(?=[A-Z\d])", " ", regex=True)
    words = read_studies([saved(table, tmp_path / "words.csv")])[0][0]
    assert_frame_equal(words.trials, clean.trials)


def test_a_footnote_is_no_participant(few, tmp_path):
    table = few("exp1_main_data", 2).set_index("Participant")
    (tmp_path / "mine.csv").write_text(table.to_csv() + "Checked in May\n")
    assert set(read_studies([tmp_path / "mine.csv"])[0][0].trials.participant) == {"1", "2"}


def test_a_table_that_went_through_a_data_frame_gives_the_same_trials(data, tmp_path):
    original = data / "exp1_main_data.csv"
    copy = saved(pd.read_csv(original), tmp_path / "copy.csv")
    assert_frame_equal(*(read_studies([path])[0][0].trials for path in (copy, original)))


def test_without_the_phases_length_short_trials_are_not_said_to_be_absent(few, tmp_path):
    path = saved(few("exp2_data_free", 2).drop(columns="SamplingLength"), tmp_path / "mine.csv")
    rule = analyse([path], BEHAVIOUR).experiments[0].exclusions[-1]
    assert rule.note == f"Not applied. {path} has no column SamplingLength."


def test_whoever_lacks_a_partner_session_is_named(few, tmp_path):
    saved(few("exp2_data_free", 3), tmp_path / "free.csv")
    fixed = few("exp2_data_fixed", 3)
    saved(fixed.replace({"participant": {fixed.participant.iloc[0]: 99}}), tmp_path / "fixed.csv")
    (note,) = [note for note in analyse([tmp_path], BEHAVIOUR).notes if "one condition" in note]
    assert note.endswith(f": {fixed.participant.iloc[0]} (free), 99 (fixed).")


def test_the_main_tables_alone_are_not_screened_a_second_time(data):
    paths = [data / "exp2_data_free.csv", data / "exp2_data_fixed.csv"]
    result = analyse(paths, BEHAVIOUR).summary()
    assert result["experiments"][0]["participants"] == 18
    assert result["tests"]["sampling_bias"]["t"] == pytest.approx(3.164, abs=0.01)


def test_the_raw_tables_with_the_authors_list_give_the_published_accuracy(data):
    options = Options(("behaviour",), Screening(exclude=("6", "8", "12", "16", "23")))
    result = analyse(list(data.glob("rawdata*")), options).summary()
    assert result["tests"]["accuracy_gain_with_short_trials"]["t"] == pytest.approx(6.80, abs=0.01)
    assert "exposure_left_ms" in result["notes"][0]


def test_glam_input_tables_give_the_same_fits_as_the_main_ones(few, data, tmp_path):
    inputs = pd.read_csv(data / "glam/CP2020_GlamData_CP2020_exp2_2ndChoice_Free.csv")
    paths = (
        saved(inputs[inputs.subject == 1], tmp_path / "glam_Free.csv"),
        saved(few("exp2_data_free", 1), tmp_path / "main.csv"),
    )
    options = Options(("glam",), glam_method="ml")
    first, second = (analyse([path], options).summary()["glam"]["free"] for path in paths)
    assert first["gamma"] == pytest.approx(second["gamma"], abs=1e-4)


def test_a_missing_column_is_named_and_the_rest_still_runs(few, cli, tmp_path):
    path = saved(few("exp1_main_data").drop(columns="LeftTime"), tmp_path / "mine.csv")
    status, result, err = cli("analyze", path, "--out", tmp_path / "out")
    assert status == 0
    assert list(result["tests"]) == ["accuracy_gain"]
    assert "change_1" in result["models"]
    assert result["skipped"]["sampling_bias"] == f"{path} has no column LeftTime."
    assert err.count("has no column LeftTime") == 1
    assert "has no column LeftTime" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.filterwarnings("error")
def test_one_participant_in_one_condition_gets_what_can_be_done(few, cli, tmp_path):
    name = "=<script>alert(1)</script>"
    path = saved(few("exp2_data_free", 1).assign(participant=name), tmp_path / "one.csv")
    status, result, _ = cli("analyze", path, "--out", tmp_path, "--glam", "ml")
    assert status == 0
    assert result["glam"]["free"]["participants"] == 1
    assert result["skipped"]["accuracy_gain"].startswith("Too few participants: 1")
    assert result["skipped"]["change_of_mind"] == "There are no trials in the fixed condition."
    assert set(pd.read_csv(tmp_path / "tables/exp2_glam.csv").participant) == {f"'{name}"}


def test_a_name_stays_text_in_the_page(few, cli, tmp_path):
    table = few("exp1_main_data").astype({"Participant": str})
    path = saved(table.replace({"Participant": {"1": "<b>one"}}), tmp_path / "named.csv")
    cli("analyze", path, "--out", tmp_path, "--only", "behaviour", "--exclude", "<b>one, 2")
    assert "&lt;b&gt;one" in (tmp_path / "report.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "tables/exp1_participants.csv")) == 2


def test_a_fit_that_fails_is_reported_without_numbers(few, tmp_path):
    table = few("exp1_main_data")
    table = table.assign(Response1=(table.NonAbsDiff > 0).map({True: "left", False: "right"}))
    table.loc[table.DotDifference <= 4, "Response1"] = table.Response1.map(
        {"left": "right", "right": "left"}
    )
    study = read_studies([saved(table, tmp_path / "separated.csv")])[0][0]
    model = fit_model(study, Recipe("correct1 ~ dot_gap"))
    assert (model.converged, model.terms) == (False, {})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="Participant"), "has no column Participant"),
        (lambda t: t.assign(Response1="up"), "line 2: Response1 must be left or right, not 'up'"),
        (lambda t: t.assign(Conf1=t.Conf1 * 100), "line 2: Conf1 must lie between 0 and 1"),
        (lambda t: t.assign(RT2="slow"), "line 2: rt2 must be a number"),
        (lambda t: t.assign(Participant=""), "line 2: Participant is empty"),
        (lambda t: pd.concat([t, t]), "trial 1 of participant 1 more than once"),
        (lambda t: t[:0], "no trials"),
        (lambda t: t[["Participant", "Type"]], "not one of the authors' tables"),
    ],
)
def test_a_wrong_table_is_refused_with_the_cause(few, tmp_path, spoil, message):
    path = saved(spoil(few("exp1_main_data", 1)), tmp_path / "bad.csv")
    with pytest.raises(InputError, match=message):
        read_studies([path])


def test_nobody_is_counted_twice(few, tmp_path):
    path = saved(few("exp1_main_data", 2), tmp_path / "a.csv")
    assert len(read_studies([path, tmp_path])[0][0].trials) == 400
    saved(few("exp1_main_data", 1), tmp_path / "copy.csv")
    with pytest.raises(InputError, match="Participant 1 has free trials in both"):
        read_studies([tmp_path])


def test_a_main_table_that_disagrees_with_the_raw_one_is_refused(few, tmp_path):
    saved(few("exp2_data_free")[1:], tmp_path / "main.csv")
    saved(few("rawdata_exp2_free", 6), tmp_path / "raw.csv")
    with pytest.raises(InputError, match="hold different trials"):
        read_studies([tmp_path])


def test_bad_options_and_paths_get_one_line(few, cli, tmp_path):
    path = saved(few("exp1_main_data", 2), tmp_path / "a.csv")
    for arguments, message in [
        ((tmp_path / "absent", "--out", tmp_path), "does not exist"),
        ((path, "--out", path / "below"), "Cannot write into"),
        ((path, "--out", tmp_path, "--exclude", "99"), "no such participant"),
        ((path, "--out", tmp_path, "--exclude", "1,2"), "No trials are left"),
        ((path, "--out", tmp_path, "--only", "glam"), "Experiment 2 only"),
    ]:
        status, result, err = cli("analyze", *arguments)
        assert (status, result, err.count("\n")) == (2, None, 1)
        assert message in err


def test_without_the_extra_the_command_says_what_to_install(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "glmm", None)
    status, _, err = cli("analyze", tmp_path, "--out", tmp_path)
    assert (status, err.count("\n")) == (2, 1)
    assert 'pip install ".[analysis]"' in err
