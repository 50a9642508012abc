"""What no program can beat here: a bare ZeroMQ hop, and an empty frame."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from gazeserver.app.rig.bare_hop import time_bare_hop_ms
from protocol.clock import MS, now_ns, wait_until

_HOPS = 2000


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
    hops_ms = time_bare_hop_ms(_HOPS)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        return hops_ms, other.submit(_empty_frames_ms).result()
