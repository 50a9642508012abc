"""A client's session, through a real server. The mouse stands in for the eye."""

import math
import subprocess
import sys
import time
from itertools import pairwise

import pytest

import gazeserver
from gazeserver.client import Client, Disconnected, Listener, Refusal, Rule, Trigger
from gazeserver.session.journal import open_journal
from protocol.clock import MS, now_ns
from protocol.records import Marker
from tests import scenario
from tests.clients.server import until


def look_at(client, position_px):
    client.point(position_px)
    until(lambda: client.gaze()[1:] == position_px)


def test_a_clients_session_is_measured_stored_and_verified(serve):
    server = serve()
    with Client(centered=True, planned_trials=2, **server.where) as client:
        assert (client.participant, client.finished_trials) == ("p1", 0)
        assert math.isnan(client.gaze().x_px)
        client.calibrate()
        look_at(client, (0, 0))
        client.start_trial()
        aois = {"up": client.circle((0, 200), 50), "down": client.rectangle((0, -200), (80, 80))}
        assert aois["up"].y == client.size_px[1] / 2 - 200
        client.start_phase("sampling", aois, [Rule("up", dwell_ms=20)])
        client.mark("onset", 7)
        client.flipped(["down"], onset_ns := now_ns())
        until(lambda: client.gaze().time_ns > onset_ns)  # Or a sample before it may get the move.
        look_at(client, (10, 210))
        client.flipped([*until(client.active), "down"], shown_ns := now_ns())
        time.sleep(0.1)
        so_far = client.dwell()["up"]
        look_at(client, (0, 0))
        until(lambda: not client.active())
        client.flipped(["down"], hidden_ns := now_ns())
        on, off = client.events()
        ledger = client.end_phase(end_ns := now_ns())
        client.end_trial(seen_ms=ledger["up"].seen_ms, note="=1+1")

        client.start_trial(practice=True)
        client.break_trial("She sneezed.")
        client.start_trial()
        everywhere = client.rectangle((0, 0), client.size_px)
        upwards = Trigger("line", "crossing", heading=(0, 1), through_px=(0, 100))
        client.start_phase("boundary", {"line": everywhere}, [upwards])
        client.flipped()
        client.dwell()
        look_at(client, (0, -150))
        assert not client.active()
        look_at(client, (0, 150))
        client.flipped(until(client.active))
        (fired,) = client.end_phase().phase.fired
        client.end_trial(delay_ms=fired.flip_ms - fired.sample_ms)

    assert (on[:2], off[:2]) == (("up", True), ("up", False))
    assert onset_ns < on.time_ns < shown_ns < off.time_ns < hidden_ns
    assert ledger["up"].looked_ms == pytest.approx((off.time_ns - on.time_ns) / MS + 19)
    assert ledger["up"].shown_ms == pytest.approx((hidden_ns - shown_ns) / MS)
    assert ledger["up"].seen_ms == pytest.approx((off.time_ns - shown_ns) / MS, abs=1)
    assert ledger["down"].shown_ms == pytest.approx((end_ns - onset_ns) / MS)
    assert ledger["down"].looked_ms == 0
    assert 100 <= so_far.shown_ms < ledger["up"].shown_ms
    assert 0 < so_far.seen_ms < ledger["up"].seen_ms

    status, result = server.ending()
    assert (status, result["changes"]) == (0, 3)
    session = gazeserver.load(server.folder)
    assert session.trials[["trial", "attempt"]].values.tolist() == [[1, 1], [2, 2]]
    assert session.trials.seen_ms[0] == ledger["up"].seen_ms
    assert session.trials.delay_ms[1] > 0
    assert "She sneezed." in (server.folder / "attempts.csv").read_text()
    with open_journal(server.folder) as journal:
        markers = [marker for _, marker in journal.messages(Marker)]
    assert markers[0] == Marker("onset", onset_ns, 7)
    verified = scenario.gazeserver("verify", server.folder)
    assert verified.returncode == 0, verified.stdout + verified.stderr


