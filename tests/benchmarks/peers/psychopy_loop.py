"""The usual gaze loop, in PsychoPy: read the newest gaze, test the AOIs, draw, flip.

Stimuli are built and drawn once ahead, the collector is off, priority is raised, and reading gaze
costs nothing. Run in the peers' environment; prints the time of the first sample.
"""

import contextlib
import gc
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from psychopy import visual

WIDTH, HEIGHT = 1024, 768
gaze_file, scene_file, hz = sys.argv[1], sys.argv[2], float(sys.argv[3])


def centered(points):
    return (np.asarray(points) - (WIDTH / 2, HEIGHT / 2)) * (1, -1)


def flip():
    """PsychoPy waits for the swap. The wait for the refresh is on the grid that all share."""
    window.flip()
    now_ns = time.perf_counter_ns()
    time.sleep(((now_ns * hz // 1e9 + 1) * 1e9 / hz - now_ns) / 1e9)


with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
gaze = centered(np.loadtxt(gaze_file, delimiter=",", skiprows=1)[:, 1:])
window = visual.Window((WIDTH, HEIGHT), pos=(0, 0), color="black", units="pix", checkTiming=False)
pairs = []
for (left, top, right, bottom), centers, diameter in json.loads(Path(scene_file).read_text()):
    corners = centered([(left, top), (right, top), (right, bottom), (left, bottom)])
    outline = visual.ShapeStim(
        window, vertices=corners, lineColor=-0.3, fillColor=None, lineWidth=1
    )
    dots = visual.ElementArrayStim(
        window,
        nElements=len(centers),
        xys=centered(centers),
        sizes=diameter,
        elementTex=None,
        elementMask="circle",
    )
    dots.draw()
    pairs.append((outline, dots))
window.clearBuffer()
flip()
gc.disable()

start_ns = time.perf_counter_ns()
while (newest := (time.perf_counter_ns() - start_ns) // 1_000_000) < len(gaze):
    for outline, dots in pairs:
        outline.draw()
        if outline.contains(*gaze[newest]):
            dots.draw()
    flip()
window.close()
print(f"\nstart_ns {start_ns}")
