"""The driver's parts that need no pylink."""

import random
import re
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver.app.rig.verdicts import judge_drawing, judge_refresh
from gazeserver.eyelink import library
from gazeserver.eyelink.clock import ClockMap
from gazeserver.eyelink.edf import new_edf, read_validations
from gazeserver.eyelink.messages import Messages
from gazeserver.eyelink.stream import Stream
from gazeserver.rig_file import TEMPLATE, read_rig
from protocol.clock import MS, SECOND
from protocol.display import Flip, Ready, Scene
from protocol.errors import InputError
from protocol.geometry import Aoi, Ellipse, Polygon, Rect
from protocol.marks import Layer
from protocol.records import Marker, TrialBroken, TrialFinished, TrialStarted
from tests.eyelink.lab import RIG
from tests.scenario import GAZESERVER


def said(*seen, now_ms=20):
    messages, texts = Messages(), []
    for each in seen:
        messages.observe(each)
        while messages:
            texts.append(messages.pop(now_ms * MS))
    return texts


def flip(at_ms, *visible, closed=False):
    return Flip(1, 0, at_ms * MS, 0, visible, -1, closed, 0)


def test_a_trial_in_data_viewers_messages():
    many = Polygon(tuple((100.0 + i, 100.0 + i * i) for i in range(20)))
    aois = (
        Aoi("left patch", Rect(0.4, 1, 10.6, 20)),
        Aoi("ball", Ellipse(50, 50, 10, 5), (1, 0)),
        Aoi("wedge", Polygon(((0, 0), (9, 0), (0, 9)))),
        Aoi("blob", many),
    )
    scene = Scene(1, (Layer((), "cross"), Layer((), "dots", ruled=True)), aois=aois, name="look")
    assert said(
        *(TrialStarted(7, 1, 9, 0), scene, flip(4, 0), Marker("12 go", 4 * MS), flip(10, 0, 1)),
        *(flip(16, closed=True), TrialFinished(7, 1, 0, {"rt ms": 1.5, "none": None}, "")),
        *(TrialStarted(8, 1, 9, 0), TrialBroken(8, 1, 0, "Esc")),
    ) == [
        "TRIALID 7",
        "16 PHASE_START look",
        "!V IAREA RECTANGLE 1 0 1 11 20 left_patch",
        "!V IAREA ELLIPSE 2 40 45 60 55 ball_at_start",
        "!V IAREA FREEHAND 3 0,0 9,0 0,9 wedge",
        "!V IAREA RECTANGLE 4 100 100 119 461 blob_bounds",
        "16 12 go",
        "10 SHOW dots",
        "4 HIDE dots",
        "4 PHASE_END look",
        "!V TRIAL_VAR rt_ms 1.5",
        "!V TRIAL_VAR none .",
        "TRIAL_RESULT 0",
        "TRIALID 8",
        "!V TRIAL_VAR trial 8",
        "!V TRIAL_VAR attempt 1",
        "!V TRIAL_VAR broken Esc",
        "TRIAL_RESULT -1",
    ]


NASTY = st.sampled_from(
    ["\n", "\0", "%s", "!V CLEAR", "TRIALID 9", "TRIAL_RESULT 0", "é", "'", " "]
)


@given(st.lists(NASTY | st.text(max_size=60)).map("".join))
def test_users_text_stays_one_harmless_line(text):
    scene = Scene(1, (Layer((), text, timed=True),), aois=(Aoi(text, Rect(0, 0, 1, 1)),), name=text)
    trial = TrialStarted(1, 1, 1, 0), scene, flip(0, 0), Marker(text, 0)
    texts = said(*trial, TrialFinished(1, 1, 0, {text: text}, ""))
    assert all(re.fullmatch("[ -$&-~]{1,119}", each) for each in texts)
    keywords = re.findall("!V|TRIALID|TRIAL_RESULT", "\n".join(texts))
    assert keywords == ["TRIALID", "!V", "!V", "TRIAL_RESULT"]
    edf = new_edf(text)
    assert re.fullmatch(r"[0-9A-Z]{8}\.EDF", edf.name) and re.fullmatch(r"\w+\.edf", edf.file)


