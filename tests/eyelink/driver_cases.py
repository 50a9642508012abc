"""The driver against the stand-in, call by call. test_driver.py runs these inside `unshare -n`."""

import time
import tomllib
from collections import deque

import numpy as np
import pytest

from gazeserver.app.rig.verdicts import judge_link, judge_settings
from gazeserver.eyelink.source import EyeLink, Filing
from gazeserver.rig_file import RigFile
from protocol.clock import MS, NEVER_NS, now_ns
from protocol.display import Beep, Failed, Focus, Key, Scene
from protocol.errors import SessionError
from protocol.records import TrialStarted
from protocol.samples import samples_from_bytes
from protocol.tracker import Adjust, Done, LinkLost, Record, SamplesLost, Stalled, TrackerEvent
from tests.eyelink import stand_in
from tests.eyelink.lab import CALIBRATE, RIG, playable

CALIBRATION, DRIFT, RECONNECTION = map(Adjust, ["calibrate", "check_drift", "reconnect"])


class Display:
    """Plays the renderer. What it has to say comes one at a time, once a screen is up."""

    def __init__(self):
        self.sent, self.says, self._polls = [], deque(), 0
        self.answers = deque()

    def send(self, message):
        self.sent.append(message)
        if self.answers and "not been calibrated" in str(message):
            self.says.append(Key(self.answers.popleft(), True, 0))

    def receive(self):
        if not (self.sent and self.says):
            return None
        self._polls += 1  # pylink discards keys until a poll finds none.
        return self.says.popleft() if self._polls % 4 == 0 else None


class Bench:
    def __init__(self, folder, tracker=None, **host):
        (folder / "host").mkdir()
        self.folder, self.host = folder, stand_in.Host(str(folder / "host"), **host)
        stand_in.install(self.host)
        rig = tomllib.loads(RIG)
        rig["tracker"] |= tracker or {}
        self.display, self.heard, self.is_dismissed = Display(), [], False
        self.source = EyeLink(RigFile(**rig), (0, 0, 0), self.display, lambda: self.is_dismissed)
        self._taken = bytearray()

    def step(self):
        self._taken += self.source.read(now_ns()).tobytes()
        self.source.next_read_ns()
        self.heard += self.source.take_events()

    def run_until(self, condition):
        deadline_s = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline_s
            self.step()
            time.sleep(0.0002)

    def ask(self, request, *keys):
        self.display.sent.clear()
        self.display.says += [Key(key, True, 0) if isinstance(key, str) else key for key in keys]
        answered = len(self.all(Done))
        self.source.observe(request, now_ns())
        self.run_until(lambda: len(self.all(Done)) > answered)
        return self.all(Done)[-1]

    def record(self, count):
        assert self.ask(Record(True)).ok
        self.run_until(lambda: len(self.samples) >= count)

    def keep_file(self):
        self.source.keep_file(Filing(self.folder, "p1"))

    def close(self):
        self.source.close()
        self.heard += self.source.take_events()

    def all(self, kind):
        return [each for each in self.heard if isinstance(each, kind)]

    def events(self, kind):
        return [event.values for event in self.all(TrackerEvent) if event.kind == kind]

    @property
    def samples(self):
        return samples_from_bytes(bytes(self._taken))

    @property
    def log(self):
        return (self.folder / "host" / "log").read_text()


@pytest.fixture
def bench(tmp_path):
    made = []
    yield lambda *tracker, **host: made.append(Bench(tmp_path, *tracker, **host)) or made[-1]
    made[0].source.connection.close()
    assert "OBJECTION" not in made[0].log


