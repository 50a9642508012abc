import csv
import os
import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from subprocess import run
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeserver import assert_verifies, load
from gazeserver.session.journal import open_journal
from gazeserver.session.store import open_store
from protocol.errors import InputError
from protocol.records import Page
from replay.participant.policy import ConfirmationBias
from tests.scenario import GAZESERVER, gazeserver, samples_at
from tests.session.killing import kill_and_resume, sheet_rows
from tests.session.lab import AWKWARD, PARADIGM, edited, lab_run

RUN = "run", PARADIGM, "--participant", 7, "--gaze", "sim", "--fast", "--seed", 1
CARRIED = ["trial", "number", "card"]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in ("session.sqlite", "trials.csv")}


def test_a_session_is_never_overwritten(copy):
    before = contents(copy)
    refused = gazeserver(*RUN, "--out", copy)
    assert refused.returncode == 2 and "already holds a session" in refused.stderr
    assert contents(copy) == before


def test_a_complete_session_is_not_resumed(copy):
    before = contents(copy)["trials.csv"]
    with pytest.raises(InputError, match="is complete"):
        lab_run(participant=AWKWARD).into(copy, resume=True)
    assert contents(copy)["trials.csv"] == before


def test_a_second_run_on_a_folder_is_refused(crashed):
    with open_store(crashed, resume=True):
        refused = gazeserver(*RUN, "--out", crashed, "--resume")
    assert refused.returncode == 2 and "Another run is writing" in refused.stderr
    assert len(load(crashed).segments) == 1


def test_resuming_after_a_mend_carries_on_and_keeps_the_broken_attempt(resumed, whole):
    trials = load(resumed).trials
    pd.testing.assert_frame_equal(trials[CARRIED], load(whole).trials[CARRIED])
    assert list(trials.attempt) == [1, 1, 1, 2, 1, 1]
    assert list(trials.points) == list((1000 + trials.correct).cumsum())
    assert trials.level[3] == load(whole).trials.level[3]
    assert [row["trial"] for row in sheet_rows(resumed)] == list("123456")
    assert (resumed / "attempts.csv").read_text().splitlines()[1] == "4,1,The session broke off."


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"settings": {"cards": 7}}, "setting cards was 6 and is now 7"),
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"participant": "8"}, "participant was '7' and is now '8'"),
        ({"policy": ConfirmationBias(0)}, "simulated participant was .*0.3"),
        ({"trials": 9}, "trials was None and is now 9"),
    ],
)
def test_resuming_with_a_change_is_refused_by_name(crashed, change, named):
    with pytest.raises(InputError, match=named):
        lab_run(**change).into(crashed, resume=True)
    assert len(load(crashed).segments) == 1


def test_a_mended_paradigm_may_gain_a_setting(crashed, tmp_path):
    mended = edited(tmp_path, "    cards: int = 6\n", "    cards: int = 6\n    new: int = 1\n")
    assert not lab_run(mended, settings={"new": 5}).into(crashed, resume=True).reason
    assert load(crashed).segments[2].settings["new"] == 5
    assert_verifies(crashed, mended)


def test_a_failure_before_the_first_screen_does_not_block_the_retry(tmp_path):
    with pytest.raises(InputError, match="NameError"):
        lab_run(edited(tmp_path, "radius_deg = 4", "radius_deg = typo")).into(tmp_path / "out")
    assert not lab_run(seed=5).into(tmp_path / "out").reason
    assert list(load(tmp_path / "out").trials.attempt) == [1] * 6


def test_a_failure_after_the_first_screen_blocks_it(tmp_path):
    with pytest.raises(InputError, match="NameError"):
        lab_run(edited(tmp_path, "< 0.7", "< typo")).into(tmp_path / "out")
    with pytest.raises(InputError, match="already holds a session"):
        lab_run().into(tmp_path / "out")


def test_awkward_texts_stay_text(whole):
    assert {(r["participant"], r["remark"]) for r in sheet_rows(whole)} == {(f"'{AWKWARD}",) * 2}
    assert set(load(whole).trials.participant) == {AWKWARD}
    assert [path.name for path in whole.parent.iterdir()] == [whole.name]


