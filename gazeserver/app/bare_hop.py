"""The floor for any message between two processes: msgpack over ZeroMQ, and nothing else.

As a child process it sends its clock to an address, a thousand times a second.
"""

import os

import msgpack
import zmq

from protocol.child import take_job
from protocol.clock import MS, now_ns, wait_until


def time_bare_hop_ms(count: int) -> list[float]:
    from gazeserver.app.parent import Child

    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        sender = Child(__name__, f"tcp://127.0.0.1:{port}".encode())
        try:
            socket.rcvtimeo = 30_000
            hops_ms = []
            for _ in range(count + 100):
                (sent_ns,) = msgpack.unpackb(socket.recv())
                hops_ms.append((now_ns() - sent_ns) / MS)
        finally:
            sender.end(1)
    return hops_ms[100:]  # The first ones waited for the connection.


def main() -> None:
    socket: zmq.Socket[bytes] = zmq.Context().socket(zmq.PAIR)
    socket.connect(take_job(lambda: os._exit(0)).decode())
    due_ns = now_ns()
    while True:
        wait_until(due_ns := max(due_ns + MS, now_ns()))
        socket.send(msgpack.packb([now_ns()]))


if __name__ == "__main__":
    main()