@pytest.mark.parametrize(
    ("file", "tracker", "count", "burst_ms"),
    [
        ("pymovements-binocular.asc", {"eye": "both"}, 368, 0),  # With a blink, eye by eye.
        ("cili-mono2000.asc", {"rate_hz": 2000}, 400, 7),
        ("pymovements-no-end.asc", {"rate_hz": 500, "eye": "left", "link_filter": 0}, 120, 0),
    ],
)
def test_every_sample_arrives_as_recorded(bench, shared, tmp_path, file, tracker, count, burst_ms):
    gaze = playable(shared / "recordings/asc" / file, tmp_path / "eyes.npy")
    rig = bench(tracker, recording=str(tmp_path / "eyes.npy"), burst_ms=burst_ms)
    rig.record(count + 30)
    samples, period_ns = rig.samples[:count], 1e9 / tracker.get("rate_hz", 1000)
    np.testing.assert_allclose(samples["x_px"], gaze.x_px[:count], rtol=1e-6)
    np.testing.assert_allclose(samples["y_px"], gaze.y_px[:count], rtol=1e-6)
    assert set(np.diff(samples["tracker_ns"])) == set(samples["period_ns"]) == {period_ns}
    delay_ns = {2000: 2 * MS, 1000: 3 * MS, 500: 3 * MS}[tracker.get("rate_hz", 1000)]
    due_ns = rig.host.host_ns(samples["tracker_ns"] / MS) + delay_ns
    assert np.abs(samples["time_ns"] - due_ns).max() < 0.2 * MS
    assert (samples["time_ns"] <= samples["received_ns"]).all()
    assert not rig.all(SamplesLost | LinkLost)
    if tracker.get("eye") == "both":
        (blink,) = rig.events("blink")
        assert blink["end_ms"] - blink["start_ms"] == np.isnan(gaze.left[:, 0]).sum()


def test_between_trials_nothing_is_read_or_counted_as_lost(bench):
    rig = bench()
    rig.record(20)
    asked = len(rig.samples)
    assert rig.ask(Record(False)).ok
    assert len(rig.samples) >= asked + 99 and rig.source.next_read_ns() == NEVER_NS
    rig.record(len(rig.samples) + 20)
    assert not rig.all(SamplesLost) and len(rig.events("tracker")) == 1
    assert rig.events("tracker")[0]["model"] == "EyeLink 1000 Plus"


@pytest.mark.parametrize(
    ("fault", "says", "files"),
    [
        ("cable", "fallen silent", 2),
        ("link taken", "is closed", 2),
        ("recording stopped", "stopped at the Host", 1),
    ],
)
def test_silence_is_noticed_explained_and_mended(bench, fault, says, files):
    rig = bench()
    rig.keep_file()
    rig.record(10)
    rig.host.faults |= {fault: 1, "no connection": files - 1}
    # On the loop's clock, which the test owns here.
    start_ns = now_ns()
    for elapsed_ms in range(1, 250):
        rig.source.read(start_ns + elapsed_ms * MS)
    rig.heard += rig.source.take_events()
    (lost,) = rig.all(LinkLost)
    assert says in lost.reason and lost.time_ns - start_ns < 110 * MS
    assert rig.ask(Record(False)).ok
    if files == 2:
        assert "No EyeLink answers" in rig.ask(RECONNECTION).detail
    assert rig.ask(RECONNECTION).ok
    rig.record(len(rig.samples) + 10)
    rig.close()
    assert len(rig.events("edf_fetched")) == len(list(rig.folder.glob("p1_*.edf"))) == files


def test_a_stall_ends_the_phase_before_its_backlog_and_the_loss_is_counted(bench):
    rig = bench(queue_size=100)
    rig.record(10)
    rig.source.observe(Scene(1, guarded=True), now_ns())
    taken = len(rig.samples)
    time.sleep(0.3)
    rig.step()
    assert rig.all(Stalled)[0].duration_ns >= 300 * MS and len(rig.samples) == taken
    rig.run_until(lambda: len(rig.samples) > taken)
    stamps_ms = rig.samples["tracker_ns"] // MS
    lost = sum(each.count for each in rig.all(SamplesLost))
    assert lost == stamps_ms[-1] - stamps_ms[0] + 1 - len(stamps_ms) >= 190
    assert rig.events("overflow") and not rig.all(LinkLost)


def test_a_start_is_retried_and_then_reported(bench):
    rig = bench(faults={"start fails": 6})
    assert "code -1" in rig.ask(Record(True)).detail
    assert rig.ask(Record(True)).ok
    rig.ask(Record(False))
    rig.host.faults["no block"] = 1
    assert "Time out" in rig.ask(Record(True)).detail


def test_the_hosts_own_settings_are_reported_and_used(bench):
    keeps = {"sample_rate": "500", "active_eye": "LEFT", "heuristic_filter": "2"}
    rig = bench({"eye": "right"}, keeps=keeps, faults={"mouse simulation": 1})
    rig.record(5)
    warnings = " ".join(each["text"] for each in rig.events("warning"))
    for words in "rate_hz is 500", "eye is left", "link_filter is 2", "Mouse simulation":
        assert words in warnings
    assert rig.samples["period_ns"][0] == 2 * MS and rig.samples["x_px"][0] == 512
    assert rig.events("tracker")[0]["link_delay_ms"] == 7
    assert not judge_settings(rig.source).passed


