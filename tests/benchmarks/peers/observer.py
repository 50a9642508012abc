"""Watches the X server's pixels from outside, and knows nothing of the program that draws them.

At each refresh of the shared grid it looks at each AOI, as a monitor's scan would.
"""

import contextlib
import multiprocessing
import os
from dataclasses import astuple

import numpy as np

from protocol.clock import MS, now_ns, wait_until
from renderer.stage import frame_after, refresh_ns
from tests.x_server import private_x_server

CONTINUOUS_HZ = 4000  # For a display that waits for no refresh.
_HEADER_BYTES, _HEIGHT, _BYTES_PER_LINE, _COLORS = 0, 5, 12, 19  # Fields of the XWD format.


@contextlib.contextmanager
def x_server(folder):
    """Yields the file that holds its pixels."""
    with private_x_server("-fbdir", folder) as (display, pid):
        os.environ["DISPLAY"] = display
        # It does the work of the graphics card and the monitor, which no other program slows.
        _run_first(pid)
        yield folder / "Xvfb_screen0"


def _run_first(pid):
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(20 if pid else 30))


def _watch(pixel_file, boxes, hz, pipe):
    _run_first(0)
    header = np.fromfile(pixel_file, ">u4", 25).tolist()
    start = header[_HEADER_BYTES] + 12 * header[_COLORS]
    shape = header[_HEIGHT], header[_BYTES_PER_LINE] // 4, 4
    green = np.asarray(np.memmap(pixel_file, np.uint8, "r", start, shape))[..., 1]
    patches = [green[t + 4 : b - 4 : 16, l + 4 : r - 4 : 8] for l, t, r, b in boxes]  # noqa: E741
    were_on, onsets = [False] * len(boxes), []
    pipe.send("watching")
    while not pipe.poll():
        for _ in range(max(1, round(hz / 20))):
            due_ns = refresh_ns(frame_after(now_ns(), hz), hz)
            wait_until(due_ns, spin_ns=0)
            are_on = [patch.max() > 128 for patch in patches]
            # Should it wake late, what it sees is dated to when it saw it.
            seen_ns = due_ns if hz < CONTINUOUS_HZ and now_ns() < due_ns + MS // 2 else now_ns()
            onsets += [(seen_ns, i) for i, on in enumerate(are_on) if on and not were_on[i]]
            were_on = are_on
    pipe.send(onsets)


@contextlib.contextmanager
def observing(pixel_file, aois, hz):
    """Yields a list that, afterwards, holds when each AOI's patch appeared and its number."""
    boxes = [tuple(map(round, astuple(aoi.shape))) for aoi in aois]
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    watcher = context.Process(target=_watch, args=(pixel_file, boxes, hz, theirs), daemon=True)
    watcher.start()
    ours.recv()
    onsets = []
    yield onsets
    ours.send("stop")
    onsets += ours.recv()
    watcher.join()


def latencies_ms(entries, start_ns, onsets):
    """From each entry's sample to the first appearance of its patch after it."""
    found = []
    for entry_ms, number in entries:
        sample_ns = start_ns + entry_ms * MS
        after = [seen_ns for seen_ns, i in onsets if i == number and seen_ns > sample_ns]
        assert after, f"The patch for the entry at {entry_ms} ms never appeared."
        found.append((after[0] - sample_ns) / MS)
    return found
