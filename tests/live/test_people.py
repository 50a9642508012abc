"""Real key presses and a real pointer, against a real window."""

import json
import subprocess

import pandas as pd

from gazeserver.session.journal import open_journal
from protocol.display import Flip, Scene
from protocol.errors import InputError
from tests.live.test_replay import wait_for
from tests.scenario import GAZESERVER, gazeserver

RIG = """[screen]
width_px = 1920
height_px = 1080
width_cm = 59.8
height_cm = 33.6
distance_cm = 60
"""


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True)


def on_screen(folder):
    """The newest scene that has been flipped, from the running session's journal."""
    try:
        with open_journal(folder) as journal:
            messages = [message for _, message in journal.messages(Scene, Flip)]
    except InputError:
        return Scene(0)
    flipped = {each.scene for each in messages if type(each) is Flip}
    return [Scene(0), *(s for s in messages if type(s) is Scene and s.number in flipped)][-1]


def answer(folder, name, *words):
    """Act until the scene of that name has given way to another."""
    wait_for(lambda: on_screen(folder).name == name)
    wait_for(lambda: xdotool(*words, "sleep", 0.1) or on_screen(folder).name != name)


def test_a_trial_of_experiment_1_by_keyboard(tmp_path, xvfb):
    (tmp_path / "rig.toml").write_text(RIG)
    out = tmp_path / "out"
    options = "--participant", "1", "--out", "out", "--trials", "1", "--set", "sampling_ms=2500"
    with subprocess.Popen([*GAZESERVER, "run", "kaanders-exp1", *options], cwd=tmp_path) as process:
        try:
            answer(out, "instructions", "key", "space")
            for name, keys in [
                ("choice 1", "key Right"),
                ("confidence 1", "sleep 0.3 keydown Right sleep 1 keyup Right key Down"),
                ("sampling", "key Left"),
                ("choice 2", "sleep 0.8 key Left"),
                ("confidence 2", "sleep 0.3 key Down"),
            ]:
                wait_for(lambda name=name: on_screen(out).name == name)
                xdotool(*keys.split())
            wait_for(lambda: xdotool("key", "space") or process.poll() is not None)
        finally:
            process.kill()
    assert process.returncode == 0
    (trial,) = pd.read_csv(out / "trials.csv").itertuples()
    assert (trial.choice1, trial.confidence1) == ("right", 100)
    assert (trial.choice2, trial.confidence2) == ("left", 50)
    assert trial.shown_left_ms > trial.shown_right_ms == 0
    assert pd.isna(trial.looked_left_ms) and pd.isna(trial.seen_left_ms)


def test_the_mouse_serves_as_gaze(tmp_path, xvfb):
    (tmp_path / "pick.py").write_text(
        "from gazeserver import *\n"
        "async def trial(rig, plan):\n"
        "    await rig.fixate(timeout_ms=None)\n"
        "    options = [Circle((x, 0), 5, name=str(x)) for x in (-10, 10)]\n"
        "    return {'picked': (await rig.choose_by_gaze(options)).value.name}\n"
        "paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1])])\n"
    )
    options = "--participant", "1", "--out", "out", "--gaze", "mouse"
    with subprocess.Popen([*GAZESERVER, "run", "pick.py", *options], cwd=tmp_path) as process:
        try:
            answer(tmp_path / "out", "fixation", "mousemove", 511, 288, "mousemove", 512, 288)
            xdotool("sleep", 0.3, "mousemove", 700, 288)
            assert process.wait(30) == 0
        finally:
            process.kill()
    assert pd.read_csv(tmp_path / "out" / "trials.csv").picked.tolist() == [10]


def test_the_demo_plays_free_then_fixed_trials():
    trials = json.loads(gazeserver("demo", "--fast", "--json").stdout)["trials"]
    assert [trial["planned_left_ms"] for trial in trials] == [None, None, 750]
