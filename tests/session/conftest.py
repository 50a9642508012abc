import shutil

import pytest

from tests.session.lab import AWKWARD, edited, lab_run


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """Six trials of the lab's paradigm, with awkward texts. Tests must not change it."""
    folder = tmp_path_factory.mktemp("whole") / "é ?#%20 session"
    assert not lab_run(participant=AWKWARD, settings={"remark": AWKWARD}).into(folder).reason
    return folder


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "copy")


@pytest.fixture
def crashed(tmp_path):
    """Three trials, and a fourth in which the paradigm failed just after a phase."""
    line = "    rig.state.staircase.update"
    buggy = edited(tmp_path, line, f"    1 / (number - 4)\n{line}")
    with pytest.raises(Exception, match="ZeroDivisionError"):
        lab_run(buggy).into(tmp_path / "crashed")
    return tmp_path / "crashed"


@pytest.fixture
def resumed(crashed):
    assert not lab_run().into(crashed, resume=True).reason
    return crashed
