"""One run of each program on the track."""

import contextlib
import subprocess
import sys
from pathlib import Path

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.parent import run_job
from gazeserver.app.playback.replaying import Replay, replay
from gazeserver.engine.plan import PhasePlan
from protocol.clock import MS
from protocol.display import Flip
from protocol.geometry import Rect
from protocol.marks import Figure, Layer, Lettering
from protocol.records import Change
from protocol.samples import samples_from_bytes
from replay.options import ReadOptions
from tests.benchmarks.peers.environment import peer_python
from tests.benchmarks.peers.track import AOI_FILE, SCREEN_PX

_READING = ReadOptions(screen_px=SCREEN_PX)
PAGE = Lettering("Pack my box with five dozen jugs. " * 40, (512, 384), 24, (255, 255, 255), 960)


class Record:
    """What the product put in its journal."""

    def __init__(self):
        self.start_ns, self.changes, self.flips = None, [], []

    def take(self, page):
        if self.start_ns is None and page.samples:
            self.start_ns = int(samples_from_bytes(page.samples)["time_ns"][0])
        for content in (entry.content for entry in page.entries):
            if type(content) is Change and content.flip_ns:
                self.changes.append(content)
            elif type(content) is Flip:
                self.flips.append(content)

    def latencies_ms(self, entries):
        """By the product's own account."""
        times_ns = {self.start_ns + entry_ms * MS for entry_ms, _ in entries}
        shown = [each for each in self.changes if each.visible and each.sample_ns in times_ns]
        return [(each.flip_ns - each.sample_ns) / MS for each in shown]


def run_product(track, **display):
    """As `gazeserver replay` does."""
    record = Record()
    how = Replay(aoi_path=AOI_FILE, options=_READING, display=DisplayOptions(**display))
    record.summary = replay(track.file, how, [record])
    return record


def run_moving_window(track):
    """A page of text seen through a window on the gaze, and masked elsewhere."""
    masked = Lettering("xxxx xx xxx xxxx xxxx xxxxx xxxxx " * 40, PAGE.center, 24, PAGE.color, 960)
    paper = Figure(Rect(0, 0, *SCREEN_PX), (0, 0, 0))
    layers = Layer((masked,)), Layer((paper, PAGE), aperture=Rect(-100, -40, 100, 40))
    how = Replay(aoi_path=AOI_FILE, options=_READING)
    recording, _ = how.prepare(track.file)
    job = how.job(recording, PhasePlan(name="window", layers=layers), recording)
    record = Record()
    assert not run_job(job, [record]).reason
    return [flip for flip in record.flips if flip.gaze_ns and not flip.closed]


def run_psychopy(track, hz):
    """Returns the time of the first sample."""
    script = Path(__file__).with_name("psychopy_loop.py")
    command = [*peer_python(), "-P", script, track.file, track.scene_file, str(hz)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "start_ns" in done.stdout, done.stdout + done.stderr
    return int(done.stdout.split("start_ns")[1].split()[0])


@contextlib.contextmanager
def busy_core(seconds=600):
    """Another program that computes without pause, for this long or until the block ends."""
    code = f"import time\nend = time.time() + {seconds}\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as hog:
        try:
            yield
        finally:
            hog.kill()
