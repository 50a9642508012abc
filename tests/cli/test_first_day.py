"""A first day's slips at the command line, and computers that are not set up like ours."""

import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil
import pytest

from gazeserver.app.driving.child import _raise_priority
from gazeserver.app.kernel_cache import require_kernel_cache
from gazeserver.cli.main import gazeserver as command_line
from protocol.errors import InputError
from tests.live.test_people import on_screen
from tests.live.test_replay import wait_for
from tests.scenario import GAZESERVER, gazeserver

FRACTIONS = [
    (name, option.opts[0])
    for name, command in command_line.commands.items()
    for option in command.params
    if isinstance(option.type, click.FloatRange)
]


def parse(name, *words):
    return command_line.commands[name].make_context(name, list(words)).params


@pytest.mark.parametrize(("name", "option"), FRACTIONS)
def test_no_option_takes_nan(name, option):
    with pytest.raises(click.BadParameter, match="give a number"):
        parse(name, option, "nan")


@pytest.mark.parametrize("command", [("run", "demo"), ("serve", "--gaze", "sim")])
@pytest.mark.parametrize("option", ["--participant", "--out"])
def test_an_unset_shell_variable_names_no_session(command, option):
    with pytest.raises(click.BadParameter, match="empty"):
        parse(*command, "--participant", "1", "--out", "out", option, "")


def test_any_name_prints_where_output_is_redirected_on_windows(tmp_path):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = gazeserver("init", "実験→.toml", cwd=tmp_path, env=environment)
    assert done.stdout.startswith("Wrote 実験→.toml.")


def test_a_path_that_the_system_refuses_gets_one_line():
    done = gazeserver("verify", "x" * 300)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_ctrl_c_during_start_up_prints_one_line_and_leaves_no_process():
    command = [*GAZESERVER, "demo", "--display", "virtual"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        parent = psutil.Process(process.pid)
        wait_for(lambda: len(parent.children()) == 2)
        children = parent.children()
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read().strip() == "gazeserver: Stopped by Ctrl-C."
    assert not any(child.is_running() for child in children)


def test_priority_reaches_the_process_behind_a_launcher():
    worker = [sys.executable, "-c", "print(flush=True); input()"]
    command = [sys.executable, "-c", f"import subprocess; subprocess.run({worker})"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        is_raised = _raise_priority(launcher.pid)
        (behind,) = psutil.Process(launcher.pid).children()
        assert is_raised and behind.nice() < 0
        launcher.stdin.write(b"\n")


def test_a_forgotten_await_is_named_with_its_line(tmp_path):
    (tmp_path / "task.py").write_text(
        "from gazeserver import *\n"
        "async def trial(rig, number):\n"
        "    shown = rig.show(Cross(), 50)\n"
        "    if number == 1:\n"
        "        await shown\n"
        "paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1, 2])])\n"
    )
    options = "--participant", "1", "--out", "out", "--gaze", "Sim", "--fast"
    done = gazeserver("run", "task.py", *options, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "line 3" in line and "await" in line and "--resume" in line


def test_without_a_place_for_compiled_code_the_mend_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: path == tmp_path)  # Root may write all.
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    with pytest.raises(InputError, match="Set NUMBA_CACHE_DIR"):
        require_kernel_cache()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "new"))
    require_kernel_cache()


def test_a_second_ctrl_c_ends_an_endless_loop_on_virtual_time(tmp_path):
    (tmp_path / "task.py").write_text(
        "from gazeserver import *\n"
        "async def trial(rig, plan):\n"
        "    print('looping', flush=True)\n"
        "    while True: pass\n"
        "paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1])])\n"
    )
    options = "--participant", "1", "--out", "out", "--gaze", "sim", "--fast"
    command = [*GAZESERVER, "run", "task.py", *options]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "looping\n"
            for _ in range(2):
                process.send_signal(signal.SIGINT)
                time.sleep(0.5)
            assert process.wait(30) == 2
        finally:
            process.kill()
        assert "line 4" in process.stderr.read()


def test_a_paradigms_imports_load_neither_pandas_nor_numba():
    code = "from gazeserver import *; import sys; Paradigm; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pydantic" in modules and not {"pandas", "numba"} & set(modules)


def test_ctrl_z_does_not_stop_the_journal(tmp_path):
    options = "--participant", "1", "--out", tmp_path, "--gaze", "sim", "--display", "virtual"
    with subprocess.Popen([*GAZESERVER, "run", "demo", *options], process_group=0) as process:
        try:
            wait_for(lambda: on_screen(tmp_path).number)
            os.killpg(process.pid, signal.SIGTSTP)
            time.sleep(0.3)
            assert psutil.Process(process.pid).status() != psutil.STATUS_STOPPED
        finally:
            process.kill()


def test_the_set_up_script_parses_on_the_python_that_comes_with_macos():
    ast.parse((Path(__file__).parents[2] / "scripts/dev.py").read_text(), feature_version=(3, 8))
