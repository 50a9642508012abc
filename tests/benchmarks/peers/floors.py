"""What no program can beat here: a bare ZeroMQ hop, and an empty frame."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import msgpack
import zmq

from protocol.clock import MS, now_ns, wait_until

_HOPS = 2000


def _send(address):
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.connect(address)
        start_ns = now_ns() + 100 * MS
        for i in range(_HOPS):
            wait_until(start_ns + i * MS)
            socket.send(msgpack.packb(now_ns()))


def _empty_frames_ms():
    os.environ["LP_NUM_THREADS"] = "0"
    import pyglet

    pyglet.options.debug_gl = False
    window, times_ms = pyglet.window.Window(1024, 768), []
    for _ in range(60):
        wait_until(now_ns() + 16 * MS)
        start_ns = now_ns()
        window.clear()
        window.flip()
        pyglet.gl.glFinish()
        times_ms.append((now_ns() - start_ns) / MS)
    return times_ms


def measure_floors():
    """The times of hops and of frames, in ms."""
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other,
        zmq.Context() as context,
        context.socket(zmq.PAIR) as socket,
    ):
        socket.bind("tcp://127.0.0.1:*")
        other.submit(_send, socket.last_endpoint)
        hops_ms = [(-msgpack.unpackb(socket.recv()) + now_ns()) / MS for _ in range(_HOPS)]
        return hops_ms, other.submit(_empty_frames_ms).result()