def test_a_link_that_loses_samples_fails_its_check(bench):
    rig = bench(queue_size=10, burst_ms=12)
    assert not judge_link(rig.source).passed


def test_set_up_follows_the_displays_keyboard_and_passes_focus_on(bench):
    rig = bench()
    keys = "lshift", Key("up", True, 0, ("shift",)), Focus(False, 0), "c", "space"
    assert rig.ask(CALIBRATION, *keys, "a", "a", "escape").ok
    assert "KEY 18432 1\nKEY 99 0\nTARGET\nKEY 32 0" in rig.log
    assert rig.events("calibration") == [{"ok": True, "text": "calibration_result: 0"}]
    assert [each.kind for each in rig.display.sent if type(each) is Beep][-2:] == ["target", "good"]
    scenes = [each for each in rig.display.sent if type(each) is Scene]
    assert all(scene.number < 0 for scene in scenes) and not scenes[-1].layers[0].marks
    assert rig.all(Focus) == [Focus(False, 0)]


def test_a_validation_that_the_link_and_the_file_both_tell_counts_once(bench, monkeypatch):
    told = "validation_result: 0 GOOD ERROR 0.38 avg. 0.69 max"
    monkeypatch.setattr(stand_in.StandIn, "getCalibrationMessage", lambda _: told)
    rig = bench(keys=[ord("c"), ord("v"), ord("v"), 27])
    rig.keep_file()
    assert rig.ask(CALIBRATION).ok
    rig.close()
    assert [each["mean_deg"] for each in rig.events("validation")] == [0.38, 0.38]


def test_leaving_set_up_without_a_good_calibration_needs_a_yes(bench):
    rig = bench(keys=[ord("c"), 27], faults={"calibration fails": 2})
    rig.display.answers += ["return", "y"]
    assert rig.ask(CALIBRATION).ok
    assert rig.log.count("SETUP") == 2 and rig.events("calibration")[0]["ok"] is False


@pytest.mark.parametrize("returns", [0, 1])
def test_esc_fails_a_drift_check_whether_it_raises_or_returns(bench, returns):
    rig = bench(accepts_drift=False, faults={"Esc returns 27": returns})
    assert not rig.ask(DRIFT, "escape").ok
    assert rig.ask(DRIFT, "space").ok and not rig.all(LinkLost)


def test_trouble_in_set_up_cancels_it_and_says_why(bench):
    rig = bench(faults={"bad image": 1})
    assert "could not be drawn" in rig.ask(CALIBRATION, "return").detail
    with pytest.raises(SessionError, match="The window was closed"):
        rig.ask(CALIBRATION, Failed("The window was closed."))


def test_a_link_lost_in_set_up_asks_for_a_reconnection(bench):
    rig = bench(faults={"link taken in set-up": 1})
    assert not rig.ask(CALIBRATION).ok and rig.all(LinkLost)


def test_pylinks_own_set_up_loop_takes_our_keys_and_our_cancelling(bench, monkeypatch):
    """Here the compiled library makes the callbacks, as it would with a tracker."""
    rig = bench(keys=CALIBRATE)
    assert rig.ask(CALIBRATION).ok
    for name in "doTrackerSetup", "exitCalibration", "terminalBreak":
        monkeypatch.delattr(stand_in.StandIn, name)
    assert rig.ask(CALIBRATION, "a", "a", "escape").ok
    assert "Tracker set-up" in str(rig.display.sent[0]) and not rig.display.says
    assert rig.ask(CALIBRATION, "a", "a", Key("c", True, 0, ("ctrl",))).ok
    assert rig.ask(CALIBRATION, "a", "a", "escape").ok and not rig.display.says
    rig.is_dismissed = True
    assert not rig.ask(CALIBRATION).ok


@pytest.mark.parametrize("fault", ["nothing transferred", "short transfer", "broken transfer"])
def test_a_failed_transfer_leaves_no_file_and_a_warning(bench, fault):
    rig = bench(faults={fault: 1})
    rig.keep_file()
    rig.source.observe(TrialStarted(1, 1, 1, 0), now_ns())
    rig.record(1)
    rig.close()
    (opened,), (warning,) = rig.events("edf"), rig.events("warning")
    assert opened["name"] in warning["text"] and not rig.events("edf_fetched")
    assert [each.name for each in rig.folder.iterdir()] == ["host"]
    assert "TRIAL_RESULT -1" in rig.log
