"""A paradigm's plans or pictures, edited between a session and its resumption or its checks."""

import hashlib
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gazeserver import Block, Circle, assert_verifies, load
from gazeserver.app.sessions.reporting import write_report
from gazeserver.app.sessions.verifying import verify
from gazeserver.paradigm.outline import outline_of
from protocol.errors import InputError
from tests.scenario import gazeserver
from tests.session.lab import PARADIGM, edited, lab_run

CARDS = "design.settings.cards).tolist())"


def report_of(folder):
    write_report(folder, folder / "report.html", lambda: None)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (".tolist()", ".tolist()[::-1]", r"plan 1 of block 1 was \d and is now \d"),
        ("    return [B", "    design.random.random()\n    return [B", "plan . of block 1"),
        (".tolist()", ".tolist() * 2", r"had \[6\] trials and now have \[12\]"),
        (CARDS, f"{CARDS}, Block([1])", "were 1 blocks and are now 2"),
    ],
)
def test_other_plans_are_refused(crashed, tmp_path, old, new, said):
    with pytest.raises(InputError, match=said):
        lab_run(edited(tmp_path, old, new)).into(crashed, resume=True)
    assert not lab_run().into(crashed, resume=True).reason
    assert sorted(load(crashed).trials.card) == list(range(6))


def test_a_mended_plan_can_be_accepted_on_record(crashed, tmp_path):
    mended = edited(tmp_path, ".tolist()", ".tolist()[:5] + [9]")
    options = "--participant", "7", "--gaze", "sim", "--fast", "--out", crashed, "--resume"
    assert gazeserver("run", mended, *options, "--accept-edits").returncode == 0
    assert load(crashed).trials.card[5] == 9
    assert "plan 6 of block 1" in report_of(crashed)


def test_a_session_stored_without_its_plans_resumes_with_a_warning(crashed, caplog):
    with closing(sqlite3.connect(crashed / "session.sqlite")) as database, database:
        database.execute("UPDATE segments SET json = json_remove(json, '$.outline')")
    assert not lab_run().into(crashed, resume=True).reason
    assert "no record of its plans" in caplog.text


def test_plans_in_the_order_of_a_set_are_refused_at_the_start(tmp_path):
    unordered = edited(tmp_path, f"design.random.permutation({CARDS}", "set('abcdefghijklmn'))")
    options = "--participant", "7", "--gaze", "sim", "--display", "virtual", "--out", tmp_path / "o"
    varying = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}
    done = gazeserver("run", unordered, *options, env=varying)
    assert done.returncode == 2 and "sort what comes from a set" in done.stderr


@dataclass
class Card:
    value: object


class Plain:
    def __init__(self, value):
        self.value, self.itself = value, self


@pytest.mark.parametrize(
    "plan",
    [
        lambda n: {"long": "x" * 500 + str(n), (1, 2): None},
        lambda n: Card({"a", "b", n}),
        lambda n: np.insert(np.zeros(5000), 2500, n),
        lambda n: pd.DataFrame({"a": [*range(99), n, *range(99)]}),
        lambda n: pd.Series({"a": n, "b": "c"}),
        lambda n: Circle((0, 0), n),
        lambda n: (report_of, load)[n - 1],
        Plain,
    ],
)
def test_plans_of_any_kind_differ_just_when_their_content_does(plan):
    plans = [plan(1), plan(1), plan(2)]
    one, same, other = outline_of([Block(plans)], PARADIGM.parent)[0].plans
    assert one == same != other and len(one) <= 80


def test_plans_may_move_with_their_folder():
    here, there = (outline_of([Block([Path(at, "a.png")])], Path(at)) for at in ("/here", "/there"))
    assert here == there


PICTURES = """
from pathlib import Path
from PIL import Image as Pillow
from gazeserver import *
async def trial(rig, plan):
    for level in {levels}:
        Pillow.new("L", (4, 4), level).save(Path(__file__).with_name("noise.png"))
        await rig.show(Image("noise.png"), 50)
    await rig.show(Image("face.png"), 50)
    assert plan < {stops_at}
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block(range(4))])
"""


def paint(path, level):
    Image.new("L", (4, 4), level).save(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def broken_off(folder, levels="()"):
    """Two trials are finished, and the bug is mended."""
    (file := folder / "faces.py").write_text(PICTURES.format(levels=levels, stops_at=2))
    with pytest.raises(InputError, match="AssertionError"):
        lab_run(file).into(folder / "out")
    file.write_text(PICTURES.format(levels=levels, stops_at=9))
    return file, folder / "out"


def test_a_replaced_picture_is_named_by_resume_verify_and_report(tmp_path):
    first = paint(tmp_path / "face.png", 1)
    file, out = broken_off(tmp_path)
    assert_verifies(out, file)
    assert "face.png" not in report_of(out)

    second = paint(tmp_path / "face.png", 2)
    with pytest.raises(AssertionError, match=r"trial 1.*content of face\.png"):
        assert_verifies(out, file)
    assert "No longer what the participant saw: face.png" in report_of(out)
    with pytest.raises(InputError, match=r"content of face\.png .*--accept-edits"):
        lab_run(file).into(out, resume=True)

    lab_run(file, accept_edits=True).into(out, resume=True)
    assert list(load(out).stimuli.query("finished and trial > 0").sha256) == [
        *(first, first, second, second)
    ]
    assert "more than one content: face.png" in report_of(out)


def test_verify_says_which_pictures_it_could_not_compare(tmp_path):
    paint(tmp_path / "face.png", 1)
    file, out = broken_off(tmp_path)
    (verdict,) = verify(out, shutil.copy(file, out))
    assert not verdict.difference and "not compared: face.png" in verdict.describe()


def test_pictures_that_a_paradigm_draws_itself_are_no_edit(tmp_path):
    paint(tmp_path / "face.png", 1)
    file, out = broken_off(tmp_path, "(plan, plan + 100)")
    assert not lab_run(file).into(out, resume=True).reason
    assert load(out).stimuli.query("text == 'noise.png'").sha256.nunique() == 8
    assert_verifies(out, file)


def test_a_setting_that_was_gained_at_one_resumption_is_held_at_the_next(crashed, tmp_path):
    buggy = tmp_path / PARADIGM.name
    buggy.write_text(
        buggy.read_text().replace("    cards: int", "    new: int = 1\n    cards: int")
    )
    with pytest.raises(InputError, match="ZeroDivisionError"):
        lab_run(buggy).into(crashed, resume=True)
    with pytest.raises(InputError, match="setting new was 1 and is now 2"):
        lab_run(buggy, settings={"new": 2}).into(crashed, resume=True)


def test_sets_of_texts_in_settings_and_state_are_the_same_in_another_process(tmp_path):
    words = 'words: set[str] = set("abcdefghijklmn")'
    text = PARADIGM.read_text().replace("    points: int", f"    {words}\n    points: int")
    (file := tmp_path / "sets.py").write_text(
        text.replace("    cards:", f"    {words}\n    cards:")
    )
    lab_run(file, trials=1).into(tmp_path / "out")
    assert load(tmp_path / "out").settings["words"] == list("abcdefghijklmn")
    assert gazeserver("verify", tmp_path / "out", "--paradigm", file).returncode == 0
