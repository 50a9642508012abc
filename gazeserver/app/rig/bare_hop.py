"""The floor for any message between two processes: msgpack over ZeroMQ, and nothing else.

Both ends are child processes with a session's priority. One sends its clock at 1000 Hz, and the
other blocks on the socket.
"""

import os
import pickle
import tempfile
from pathlib import Path

import msgpack
import zmq

from gazeserver.app.driving.child import Child, schedule_in_real_time
from protocol.child import take_job
from protocol.clock import MS, now_ns, wait_until

_MODULE = "gazeserver.app.rig.bare_hop"
_WARM_UP = 100


def time_bare_hop_ms(count: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "hops"
        Child(_MODULE, pickle.dumps((count, results))).wait()
        return [int(hop_ns) / MS for hop_ns in results.read_text().split()]


def _receive(socket: "zmq.Socket[bytes]", count: int, results: Path) -> None:
    port = socket.bind_to_random_port("tcp://127.0.0.1")
    sender = Child(_MODULE, pickle.dumps(f"tcp://127.0.0.1:{port}"))
    socket.recv()
    sender.hurry()
    schedule_in_real_time(os.getpid())
    hops_ns = []
    for _ in range(_WARM_UP + count):
        (sent_ns,) = msgpack.unpackb(socket.recv())
        hops_ns.append(now_ns() - sent_ns)
    sender.end(1)
    results.write_text(" ".join(map(str, hops_ns[_WARM_UP:])))


def _send(socket: "zmq.Socket[bytes]", address: str) -> None:
    socket.connect(address)
    due_ns = now_ns()
    while True:
        wait_until(due_ns := max(due_ns + MS, now_ns()))
        socket.send(msgpack.packb([now_ns()]))


def main() -> None:
    job = pickle.loads(take_job(lambda: os._exit(0)))
    socket: zmq.Socket[bytes] = zmq.Context().socket(zmq.PAIR)
    if isinstance(job, str):
        _send(socket, job)
    else:
        _receive(socket, *job)


if __name__ == "__main__":
    main()