def test_the_clock_map_follows_drift_through_noise_and_logs_a_jump():
    chance, state = random.Random(1), {"now_ns": 0, "offset_ns": 9_000 * SECOND}

    def tracker_ns():
        return round(state["now_ns"] * 1.0001) + state["offset_ns"]

    def now_ns():
        state["now_ns"] += chance.choice([1_000, 20_000, 20_000, 3 * MS])
        return state["now_ns"]

    clock = ClockMap(lambda: tracker_ns() / 1000, now_ns)
    for _ in range(30):
        state["now_ns"] += SECOND
        values = clock.sync().values
        assert values["jump_ns"] == 0
    state["now_ns"] += 10 * SECOND  # Without the drift, the map would be 1 ms off by now.
    assert values["drift_ppm"] == pytest.approx(-100, abs=1)
    assert clock.host_ns(tracker_ns()) == pytest.approx(state["now_ns"], abs=20_000)
    state["offset_ns"] -= SECOND
    assert clock.sync().values["jump_ns"] == pytest.approx(SECOND, abs=MS)
    assert clock.host_ns(tracker_ns()) == pytest.approx(state["now_ns"], abs=20_000)


def test_validations_are_read_from_a_real_edf_as_its_asc_has_them(shared):
    text = (shared / "recordings/asc/syelink-right.asc").read_text(errors="replace")
    lines = [line.split() for line in text.splitlines() if "!CAL VALIDATION" in line]
    expected = [(float(words[9]), float(words[11]), "right") for words in lines if len(words) > 11]
    found = read_validations(shared / "recordings/edf/syelink-right.edf")
    assert [(each["mean_deg"], each["max_deg"], each["eye"]) for each in found] == expected
    assert len(found) == 6


@pytest.mark.parametrize(
    ("hz", "paced", "passed"),
    [(59.94, False, [True, True]), (120, False, [True, False]), (60, True, [False, False])],
)
def test_refresh_is_judged_against_the_rig_file(hz, paced, passed):
    assert [each.passed for each in judge_refresh(Ready(1, 1, hz, paced, hz), 60)] == passed


def test_drawing_is_judged_against_the_frame():
    for hz, missed, passed in (60, 1, True), (144, 2, False):
        verdicts = judge_drawing(Ready(1, 1, hz, False, hz, draw_ns=3 * MS), missed, 120)
        assert [each.passed for each in verdicts] == [passed, passed]


@pytest.mark.parametrize("module", ["None", "type(sys)('pylink')"])
def test_a_missing_or_wrong_pylink_is_named_before_all_else(module, tmp_path):
    code = f"import sys; sys.modules['pylink'] = {module}; {GAZESERVER[-1]}"
    options = "--gaze=eyelink", "--participant=1", "--out=out", "--display=virtual"
    command = [sys.executable, "-c", code, "run", "kaanders-exp2-free", *options]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "pip install sr-research-pylink" in done.stderr


def test_the_rig_file_as_people_type_it(tmp_path):
    def read(text):
        (tmp_path / "rig.toml").write_text(text, encoding="utf-8")
        return read_rig(tmp_path / "rig.toml")

    clean = read(RIG + 'eye = "left"\ncalibration = "HV5"')
    assert (
        read(
            "\ufeff"
            + RIG.replace("screen]", "Screen]")
            + 'Eye = "Left"\ncalibration = "hv5"\nrate_hz = "1000"'
        )
        == clean
    )
    assert read(re.sub(r"# (\w+_(px|cm))", r"\1", TEMPLATE)).screen.distance_cm == 60
    for text, cause in [
        (TEMPLATE, 'width_px.*remove the "#"'),
        (RIG.replace("false", "False"), "lower case"),
        (RIG + 'link_filter = "standard"', "0, 1 or 2"),
        (RIG.replace("= 52", "= 52,0"), "decimal point"),
        (RIG.replace("= 39", "= 29"), "Measure the lit"),
        (RIG.replace("127.0.0.1", ""), "address"),
        (RIG + "rate = 500", "rate"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(text)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("stamp", [lambda n: n // 2, lambda n: n / 2], ids=["whole", "halves"])
def test_single_samples_lost_at_2000_hz_are_counted(first, stamp):
    queue, heard = [stamp(n) for n in range(first, 40) if n not in (10, 21, 30, 31)], []
    tracker = Mock(getNextData=lambda: 200 * bool(queue))
    eyeless = {"getLeftEye": lambda: None, "getRightEye": lambda: None}
    tracker.getFloatData = lambda: Mock(getTime=Mock(return_value=queue.pop(0)), **eyeless)
    Stream(tracker, Mock(host_ns=int), 2000, 0, heard.append).drain()
    assert sum(each.count for each in heard) == 4


def test_a_python_too_new_for_pylink_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylink", None)
    monkeypatch.setattr(library, "sys", SimpleNamespace(version_info=(3, 15, 1)))
    with pytest.raises(InputError, match=r"none for Python 3\.15, .* in Python 3\.14\.$"):
        library.import_pylink()
