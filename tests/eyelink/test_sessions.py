"""Whole sessions through the real command, a real window and the driver on the stand-in."""

import json
import re
import signal

import numpy as np
import pandas as pd
import pytest
from PIL import ImageGrab

from gazeserver.session.history import read_history
from gazeserver.session.journal import open_journal
from protocol.clock import MS
from protocol.display import Flip, Scene
from protocol.geometry import Screen
from protocol.records import PhaseEnded, TrialBroken, TrialFinished
from protocol.tracker import LinkLost
from tests.eyelink.host import MISSING, Host
from tests.eyelink.lab import playable, until, xdotool
from tests.scenario import gazeserver

SCREEN = Screen(1024, 768, 52, 60)
LOOK = """
from gazeserver import Block, Circle, Paradigm

async def welcome(rig):
    await rig.calibrate()

async def trial(rig, plan):
    disc = Circle((0, 0), 3, name="disc")
    ledger = await rig.reveal_on_gaze(disc, 800, name="look")
    return {"plan": plan, "looked_ms": ledger[disc].looked_ms}

paradigm = Paradigm(trial=trial, blocks=lambda _: [Block(["a", "b"])], welcome=welcome)
"""


@pytest.fixture
def look(lab):
    (lab.folder / "look.py").write_text(LOOK)
    return lambda *arguments, **host: lab.run("look.py", *arguments, **host)


def test_experiment_2_counts_what_replay_counts(lab, shared):
    recording = lab.folder / "eyes.npy"
    playable(shared / "recordings/asc/cili-mono1000.asc", recording)
    # The patches lie where this recording's saccades land.
    settings = {"patch_x_deg": 11, "patch_y_deg": 0, "sampling_ms": [1000], "first_viewing_ms": 50}
    settings |= {"fixation_hold_ms": 20, "choice_hold_ms": 20, "rating_hold_ms": 20}
    looks = {
        "PHASE_START fixation": SCREEN.point_px(0, 0),
        "PHASE_START choice": SCREEN.point_px(-11, 0),
        "PHASE_START confidence": SCREEN.point_px(5, -10),
        "PHASE_START sampling": None,
    }
    options = [f"--set={name}={value}" for name, value in settings.items()]
    lab.run(
        *("kaanders-exp2-free", "--trials", 3, "--accept-rig", "--json", *options),
        recording=str(recording),
        looks=looks,
    )
    lab.press_until("space", lab.has_ended)
    assert lab.finish() == 0, lab.said
    assert json.loads(lab.printed)["dropped"] == 0
    assert re.findall("^(SETUP|DRIFT)$", lab.log, re.MULTILINE) == ["SETUP", "DRIFT"]
    assert [(v["mean_deg"], v["max_deg"]) for v in lab.events("validation")] == [(0.38, 0.69)]
    accepted = [check["name"] for check in lab.events("rig_check") if check["accepted"]]
    assert accepted[:2] == ["vertical sync", "refresh rate"]

    (edf,) = lab.out.glob("p_1_*.edf")
    (on_host,) = lab.host.glob("*.EDF")
    assert edf.read_bytes() == on_host.read_bytes()
    lines = edf.read_text().splitlines()
    sent = np.loadtxt([line for line in lines if line[0].isdigit()])
    sent[sent == MISSING] = np.nan
    with open_journal(lab.out) as journal:
        assert journal.segments[1].conditions["accept_rig"] is True
        taken = np.concatenate(list(journal.samples(1)))
    trials = pd.read_csv(lab.out / "trials.csv")
    phases = []
    for ended in lab.journalled(PhaseEnded, TrialFinished):
        if type(ended) is PhaseEnded and ended.name == "sampling":
            sampling = ended
        elif type(ended) is TrialFinished:  # On a loaded machine an attempt can break.
            phases.append(sampling)
    scenes = {scene.number: scene for scene in lab.journalled(Scene)}
    assert len(trials) == 3
    for phase, row in zip(phases, trials.itertuples(), strict=True):
        span = taken[(taken["time_ns"] >= phase.start_ns) & (taken["time_ns"] < phase.end_ns)]
        first_ms, last_ms = span["tracker_ns"][[0, -1]] / MS
        own = sent[(sent[:, 0] >= first_ms) & (sent[:, 0] <= last_ms)]
        pd.DataFrame(own, columns=["time_ms", "x_px", "y_px"]).to_csv(
            lab.folder / "span.csv", index=False
        )
        boxes = [(aoi.name, aoi.shape) for aoi in scenes[phase.scene].aois]
        rows = [f"{name},{box.left},{box.top},{box.right},{box.bottom}" for name, box in boxes]
        (lab.folder / "aois.csv").write_text("\n".join(["name,left,top,right,bottom", *rows]))
        options = "replay", "span.csv", "--aois=aois.csv", "--screen=1024x768", "--fast", "--json"
        replayed = json.loads(gazeserver(*options, cwd=lab.folder).stdout)["aois"]
        assert row.looked_left_ms == replayed["left"]["looked_ms"]
        assert row.looked_right_ms == replayed["right"]["looked_ms"]
    assert trials.looked_left_ms.any() and trials.looked_right_ms.any()

    # Less its offset, a message falls on its flip, to the millisecond that the offset has.
    messages = [line.split(" ", 2)[1:] for line in lines if line.startswith("MSG")]
    dated_ms = [
        Host("").host_ns(float(stamp) - int(text.split()[0])) / MS
        for stamp, text in messages
        if text.endswith("PHASE_START sampling")
    ]
    errors_ms = [min(abs(ms - phase.start_ns / MS) for ms in dated_ms) for phase in phases]
    assert np.median(errors_ms) < 1
    texts = [text for _, text in messages]
    assert texts[0] == "DISPLAY_COORDS 0 0 1023 767"
    assert texts.count("TRIAL_RESULT 0") == 3
    assert f"!V TRIAL_VAR dots_left {trials.dots_left[2]}" in texts[texts.index("TRIALID 3") :]
    assert any(re.fullmatch(r"!V IAREA RECTANGLE \d+( \d+){4} left", text) for text in texts)
    assert gazeserver("verify", lab.out).returncode == 0


