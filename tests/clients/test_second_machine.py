"""Across two network namespaces, the far one with a clock of its own."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import ImageGrab

import gazeserver
from gazeserver.session.journal import open_journal
from protocol.clock import MS, SECOND, now_ns
from protocol.display import Flip
from protocol.door import read_server_keys
from protocol.records import Marker
from protocol.serving import ClockOffset
from renderer.monitor import AOI_COLOR
from tests.clients.machines import FAR_CLOCK_AHEAD_S, NEAR_ADDRESS, two_machines
from tests.clients.server import PATIENCE_S, Server, until
from tests.scenario import GAZESERVER

_AHEAD_NS = FAR_CLOCK_AHEAD_S * SECOND
_CLIENT = """
import json, sys, time
from gazeserver.client import Client, Rule
with Client(sys.argv[1], int(sys.argv[2]), key=sys.argv[3], timeout_s=120) as client:
    client.start_trial()
    client.start_phase("look", {"all": client.rectangle((512, 288), (1000, 560))}, [Rule("all")])
    client.mark("onset")
    client.flipped(time_ns=(flip_ns := time.perf_counter_ns()))
    while not (events := client.events()):
        time.sleep(0.01)
    input()
    client.end_phase()
    client.end_trial()
    print(json.dumps([flip_ns, events[0].time_ns, client.gaze().time_ns]))
"""
_PARADIGM = """
from gazeserver import Block, Circle, Paradigm

async def trial(rig, plan):
    ledger = await rig.reveal_on_gaze([Circle((0, 0), 40)], duration_ms=1000)
    return {"duration_ms": ledger.duration_ms, "seen_ms": ledger.dwell[0].seen_ms}

paradigm = Paradigm(trial=trial, blocks=lambda design: [Block([None])])
"""


@pytest.fixture(scope="module")
def machines():
    with two_machines() as both:
        yield both


@pytest.fixture
def copied_key(keys, tmp_path):
    read_server_keys(keys)
    return shutil.copy(keys / "steer.key", tmp_path / "copied.key")


def journalled(folder, kind):
    with open_journal(folder) as journal:
        return [message for _, message in journal.messages(kind)]


def shows_an_aoi():
    return (np.asarray(ImageGrab.grab((0, 0, 960, 540)))[..., :3] == AOI_COLOR).all(-1).any()


def assert_within_half_a_round_trip(offset):
    assert abs(offset.offset_ns + _AHEAD_NS) <= offset.round_trip_ns / 2 + 1


def test_a_far_monitor_follows_and_a_far_clients_times_are_converted(
    machines, serve, copied_key, keys, xvfb
):
    near, far = machines
    start_ns = now_ns()
    server = serve("--listen", NEAR_ADDRESS, gaze="sim", inside=near)
    command = [*far, sys.executable, "-c", _CLIENT, NEAR_ADDRESS, str(server.port), copied_key]
    watch = "monitor", NEAR_ADDRESS, f"--monitor-port={server.port + 2}", f"--key={keys}/listen.key"
    with (
        subprocess.Popen([*far, *GAZESERVER, *watch]) as monitor,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client,
    ):
        try:
            until(shows_an_aoi, lambda: time.sleep(0.1))
        finally:
            monitor.kill()
        times_ns = json.loads(client.communicate(b"\n", PATIENCE_S)[0])
    assert server.ending()[0] == 0
    assert all(start_ns < time_ns - _AHEAD_NS < now_ns() for time_ns in times_ns)
    (offset,), (marker,) = (journalled(server.folder, kind) for kind in (ClockOffset, Marker))
    assert_within_half_a_round_trip(offset)
    assert abs(marker.time_ns - (times_ns[0] - _AHEAD_NS)) <= offset.round_trip_ns + MS


def test_without_listen_no_other_machine_reaches_the_server(machines, serve, copied_key):
    near, far = machines
    server = serve(inside=near)
    listen = "import sys; from gazeserver.client import Listener as L; L(*sys.argv[1:2], {}, {})"
    options = f"key={str(copied_key)!r}, timeout_s="
    local, remote = (listen.format(server.port, options + str(s)) for s in (PATIENCE_S, 0.3))
    subprocess.run([*near, sys.executable, "-c", local, "127.0.0.1"], check=True)
    tried = subprocess.run([*far, sys.executable, "-c", remote, NEAR_ADDRESS], capture_output=True)
    assert b"No server answers" in tried.stderr and b"--listen" in tried.stderr


def test_a_far_renderer_draws_a_paradigm(machines, copied_key, tmp_path):
    near, far = machines
    (paradigm := tmp_path / "study.py").write_text(_PARADIGM)
    options = "--gaze", "sim", "--display", "virtual", "--listen", NEAR_ADDRESS, "--far-renderer"
    start_ns, server = now_ns(), Server(tmp_path / "s", "run", paradigm, *options, inside=near)
    try:
        render = "render", NEAR_ADDRESS, "--port", str(server.port), "--key", copied_key
        subprocess.run([*far, *GAZESERVER, *render], check=True, timeout=PATIENCE_S)
        assert server.ending()[0] == 0
    finally:
        server.stop()
    assert all(start_ns < flip.flip_ns < now_ns() for flip in journalled(server.folder, Flip))
    assert_within_half_a_round_trip(journalled(server.folder, ClockOffset)[0])
    (trial,) = gazeserver.load(server.folder).trials.itertuples()
    assert trial.duration_ms >= 990
    assert 0 < trial.seen_ms <= trial.duration_ms + 1  # It counts whole samples.
