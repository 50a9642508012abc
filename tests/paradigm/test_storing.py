"""What a paradigm keeps between trials comes back as it was, or is refused by name."""

import sqlite3
from contextlib import closing

import pytest

from gazeserver import assert_verifies, dry_run, load
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from protocol.errors import InputError

PARADIGM = """\
import dataclasses, numpy as np, pandas as pd
from gazeserver import *
@dataclasses.dataclass
class Score:
    rt: float
class Inner(State):
    counts: dict = {{}}
class Mine(State):
    x: {field}
async def trial(rig, plan):
    await rig.show(None, 20)
    before, state = repr(rig.state.x), rig.state
    {change}
    return {{"before": before, "materials": repr(rig.materials)}}
paradigm = Paradigm(
    trial=trial, blocks=lambda _: [Block([1, 2])], state=Mine, materials=lambda _: {materials}
)
"""


def write(folder, field="int = 0", change="pass", materials="None"):
    file = folder / "mine.py"
    file.write_text(PARADIGM.format(field=field, change=change, materials=materials))
    return file


@pytest.mark.parametrize(
    ("field", "change", "kept"),
    [
        ("int = 0", "state.x += np.int64(3) == 3", "1"),
        ("list[int] = []", "state.x = np.arange(2)", "[0, 1]"),
        ("dict[int, bool] = {}", "state.x[np.int64(3)] = np.True_", "{3: True}"),
        ("Inner = Inner()", "state.x.counts['a'] = np.int64(1)", "Inner(counts={'a': 1})"),
        ("list[tuple[int, float]] = []", "state.x.append((1, np.nan))", "[(1, nan)]"),
        ("list[Score] = []", "state.x.append(Score(np.nan))", "[Score(rt=nan)]"),
    ],
)
def test_the_next_trial_gets_what_this_one_kept(tmp_path, field, change, kept):
    assert dry_run(write(tmp_path, field, change)).before[1] == kept


@pytest.mark.parametrize(
    ("field", "change", "said"),
    [
        ("dict = {}", "state.x[3] = state.x.get(3, 0) + 1", "key 3 .*full type"),
        ("Inner = Inner()", "state.x.counts[True] = 1", "key True"),
        ("list = []", "state.x.append((1, 2))", r"\(1, 2\) would come back as \[1, 2\]"),
        ("int = 0", "state.x += 0.5", "holds 0.5, which does not fit its type"),
    ],
)
def test_state_that_would_not_come_back_is_refused(tmp_path, field, change, said):
    with pytest.raises(InputError, match=rf"mine\.py: .*rig\.state\.x .*{said}"):
        dry_run(write(tmp_path, field, change))


def test_a_session_stored_without_that_check_resumes_and_verifies(tmp_path):
    def run(change, resume):
        file, fast = write(tmp_path, "list = []", change), DisplayOptions(fast=True)
        request = Request(paradigm=str(file), participant="p", gaze="sim", display=fast)
        Run(request).into(tmp_path / "out", resume)

    with pytest.raises(InputError, match="ZeroDivision"):
        run("1 / (plan - 2)", resume=False)
    with closing(sqlite3.connect(tmp_path / "out" / "session.sqlite")) as database, database:
        database.execute("UPDATE description SET json = json_remove(json, '$.plan.checks_state')")
    run("state.x += [(1, 2)] * (plan - 1)", resume=True)
    assert load(tmp_path / "out").is_complete
    assert_verifies(tmp_path / "out", tmp_path / "mine.py")


def test_materials_may_hold_numpy_values_but_no_table(tmp_path):
    trials = dry_run(write(tmp_path, materials="{'n': np.int64(2), 'xs': np.arange(2)}"))
    assert trials.materials[0] == "{'n': 2, 'xs': [0, 1]}"
    with pytest.raises(InputError, match=r"`materials` must .*DataFrame.*to_dict"):
        dry_run(write(tmp_path, materials="pd.DataFrame()"))