def test_a_bad_rig_or_no_tracker_refuses_and_leaves_the_folder_free(lab, look):
    look("--accept-rig", faults={"no connection": 1})
    assert lab.finish() == 1
    assert "No EyeLink answers at 127.0.0.1" in lab.said and "100.1.1.2" in lab.said
    look()
    assert lab.finish() == 1
    assert "vertical sync" in lab.said and "--accept-rig" in lab.said
    assert lab.log.endswith("CLOSE\n") and not list(lab.host.glob("*.EDF"))


def test_a_pulled_cable_blanks_requeues_and_reconnects_on_request(lab, look):
    look("--accept-rig", faults_at={"cable": "SHOW disc"})
    until(lambda: "Space reconnects" in lab.said)
    assert lab.log.count("CONNECT") == 1
    lab.press_until("space", lab.has_ended)
    assert lab.finish() == 0, lab.said

    pulled_ns = int(re.search(r"FAULT cable (\d+)", lab.log)[1])
    (lost,), flips = lab.journalled(LinkLost), lab.journalled(Flip)
    closing = next(flip for flip in flips if flip.flip_ns > pulled_ns and flip.closed)
    assert pulled_ns < lost.time_ns < closing.flip_ns and not closing.visible
    assert any("fallen silent" in broken.reason for broken in lab.journalled(TrialBroken))
    assert sorted(pd.read_csv(lab.out / "trials.csv").plan) == ["a", "b"]
    assert lab.log.count("SETUP") == 2
    assert len(list(lab.out.glob("*.edf"))) == len(list(lab.host.glob("*.EDF"))) == 2


def test_set_up_is_drawn_and_ctrl_c_in_it_still_fetches_the_file(lab, look):
    def pixel(x_px, y_px):
        return ImageGrab.grab((x_px, y_px, x_px + 1, y_px + 1)).getpixel((0, 0))[:3]

    look("--accept-rig", keys=[], faults={"close hangs": 1})
    until(lambda: "SETUP" in lab.log)
    xdotool("mousemove", 50, 50, "key", "Return")
    # The camera's pupil, beside its cross hair; and the hair, a third of the way across.
    until(lambda: pixel(440, 384) == (10, 10, 10) and pixel(419, 384) == (255, 255, 255))
    xdotool("key", "Escape", "c")
    until(lambda: pixel(516, 384) > (200, 200, 200) and pixel(512, 384) == (0, 0, 0))
    assert "Paused" not in lab.said
    lab.process.send_signal(signal.SIGINT)
    assert lab.finish() == 1
    assert "Stopped by Ctrl-C" in lab.said and "gazeserver fetch" not in lab.said
    assert len(list(lab.out.glob("*.edf"))) == 1


def test_after_a_crash_the_file_is_fetched_later_or_on_resuming(lab, look):
    look("--accept-rig", faults_at={"crash": "TRIALID 2"})
    assert lab.finish() == 1
    (on_host,) = lab.host.glob("*.EDF")
    assert f"Still on the Host PC: {on_host.name}. Run `gazeserver fetch session`" in lab.said
    assert len(pd.read_csv(lab.out / "trials.csv")) == 1
    lab.start("fetch", "session", faults={"short transfer": 1})
    assert lab.finish() == 1 and not list(lab.out.glob("*.edf"))
    lab.start("fetch", "session", "--json")
    assert lab.finish() == 0
    assert list(json.loads(lab.printed)["fetched"].values()) == [on_host.stat().st_size]
    lab.start("fetch", "session")
    assert lab.finish() == 0 and "left nothing" in lab.printed
    (sitting,) = read_history(lab.out).sittings
    assert [each["mean_deg"] for each in sitting.tracker_events("validation")] == [0.38]
    assert gazeserver("verify", lab.out, "--paradigm", lab.folder / "look.py").returncode == 0

    next(lab.out.glob("*.edf")).unlink()
    look("--accept-rig", "--resume")
    lab.press_until("space", lab.has_ended)
    assert lab.finish() == 0, lab.said
    assert len(pd.read_csv(lab.out / "trials.csv")) == len(list(lab.out.glob("*.edf"))) == 2
    assert len(lab.events("validation")) == lab.log.count("validation_result")  # Each once.