def test_a_spreadsheet_that_holds_the_table_stops_nothing(tmp_path, monkeypatch, caplog):
    def held_as_on_windows(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", held_as_on_windows)
        assert not lab_run().into(tmp_path).reason
    assert "lacks its last rows" in caplog.text
    with pytest.raises(InputError, match="is complete"):
        lab_run().into(tmp_path, resume=True)
    assert len(sheet_rows(tmp_path)) == 6


def test_a_table_edited_before_resuming_is_kept(crashed):
    with (crashed / "trials.csv").open("a", newline="") as file:
        csv.writer(file).writerow(["sneezed in trial 3"])
    lab_run().into(crashed, resume=True)
    assert "sneezed" in (crashed / "trials.before-segment-2.csv").read_text()
    assert len(sheet_rows(crashed)) == 6


def test_a_table_kept_by_a_refused_resumption_is_not_replaced_by_the_next(crashed):
    for note in "sneezed", "coughed":
        (crashed / "trials.csv").write_text(note)
        with pytest.raises(InputError, match="seed"):
            lab_run(seed=987).into(crashed, resume=True)
    assert {file.read_text() for file in crashed.glob("trials.before*")} == {"sneezed", "coughed"}


def test_a_users_own_table_of_the_same_name_is_kept(tmp_path):
    (tmp_path / "attempts.csv").write_text("mine")
    lab_run().into(tmp_path)
    assert (tmp_path / "attempts.before-segment-1.csv").read_text() == "mine"


def test_a_nearly_full_disk_is_refused_at_the_start(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2_000_000))
        with pytest.raises(InputError, match="has 2 MB free"):
            lab_run().into(tmp_path)
    assert not (tmp_path / "session.sqlite").exists()


def test_a_disk_that_fills_up_ends_the_session_with_all_earlier_trials(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    ended = gazeserver(*RUN, "--set", "cards=60", "--out", tmp_path, preexec_fn=limit_files)
    assert ended.returncode == 1 and "Cannot write" in ended.stderr and "--resume" in ended.stderr
    assert "Traceback" not in ended.stderr
    kept = sheet_rows(tmp_path)
    assert 0 < len(kept) == len(load(tmp_path).trials) < 60
    lab_run(settings={"cards": 60}).into(tmp_path, resume=True)
    assert sheet_rows(tmp_path)[: len(kept)] == kept and len(sheet_rows(tmp_path)) == 60
    assert_verifies(tmp_path, PARADIGM)


def test_a_read_only_folder_is_refused_and_can_still_be_read(crashed):
    def as_a_user(*arguments):
        """In a user namespace of its own, root too has only an owner's rights."""
        prefix = ["unshare", "--user"] if os.geteuid() == 0 else []
        return run([*prefix, *GAZESERVER, *map(str, arguments)], capture_output=True, text=True)

    before = contents(crashed)
    for path in *crashed.iterdir(), crashed:
        path.chmod(0o555)
    for arguments in (crashed, "--resume"), (crashed / "new",):
        refused = as_a_user(*RUN, "--out", *arguments)
        assert refused.returncode == 2 and "Cannot write to" in refused.stderr
    assert as_a_user("verify", crashed, "--paradigm", PARADIGM).returncode == 0
    assert contents(crashed) == before


@pytest.mark.parametrize("kept_share", [0.35, 0.7, 0.999])
def test_a_torn_last_write_loses_only_itself(tmp_path, kept_share):
    live, torn = tmp_path / "live", tmp_path / "torn"

    class PowerCut:
        def take(self, page):
            if not torn.exists() and len(load(live).trials) == 4:
                shutil.copytree(live, torn, ignore=shutil.ignore_patterns("*-shm", "*.csv"))

    lab_run().into(live, readers=[PowerCut()])
    log = torn / "session.sqlite-wal"
    os.truncate(log, int(log.stat().st_size * kept_share))
    survived = len(load(torn).trials)
    assert 4 * kept_share - 2 < survived <= 4
    lab_run().into(torn, resume=True)
    assert sheet_rows(torn)[:survived] == sheet_rows(live)[:survived]
    pd.testing.assert_frame_equal(load(torn).trials[CARRIED], load(live).trials[CARRIED])
    assert_verifies(torn, PARADIGM)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_a_damaged_journal_is_named_and_left_alone(crashed, damage):
    (crashed / "session.sqlite").write_bytes(damage((crashed / "session.sqlite").read_bytes()))
    before = contents(crashed)
    for use in load, lambda folder: lab_run().into(folder, resume=True):
        with pytest.raises(InputError, match="is damaged"):
            use(crashed)
    assert contents(crashed) == before


def test_a_later_format_is_refused(crashed):
    with closing(sqlite3.connect(crashed / "session.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    for use in load, lambda folder: lab_run().into(folder, resume=True):
        with pytest.raises(InputError, match="format 2"):
            use(crashed)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0, 1, 20, 2000, 4096, 9000]), max_size=8))
def test_samples_come_back_whatever_the_pages(whole, tmp_path_factory, sizes):
    folder, model = tmp_path_factory.mktemp("pages"), load(whole)
    samples = samples_at(np.arange(2 * sum(sizes)).reshape(-1, 2))
    with open_store(folder, resume=False) as store:
        store.begin(model.description, model.segments[1])
        for page in np.split(samples, np.cumsum(sizes, dtype=int)):
            store.take(Page(page.tobytes(), ()))
    with open_journal(folder) as journal:
        assert journal.all_samples(1).tobytes() == samples.tobytes()


def test_killed_sessions_resume_and_verify(tmp_path):
    plan = [("all", 0.7, False), ("renderer", 0.2, False), ("loop", 0.5, False)]
    assert None not in kill_and_resume(tmp_path / "session", 3, plan)
    assert load(tmp_path / "session").trials.attempt.max() > 1