def test_a_recording_plays_from_the_clients_arrival_until_it_runs_out(serve, tmp_path):
    """It rests on one point, but for visits of 200 ms to a second one."""
    rows = [f"{ms},{700 if ms % 500 >= 300 else 100},200" for ms in range(0, 4000, 2)]
    (recording := tmp_path / "gaze.csv").write_text("\n".join(["time_ms,x,y", *rows]))
    server = serve("--screen=800x600", gaze=recording)
    with Client(**server.where) as client:
        assert client.size_px == (800, 600)
        client.calibrate()
        client.start_trial()
        client.start_phase("look", {"spot": client.circle((700, 200), 20)}, [Rule("spot")])
        client.flipped()
        events = []
        until(lambda: events.extend(client.events()) or len(events) >= 4)
        assert until(lambda: client.gaze().y_px == 200)
        looked_ms = client.end_phase()["spot"].looked_ms
        client.end_trial(looked_ms=looked_ms)
        client.start_trial()
        with pytest.raises(Disconnected, match="recording ran out"):
            until(lambda: client.events() and False)
    assert [event.on for event in events[:4]] == [True, False, True, False]
    assert [(b.time_ns - a.time_ns) / MS for a, b in pairwise(events[1:4])] == [300, 200]
    status, line = server.ending()
    assert status == 1 and "recording ran out" in line
    session = gazeserver.load(server.folder)
    assert session.trials.looked_ms.tolist() == [looked_ms] and looked_ms >= 200
    assert len(session.samples) == len(rows)
    assert scenario.gazeserver("verify", server.folder).returncode == 0


_CRASHING = """
import os, sys
sys.modules.update(dict.fromkeys(["numba", "pyglet", "pandas", "pydantic", "click"]))
from gazeserver.client import Client
client = Client(port=int(sys.argv[1]), timeout_s=120)
for trial in 1, 2:
    client.start_trial()
    client.start_phase("look", {"all": client.circle((512, 288), 1000)})
    while not client.dwell()["all"].looked_ms:
        pass
    if trial == 2:
        os._exit(0)
    client.end_trial(looked_ms=client.end_phase()["all"].looked_ms)
"""


def test_a_client_that_dies_leaves_a_session_to_resume(serve):
    server = serve(gaze="sim")
    subprocess.run([sys.executable, "-c", _CRASHING, str(server.port)], check=True)
    status, line = server.ending()
    assert status == 1 and "client went away" in line and "--resume" in line

    server = serve("--resume", gaze="sim")
    with Client(**server.where) as client, Listener(**server.where) as listener:
        assert client.finished_trials == 1
        client.start_trial()
        with pytest.raises(Refusal, match="fills in the column 'trial'"):
            client.end_trial(trial=5)
        with pytest.raises(Refusal, match="wrong type"):
            client.end_trial(answer=[1, 2])
        with pytest.raises(Refusal, match="wrong type"):
            client.mark("onset", 1.5, now=True)
        with pytest.raises(Refusal, match="has its client already"):
            Client(**server.where)
        with pytest.raises(Refusal, match="1024, 576"):
            client.check_size((800, 600))
        client.start_phase("empty")
        client.flipped(["typo"])
        with pytest.raises(Refusal, match="'typo' is no AOI"):
            until(lambda: client.events() and False)
        client.end_phase()
        client.end_trial(looked_ms=1.0)

        time.sleep(0.3)
        asked_ns = now_ns()
        until(lambda: listener.gaze().time_ns > asked_ns, lambda: time.sleep(0.1))
        assert now_ns() - asked_ns < 20_000 * MS  # A queue would yield 10 samples a second.

        server.process.terminate()
        with pytest.raises(Disconnected, match="SIGTERM"):
            until(lambda: client.events() and False)
        time.sleep(0.11)
        assert math.isnan(client.gaze().x_px)
    assert server.ending()[0] == 1
    assert gazeserver.load(server.folder).trials.attempt.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["protocol.py", "protocol/__init__.py", "replay.py"])
def test_a_labs_own_protocol_is_named_and_not_run(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("print('ran')")
    (tmp_path / "study.py").write_text("import gazeserver.client; gazeserver.read_recording")
    done = subprocess.run([sys.executable, tmp_path / "study.py"], capture_output=True, text=True)
    assert f"Rename {tmp_path / name.split('/')[0]}:" in done.stderr
    assert not done.stdout


def test_a_loop_without_vertical_sync_is_no_flood(serve):
    server = serve()
    with Client(**server.where) as client:
        client.start_phase("spin", {"a": client.circle((100, 100), 50)})
        for _ in range(30_000):
            client.point((100, 100))
            client.flipped(["a"])
        ledger = client.end_phase()
    assert ledger["a"].shown_ms == pytest.approx(
        (ledger.phase.end_ns - ledger.phase.start_ns) / 1e6
    )
    assert server.ending()[0] == 0
