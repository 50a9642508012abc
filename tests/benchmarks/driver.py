"""What the EyeLink driver adds on the way to the renderer, and how soon silence blanks the screen.

The same gaze goes through the live loop from a file and from the stand-in, whose own work of
making each sample counts against the driver. Run: python tests/benchmarks/driver.py
"""

import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from queue import SimpleQueue

sys.path.insert(0, str(Path(__file__).parents[2]))

import numpy as np

from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import run_job
from gazeserver.app.driving.sources import play
from gazeserver.app.rig.tracking import with_tracker
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from gazeserver.paradigm.runner import run_session
from gazeserver.rig_file import read_rig
from protocol.clock import MS
from protocol.display import Flip, Scene, Setup, Show
from protocol.records import Operator
from replay.recording import open_recording
from tests.eyelink.isolation import is_isolated, isolated
from tests.eyelink.lab import RIG, stand_in_environment
from tests.scenario import Journal

ADDED_MS, BLANK_MS = 0.3, 250
PARADIGM = """
from gazeserver import Block, Circle, Paradigm

async def trial(rig, plan):
    await rig.reveal_on_gaze([Circle((-8, 0), 5), Circle((8, 0), 5)], 8000)

paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([0])])
"""


class UntilPaused(Journal):
    def __init__(self):
        super().__init__()
        self.orders = SimpleQueue()

    def take(self, page):
        super().take(page)
        if any(type(e.content) is Scene and e.content.name == "paused" for e in page.entries):
            self.orders.put(Operator("abort", 0, "Paused."))


def run(job):
    journal = UntilPaused()
    run_job(job, [journal], journal.orders)
    return journal


def to_renderer_ms(journal):
    cause_ns = {show.seq: show.cause_ns for show in journal.all(Show)}
    received_ns = {flip.seq: flip.received_ns for flip in journal.all(Flip) if flip.seq}
    return np.array([at_ns - cause_ns[seq] for seq, at_ns in received_ns.items()]) / MS


def main(folder):
    time_ms = np.arange(12_000)
    x_px = np.where(time_ms // 37 % 2, 346.0, 678.0)
    rows = np.column_stack([time_ms, x_px, np.full_like(x_px, 384)])
    np.savetxt(folder / "gaze.csv", rows, "%g", ",", header="time_ms,x_px,y_px", comments="")
    np.save(folder / "eyes.npy", np.tile(np.column_stack([rows[:, 1:], x_px]), 2))
    (folder / "look.py").write_text(PARADIGM)
    (folder / "rig.toml").write_text(RIG)
    rig = read_rig(folder / "rig.toml")
    plan = SessionPlan(paradigm=str(folder / "look.py"), participant="1", seed=1, settings={})
    job = Job(
        program=partial(run_session, plan, Checkpoint()),
        open_source=partial(play, open_recording(folder / "gaze.csv")),
        has_gaze=True,
        setup=Setup("virtual", 1024, 768),
        screen=rig.screen.geometry,
    )

    def run_tracked(**host):
        os.environ |= stand_in_environment(folder, recording=str(folder / "eyes.npy"), **host)
        return run(with_tracker(job, rig, folder, "1", accept_rig=True))

    medians_ms = []
    for name, journal in ("replay", run(job)), ("driver", run_tracked()):
        p50, p99 = np.percentile(times_ms := to_renderer_ms(journal), [50, 99])
        medians_ms.append(p50)
        print(f"Sample to renderer, {name}: p50 {p50:.3f} ms, p99 {p99:.3f} (n={len(times_ms)})")
    added_ms = medians_ms[1] - medians_ms[0]
    print(f"The driver adds {added_ms:.3f} ms at p50 (target: at most {ADDED_MS})")

    flips = run_tracked(faults_at={"cable": "HIDE"}).all(Flip)
    pulled_ns = int(re.search(r"FAULT cable (\d+)", (folder / "log").read_text())[1])
    blank_ms = (next(flip.flip_ns for flip in flips if flip.closed) - pulled_ns) / MS
    print(f"Pulled cable to blank screen: {blank_ms:.0f} ms (target: at most {BLANK_MS})")
    return int(added_ms > ADDED_MS or blank_ms > BLANK_MS)


if __name__ == "__main__":
    if not is_isolated():
        os.execvp("unshare", isolated(sys.executable, __file__))
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
