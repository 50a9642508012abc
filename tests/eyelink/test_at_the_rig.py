"""The rig check, the photodiode test, the monitor and the terminal, through the real command."""

import json
import os
import pty
import signal
import subprocess
import threading

import numpy as np
import pandas as pd
import pytest
from PIL import ImageGrab

from renderer.monitor import AOI_COLOR, GAZE_COLOR
from tests.clients.server import free_ports
from tests.eyelink.lab import PATIENCE_S, until
from tests.scenario import GAZESERVER

WATCH = """
from gazeserver import Block, Circle, Paradigm

async def trial(rig, plan):
    await rig.reveal_on_gaze(Circle((0, 0), 6, color="blue"), 1000)

paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([0] * 200)])
"""


def test_check_fails_this_rig_and_gives_each_mend(lab):
    lab.start("check", "--json", keeps={"sample_rate": "500"})
    assert lab.finish() == 1
    checks = {each["name"]: each for each in json.loads(lab.printed)["checks"]}
    assert list(checks) == [
        *("vertical sync", "refresh rate", "draw time", "missed refreshes", "wake-up precision"),
        *("priority", "disk space", "tracker link", "tracker rate and settings"),
    ]
    assert all(bool(each["mend"]) != each["passed"] for each in checks.values())
    assert not checks["vertical sync"]["passed"]
    assert "1000 Plus: 500 of 500 samples" in checks["tracker link"]["found"]
    assert "rate_hz is 500 at the Host PC" in checks["tracker rate and settings"]["found"]
    assert not list(lab.host.glob("*.EDF"))


def test_the_photodiodes_patch_answers_jumps_and_losses(lab):
    rest, jump, lost = [500, 400, 900] * 2, [600, 400, 900] * 2, [np.nan] * 6
    rows = [rest] * 700 + [jump] * 150 + [rest] * 100 + [lost] * 150
    np.save(lab.folder / "eyes.npy", rows)
    lab.start(
        "check", "--photodiode", "--seconds=2.4", "--json", recording=str(lab.folder / "eyes.npy")
    )
    until(lambda: ImageGrab.grab((40, 380, 41, 381)).getpixel((0, 0))[:3] == (255, 255, 255))
    assert lab.finish() == 0, lab.said
    result = json.loads(lab.printed)
    assert result["jumps"] >= 1 and result["losses"] >= 1
    assert (
        result["link_delay_ms"] == 3 and result["paced"] and result["sample_to_flip_ms"]["p50"] > 0
    )


def test_the_monitor_and_the_terminal_follow_a_session_that_depends_on_neither(xvfb, tmp_path):
    def has_on_screen(*colors):
        pixels = np.asarray(ImageGrab.grab((0, 0, 480, 270)))[..., :3]
        return all((pixels == color).all(axis=-1).any() for color in colors)

    def read_terminal():
        with open(terminal, "rb", 0, closefd=False) as file, pytest.raises(OSError):
            while chunk := file.read(4096):
                shown.extend(chunk)

    def finished_trials():
        return len(pd.read_csv(sheet)) if sheet.exists() else 0

    port = f"--monitor-port={free_ports()}"
    (tmp_path / "watch.py").write_text(WATCH)
    sheet, shown, (terminal, its_end) = tmp_path / "out/trials.csv", bytearray(), pty.openpty()
    options = "--gaze=sim", "--display=virtual", "--participant=1", "--out=out", "--seed=1", port
    monitor = subprocess.Popen([*GAZESERVER, "monitor", "--width=480", port])
    session = subprocess.Popen(
        ["setsid", "--ctty", *GAZESERVER, "run", "watch.py", *options],
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        **dict.fromkeys(["stdin", "stdout", "stderr"], its_end),
    )
    os.close(its_end)
    threading.Thread(target=read_terminal, daemon=True).start()
    try:
        until(lambda: has_on_screen(AOI_COLOR, GAZE_COLOR, (0, 0, 255)))
        monitor.send_signal(signal.SIGSTOP)
        before = finished_trials()
        until(lambda: finished_trials() > before)
        monitor.kill()
        until(lambda: b"1000 Hz" in shown and b"latency" in shown)
        os.write(terminal, b"p")
        until(lambda: b"Paused. The experimenter" in shown)
        os.write(terminal, b"q")
        until(lambda: b"Y confirms" in shown)
        os.write(terminal, b"y")
        assert session.wait(PATIENCE_S) == 1
        until(lambda: b"Stopped by the experimenter" in shown)
    finally:
        for process in monitor, session:
            process.kill()
            process.wait()
