"""docs/protocol.md against the messages, and against a server, with bare pyzmq and msgpack."""

import json
import math
import re
import socket
from pathlib import Path

import msgpack
import pytest
import zmq

import gazeserver
from gazeserver.client import Client, Listener, Refusal
from protocol import limits, serving
from protocol.codec import VERSION
from protocol.display import Gaze, Pointer
from protocol.door import read_server_keys
from protocol.link import Link
from protocol.ports import DEFAULT_PORT
from protocol.records import Finished, PhaseEnded, Tick
from tests import scenario
from tests.clients.reference import with_parts, written_fields
from tests.clients.server import PATIENCE_S, WEB_REQUEST, Bare, until

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")


def test_the_page_lists_every_message_as_it_is():
    kinds = with_parts([*vars(serving).values(), Gaze, Pointer, PhaseEnded, Finished])
    kinds -= {serving.Alive, serving.Dismiss}
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", PAGE, re.MULTILINE))
    assert listed == {kind.__name__: written_fields(kind) or "none" for kind in kinds}
    assert f"protocol version {VERSION}." in PAGE and f"({DEFAULT_PORT})" in PAGE
    stated = {int(number) for number in re.findall(r"\d+", PAGE.partition("## Limits")[2])}
    own = {value for name, value in vars(serving).items() if name.startswith("MAX_")}
    shared = {limits.MAX_AOIS, limits.MAX_POLYGON_CORNERS, limits.MAX_TEXT_CHARACTERS}
    assert own | shared | {limits.MAX_TRIGGERS} <= stated


def is_turned_away(port, first_words):
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as stranger:
        stranger.sendall(first_words)
        try:
            return len(stranger.makefile("rb").read()) <= 64  # ZeroMQ's greeting at most.
        except ConnectionResetError:
            return True


def assert_cannot_connect(port, key_file):
    with Bare(port, key_file, connect=False) as stranger:
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        with stranger.socket.get_monitor_socket(events) as monitor:
            stranger.connect()
            assert int.from_bytes(monitor.recv()[:2], "little") == zmq.EVENT_DISCONNECTED
            stranger.socket.disable_monitor()


def refuse_strangers(server, keys, tmp_path):
    public, secret = zmq.curve_keypair()
    forged = json.loads((keys / "steer.key").read_text())
    forged |= {"public": public.decode(), "secret": secret.decode()}
    (tmp_path / "forged.key").write_text(json.dumps(forged))
    for port in range(server.port, server.port + 4):
        assert is_turned_away(port, WEB_REQUEST)
        assert_cannot_connect(port, None)
        assert_cannot_connect(port, tmp_path / "forged.key")
    read_server_keys(tmp_path / "other")
    for wrong in tmp_path / "forged.key", tmp_path / "other" / "steer.key":
        with pytest.raises(Refusal, match="did not take the key"):
            Listener(key=wrong, **server.where)


def refuse_listeners(server, keys):
    with pytest.raises(Refusal, match="can steer"):
        Client(key=keys / "listen.key", **server.where)
    with Bare(server.port, keys / "steer.key") as other:
        assert "version 2" in other.ask("Hello", 2)[2]
        assert "Open with Hello" in other.ask("Claim")[2]
        other.ask("Hello", VERSION)
        assert "claimed the session" in other.ask("Goodbye")[2]
    with Bare(server.port + 3, keys / "listen.key") as listener:
        listener.ask("Hello", VERSION)
        for request in ["Goodbye"], ["Operator", "abort", 0], ["Pointer", [1, 1], 0]:
            assert "only listens" in listener.ask(*request)[2]
        assert "at most 256 bytes" in listener.ask("Goodbye", "x" * 300)[2]
        with listener.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as cut_off:
            listener.send("Goodbye", "x" * 1000)
            assert cut_off.poll(PATIENCE_S * 1000)
            listener.socket.disable_monitor()


def refuse_bad_messages(client):
    for data in b"", b"\xc1", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", b"\x80", b"x" * 3_000_000:
        client.socket.send(data)
        assert client.receive()[:2] == ["Refused", ""]
    for request in ["Nonsense"], ["Flipped", 1.5], ["Tick", 2**62], ["Operator", "abort", 0]:
        assert client.ask(*request)[0] == "Refused"


def test_the_pages_session_runs_while_all_others_are_refused(serve, keys, tmp_path):
    server = serve("--seed", 7)
    with Listener(**server.where):
        pass
    assert all(file.stat().st_mode & 0o077 == 0 for file in [keys, *keys.iterdir()])
    options = "--gaze", "sim", "--participant", "p2", "--port", server.port
    second = scenario.gazeserver("serve", *options, "--out", tmp_path / "2")
    assert second.returncode == 2 and "is taken" in second.stderr and not (tmp_path / "2").exists()
    refuse_strangers(server, keys, tmp_path)
    with (
        Bare(server.port, keys / "steer.key") as client,
        Bare(server.port + 3, keys / "listen.key") as clock,
        Bare(server.port + 1, keys / "listen.key", zmq.SUB) as gaze,
    ):
        for arrow, line in re.findall(r"^([→←]) (.*)", PAGE, re.MULTILINE):
            if arrow == "→":
                client.send(*json.loads(line.replace("NOW", str(clock.ask("Ping")[1]))))
                continue
            expected, received = json.loads(line.replace(", ...", "")), client.receive()
            assert (received[: len(expected)] if "..." in line else received) == expected
            if received[0] == "Claimed":
                assert math.isnan(gaze.receive()[2])
            elif received[0] == "Switched":
                until(lambda: gaze.receive()[2:] == [100, 300])
                refuse_listeners(server, keys)
                refuse_bad_messages(client)
                flood(server, keys)
    assert server.ending()[1]["changes"] == 1
    assert gazeserver.load(server.folder).trials.answer.tolist() == ["left"]


def flood(server, keys):
    """On a loaded machine the server may read more slowly than its limit: then all is answered."""
    with Bare(server.port + 3, keys / "listen.key") as flooder:
        for _ in range(count := 2 * serving.MAX_REQUESTS_PER_S + 500):
            flooder.socket.send(msgpack.packb(["Ping"]))
        answers = [flooder.receive() for _ in range(count)]
    seconds = [answer[1] // 10**9 for answer in answers if answer[0] == "Pong"]
    assert max(map(seconds.count, set(seconds))) <= serving.MAX_REQUESTS_PER_S + 1
    assert all("a second" in answer[2] for answer in answers if answer[0] != "Pong")


def test_strangers_cannot_take_the_invited_peers_place():
    host, guest = Link(), Link()
    invitation = host.invite()
    port = int(invitation.address.rpartition(":")[2])
    with (
        socket.create_connection(("127.0.0.1", port)) as web_page,
        socket.create_connection(("127.0.0.1", port)),
        Bare(port, None, zmq.PAIR),
        Bare(port, None, zmq.PAIR, connect=False) as guesser,
    ):
        web_page.sendall(WEB_REQUEST)
        guesser.socket.plain_username, guesser.socket.plain_password = b"peer", b"guess"
        guesser.connect()
        guesser.send("Hello", VERSION)
        assert not host.accept(0.3)
        guest.join(invitation)
        assert host.accept(PATIENCE_S)
        assert is_turned_away(port, WEB_REQUEST)
        host.send(Tick(1))
        assert guest.receive(PATIENCE_S * 1000) == Tick(1)
    host.close()
    guest.close()
