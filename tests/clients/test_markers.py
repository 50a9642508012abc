"""Markers, on a pseudo-terminal and on a real LSL inlet in a namespace of its own."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from gazeserver.markers import MarkerOptions
from gazeserver.session.journal import open_journal
from protocol.clock import MS, now_ns
from protocol.errors import InputError, SessionError
from protocol.records import Marker
from protocol.tracker import TrackerEvent
from tests.clients.machines import machine
from tests.clients.server import PATIENCE_S, until

_RECORDER_AND_CLIENT = """
import json, sys, time
import pylsl
from gazeserver.client import Client
with Client(port=int(sys.argv[1]), timeout_s=120) as client:
    inlet = pylsl.StreamInlet(*pylsl.resolve_byprop("name", "study", timeout=60))
    inlet.open_stream(60)
    client.mark("Reiz ü", 5)
    client.mark("no pulse")
    client.mark("", 255)
    before_s, flip_ns, after_s = pylsl.local_clock(), time.perf_counter_ns(), pylsl.local_clock()
    time.sleep(0.1)
    client.flipped(time_ns=flip_ns)
print(json.dumps([before_s, after_s, [inlet.pull_sample(60) for _ in range(3)]]))
"""


@pytest.fixture
def box():
    """A trigger box's end of the line, and the name of the port."""
    box_end, port_end = os.openpty()
    yield box_end, os.ttyname(port_end)
    for end in box_end, port_end:
        with suppress(OSError):
            os.close(end)


def test_a_sessions_markers_reach_lsl_and_the_serial_port_dated_to_their_flip(serve, box):
    with machine() as (_, inside):
        server = serve("--lsl", "study", "--ttl", box[1], inside=inside)
        command = [*inside, sys.executable, "-c", _RECORDER_AND_CLIENT, str(server.port)]
        before_s, after_s, samples = json.loads(
            subprocess.check_output(command, timeout=PATIENCE_S)
        )
        assert server.ending()[0] == 0
    assert [text for (text,), _ in samples] == ["Reiz ü", "no pulse", "255"]
    assert all(before_s - 1e-4 < time_s < after_s + 1e-4 for _, time_s in samples)
    assert os.read(box[0], 100).lstrip(b"\0") == bytes([5, 0, 255, 0])
    with open_journal(server.folder) as journal:
        first, second = [event.values for _, event in journal.messages(TrackerEvent)]
    assert 100 <= first["delay_ms"] <= second["delay_ms"] - 20


def test_pulses_neither_block_nor_merge(box):
    (pulser,) = MarkerOptions(ttl_port=box[1], ttl_ms=100).open()
    for _ in range(3):
        pulser.send(Marker("same", now_ns(), 1))
    reports = pulser.take_reports()
    assert len(reports) < 3
    pulser.close()
    raised_ns = [report.time_ns for report in [*reports, *pulser.take_reports()]]
    assert os.read(box[0], 100) == bytes([0, 1, 0, 1, 0, 1, 0])
    assert min(raised_ns[1] - raised_ns[0], raised_ns[2] - raised_ns[1]) >= 200 * MS


def test_a_missing_or_pulled_box_and_too_many_markers_are_reported(box, tmp_path):
    with pytest.raises(InputError, match="list_ports"):
        MarkerOptions(ttl_port=str(tmp_path / "COM9")).check()
    (pulser,) = MarkerOptions(ttl_port=box[1], ttl_ms=200).open()
    for _ in range(10):
        pulser.send(Marker("", 0, 1))
    with pytest.raises(SessionError, match="faster than"):
        pulser.take_reports()
    os.close(box[0])
    with pytest.raises(SessionError, match="Plug it in"):
        until(lambda: pulser.take_reports() and False)
    pulser.close()
