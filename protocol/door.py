"""Who may connect to a socket. Strangers are turned away in ZeroMQ's handshake, unheard.

That includes a web page, whose request an unguarded socket would take for ZeroMQ's oldest framing.
"""

import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import zmq
from zmq.utils import z85

from protocol.errors import InputError

LOOPBACK = "127.0.0.1"
Role = Literal["steer", "listen"]
Context = zmq.Context[zmq.Socket[bytes]]
Socket = zmq.Socket[bytes]

_HANDSHAKE_MS = 5_000
_SILENT_S = 10
_ANSWERS_AT_ONCE = 8


def keys_folder() -> Path:
    return Path(os.environ.get("GAZESERVER_KEYS") or Path.home() / ".gazeserver" / "keys")


def is_this_machine(host: str) -> bool:
    return host in (LOOPBACK, "localhost")


@dataclass(frozen=True)
class Door:
    """Where other programs reach a session."""

    host: str
    port: int
    keys: Path


class Admission(NamedTuple):
    roles: Mapping[bytes, str]  # By public key or, without a secret key, by password.
    secret_key: bytes = b""


def _read_keys(path: Path, *names: str) -> list[bytes]:
    try:
        content = json.loads(path.read_bytes())
        keys = [content[name].encode() for name in names]
        if any(len(z85.decode(key)) != 32 for key in keys):
            raise ValueError
    except OSError as error:
        raise InputError(
            f"Cannot read the key {path} ({error.strerror}). The server writes its keys when it "
            "first starts; on a second machine, copy the file from there."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not the key file needed here. Copy it from the server again, or delete "
            "the server's folder of keys to have new ones made."
        ) from None
    return keys


def _make_keys(folder: Path) -> None:
    """All three files appear at once, in a folder that only its owner can read."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    server_public, server_secret = (key.decode() for key in zmq.curve_keypair())
    files = {"server": {"secret": server_secret}}
    for role in "steer", "listen":
        public, secret = (key.decode() for key in zmq.curve_keypair())
        files["server"][role] = public
        files[role] = {"server": server_public, "public": public, "secret": secret}
    with tempfile.TemporaryDirectory(dir=folder.parent) as outer:
        (draft := Path(outer) / "keys").mkdir(0o700)
        for name, keys in files.items():
            (draft / f"{name}.key").touch(0o600)
            (draft / f"{name}.key").write_text(json.dumps(keys, indent=1))
        draft.replace(folder)


def read_server_keys(folder: Path) -> Admission:
    """They are made on first use."""
    try:
        if not folder.exists() or not any(folder.iterdir()):
            _make_keys(folder)
    except OSError as error:
        if not (folder / "server.key").exists():  # Else another server has just made them.
            raise InputError(
                f"Cannot write keys to {folder} ({error.strerror}). Set GAZESERVER_KEYS to a new "
                "folder."
            ) from None
    secret, steer, listen = _read_keys(folder / "server.key", "secret", "steer", "listen")
    return Admission({z85.decode(steer): "steer", z85.decode(listen): "listen"}, secret)


def find_key(key: str | os.PathLike[str] | None, role: Role, host: str) -> Path:
    if not key and is_this_machine(host):
        read_server_keys(keys_folder())  # On first use, a client may be quicker than its server.
    return Path(key) if key else keys_folder() / f"{role}.key"


def present_key(socket: Socket, path: Path) -> None:
    """Call it before connecting."""
    keys = _read_keys(path, "server", "public", "secret")
    socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = keys


def connect(socket: Socket, host: str, port: int) -> Socket:
    if str(host).isdecimal() or ":" in str(host):  # The system would take a number for an address.
        raise InputError(f"{host!r} is no host. Give its name or address, and the port apart.")
    try:
        socket.connect(f"tcp://{host}:{port}")
    except zmq.ZMQError:
        raise InputError(f"{host!r} is no host name or address.") from None
    return socket


class Doorkeeper:
    """Answers the handshakes of one context's sockets (ZeroMQ RFC 27), with no thread.

    A peer's messages then carry its role as their "User-Id". A socket's `zap_domain`, if it has
    one, is the only role that it admits.
    """

    def __init__(self, context: Context, admission: Admission) -> None:
        self._admission = admission
        self.socket = context.socket(zmq.REP)  # Readable when `answer` has work.
        self.socket.linger = 0
        self.socket.bind("inproc://zeromq.zap.01")

    def guard(self, socket: Socket) -> None:
        """Call it before binding."""
        socket.handshake_ivl = _HANDSHAKE_MS
        if self._admission.secret_key:
            socket.curve_secretkey, socket.curve_server = self._admission.secret_key, True
        else:
            socket.plain_server = True

    def open(self, socket: Socket, host: str, port: int) -> None:
        """Guard it, and bind it to loopback and to this address of the machine."""
        self.guard(socket)
        for address in [host] if host in (LOOPBACK, "0.0.0.0") else [LOOPBACK, host]:
            try:
                socket.bind(f"tcp://{address}:{port}")
            except zmq.ZMQError as error:
                taken = error.errno == zmq.EADDRINUSE
                raise InputError(
                    f"Port {port} is taken. Stop the other server, or choose another port."
                    if taken
                    else f"Cannot listen on {address}. Give --listen this machine's address."
                ) from None

    def answer(self) -> None:
        for _ in range(_ANSWERS_AT_ONCE):
            if not self.socket.poll(0):
                return
            version, request, domain, *_, shown = self.socket.recv_multipart()
            known = self._admission.roles.items()
            role = "".join(role for key, role in known if secrets.compare_digest(key, shown))
            status = b"200" if role and domain in (b"", role.encode()) else b"400"
            self.socket.send_multipart([version, request, status, b"", role.encode(), b""])


def keep_alive(socket: Socket) -> None:
    """Have a pulled cable end the connection.

    Not by ZeroMQ's heartbeats: libzmq 4.3 aborts if one is due to a peer that left a full queue.
    """
    socket.tcp_keepalive = socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = 1
    socket.tcp_keepalive_cnt, socket.tcp_maxrt = _SILENT_S, 1000 * _SILENT_S
