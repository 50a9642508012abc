"""A real server process, and a peer that knows only pyzmq, msgpack and docs/protocol.md."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import msgpack
import zmq

from protocol.ports import DEFAULT_PORT
from tests.scenario import GAZESERVER

PATIENCE_S = 120
WEB_REQUEST = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Pad: " + b"a" * 300 + b"\r\n\r\n"


def free_ports():
    """The first of four free ports in a row: for steering, gaze, the monitor and listeners.

    They lie below those that the system hands out, or any new socket could take one meanwhile.
    """
    while True:
        first = secrets.choice(range(10_000, DEFAULT_PORT - 4, 4))
        with ExitStack() as held, suppress(OSError):
            for port in range(first, first + 4):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def until(look, meanwhile=lambda: None):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline_s, "It never came."
        meanwhile()
        time.sleep(0.002)
    return found


class Server:
    def __init__(self, folder, *arguments, inside=()):
        self.folder, self.port = folder, free_ports()
        self.where = {"port": self.port, "timeout_s": PATIENCE_S}
        options = "--participant", "p1", "--out", folder, "--port", self.port, "--json"
        options += "--monitor-port", self.port + 2
        self.process = subprocess.Popen(
            [*inside, *GAZESERVER, *map(str, (*arguments, *options))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def ending(self):
        """Its exit status, and its result or else its last line."""
        out, err = self.process.communicate(timeout=PATIENCE_S)
        print(f"Exit status {self.process.returncode}: {err}")  # Shown if the test fails.
        assert "Traceback" not in err
        return self.process.returncode, json.loads(out) if out else err.splitlines()[-1]

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            print(self.process.communicate(timeout=PATIENCE_S)[1])


class Bare:
    def __init__(self, port, key_file, kind=zmq.DEALER, connect=True):
        self._port = port
        self.socket = zmq.Context.instance().socket(kind)
        self.socket.linger, self.socket.rcvtimeo = 0, PATIENCE_S * 1000
        if key_file:
            key = {name: text.encode() for name, text in json.loads(key_file.read_text()).items()}
            self.socket.curve_serverkey = key["server"]
            self.socket.curve_publickey, self.socket.curve_secretkey = key["public"], key["secret"]
        if kind == zmq.SUB:
            self.socket.conflate = True
            self.socket.subscribe(b"")
        if connect:
            self.connect()

    def connect(self):
        self.socket.connect(f"tcp://127.0.0.1:{self._port}")

    def send(self, *message):
        self.socket.send(msgpack.packb(message))

    def receive(self):
        return msgpack.unpackb(self.socket.recv())

    def ask(self, *message):
        self.send(*message)
        return self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
