"""A paradigm that keeps the loop from turning, in a live run."""

import signal
import subprocess
from contextlib import contextmanager

from gazeserver import assert_verifies, load
from gazeserver.app.driving.circuit import Circuit
from protocol.display import Ready
from protocol.records import Started
from protocol.tracker import GazeSource
from tests.live.test_people import xdotool
from tests.live.test_replay import wait_for
from tests.scenario import GAZESERVER, SCREEN, as_program

PARADIGM = """\
import time
from gazeserver import *
async def trial(rig, plan):
    await rig.show(Cross(), 50)
    if plan == 2:
        open("reached", "w").close()
        {stuck}
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1, 2, 3])])
"""


@contextmanager
def stuck_in(folder, code, *options):
    (folder / "task.py").write_text(PARADIGM.format(stuck=code))
    command = "run", "task.py", "--participant", "1", "--out", "out", "--gaze", "sim", *options
    with subprocess.Popen([*GAZESERVER, *command], cwd=folder, stderr=subprocess.PIPE) as process:
        try:
            wait_for((folder / "reached").exists)
            yield process
        finally:
            process.kill()


def test_esc_ends_an_endless_loop_and_the_session_is_kept(tmp_path, xvfb, monkeypatch):
    with stuck_in(tmp_path, "while True: Cross()") as process:
        xdotool("key", "Escape")
        said = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1
    assert "task.py, line 7: the session waits" in said
    assert "task.py, line 7: the paradigm hung here" in said and "--resume" in said
    assert list(load(tmp_path / "out").attempts.finished) == [True, False]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.py").write_text(PARADIGM.format(stuck="pass"))
    assert_verifies("out", "task.py")


def test_ctrl_c_ends_a_long_sleep_and_names_its_line(tmp_path):
    with stuck_in(tmp_path, "time.sleep(1000)", "--display", "virtual") as process:
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1 and "task.py, line 7: the paradigm hung here" in said


def test_code_that_is_only_slow_is_waited_for(tmp_path):
    with stuck_in(tmp_path, "time.sleep(3.5)", "--display", "virtual") as process:
        process.communicate(timeout=60)
    assert process.returncode == 0 and len(load(tmp_path / "out").trials) == 3


def test_awaits_that_take_no_time_leave_the_loop_its_turn():
    async def busy(rig):
        for _ in range(1500):
            await rig.check_drift()

    circuit = Circuit(GazeSource(), lambda _: None, lambda _: None, lambda: 0)
    circuit.start(as_program(busy, []), Started(0, Ready(9, 9, 60, True, 60), SCREEN, False))
    circuit.advance(0)
    assert not circuit.engine.finished
    circuit.advance(0)
    assert circuit.engine.finished
