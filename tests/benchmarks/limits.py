"""At ten times the size, up to each limit, time and memory must grow no faster than the job.

Usage: python -m tests.benchmarks.limits

Each case runs on virtual time, at a tenth of its limit and at the limit. Start-up would hide a fast
growth, so a new process first runs the smallest size, and only what the larger adds to that counts.
The least of three runs counts, with 0.05 s and 2 MB of noise allowed in the smaller figure.
"""

import subprocess
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from PIL import Image

from gazeserver.app.rig.bench import grid_of_aois, restless_gaze, write_inputs
from protocol import limits
from tests.benchmarks.targets import Targets

NOISE = np.array([0.05, 2.0])  # In seconds and MB.
MEASURE = """
import re, sys, time
def cost(code):
    began_s = time.process_time()
    exec(code, {})
    peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    return time.process_time() - began_s, int(peak_kb) / 1000
(_, least_mb), (asked_s, asked_mb), (least_s, _) = map(cost, (*sys.argv[1:], sys.argv[1]))
print(asked_s - least_s, asked_mb - least_mb)
"""
COMMAND = """
import shutil, sys
from gazeserver.cli.main import main
shutil.rmtree("out", ignore_errors=True)
sys.argv[1:] = {}
try:
    main()
except SystemExit as exit:
    assert not exit.code
"""
PARADIGM = """
from math import cos, sin, tau
from gazeserver import *
def spots(n):
    side = int(n**0.5) + 1
    cells = (divmod(i, side) for i in range(n))
    return [Circle((20 * x / side - 10, 20 * y / side - 10), 8 / side) for x, y in cells]
async def trial(rig, plan):
    n = {}
    await rig.{}
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([0] * 3)])
"""
SHOWN = "present({}, duration_ms=2000)"
PHASES = {
    "AOIs": (limits.MAX_AOIS, "reveal_on_gaze(spots(n), 2000)"),
    "stimuli": (limits.MAX_LAYERS, SHOWN.format("spots(n)")),
    "triggers": (
        limits.MAX_TRIGGERS,
        SHOWN.format("triggers=[Entry(s, show=s, name=str(i)) for i, s in enumerate(spots(n))]"),
    ),
    "dots": (
        limits.MAX_DOTS,
        SHOWN.format("DotPatch.scatter(n, (0, 0), 9, rig.random, 7 / n**0.5)"),
    ),
    "characters": (limits.MAX_TEXT_CHARACTERS, "words(Text(('word ' * n)[:n], size_deg=0.1))"),
    "corners": (
        limits.MAX_POLYGON_CORNERS,
        "reveal_on_gaze(Polygon([(cos(i * tau / n), sin(i * tau / n)) for i in range(n)]), 2000)",
    ),
}


def added(least, code):
    """CPU seconds and peak MB."""
    command = [sys.executable, "-c", MEASURE, least, code]
    runs = (subprocess.run(command, check=True, capture_output=True) for _ in range(3))
    return np.min([np.array(done.stdout.split()[-2:], float) for done in runs], axis=0)


def typed(line):
    return COMMAND.format(line.split())


def in_a_paradigm(phase, size):
    Path(f"case{size}.py").write_text(PARADIGM.format(size, phase))
    return typed(f"run case{size}.py --participant=1 --out=out --gaze=sim --fast --seed=1")


def in_a_dry_run(phase, size):
    in_a_paradigm(phase, size)
    return f"from gazeserver import dry_run; dry_run('case{size}.py', seed=1)"


def replayed(aoi_count=2, rate_hz=1000):
    aois, folder = grid_of_aois(aoi_count), Path(mkdtemp(dir="."))
    gaze, table = write_inputs(folder, aois, restless_gaze(aois[:2], 120, rate_hz))
    return typed(f"replay {gaze} --aois={table} --screen=1024x768 --fast")


def image_read(pixels):
    side = round(pixels**0.5)
    picture = Image.radial_gradient("L").resize((side, side)).convert("RGB")
    picture.save(f"{side}.png", compress_level=1)
    return f"from renderer.images import *; read_image(Path('{side}.png'))"


def message_passed(size_bytes):
    code = "from protocol.link import *; from protocol.records import Page; a, b = Link(), Link()"
    code += f"; b.join(a.invite()); a.accept(9); b.send(Page(bytes({size_bytes} - 16), ()))"
    return code + "; assert a.receive(9000); a.close(); b.close()"


def main():
    cases = {
        name: (3, most, partial(in_a_paradigm, phase)) for name, (most, phase) in PHASES.items()
    }
    cases |= {
        f"{name} in a dry run": (3, PHASES[name][0], partial(in_a_dry_run, PHASES[name][1]))
        for name in ("AOIs", "stimuli")
    }
    cases |= {
        "AOIs in a file": (2, limits.MAX_AOIS, replayed),
        "Hz": (100, limits.MAX_SAMPLE_RATE_HZ, lambda rate_hz: replayed(rate_hz=rate_hz)),
        "pixels of an image": (1, limits.MAX_SIDE_PX**2, image_read),
        "bytes of a message": (16, limits.MAX_MESSAGE_BYTES, message_passed),
    }
    targets = Targets()
    with TemporaryDirectory() as folder, chdir(folder):
        for name, (least, most, code) in cases.items():
            small, large = (added(code(least), code(size)) for size in (most // 10, most))
            figure = f"{small[0]:.2f} and {large[0]:.2f} s, {small[1]:.0f} and {large[1]:.0f} MB"
            is_met = (large <= 10 * (np.maximum(small, 0) + NOISE)).all()
            targets.check(f"{most // 10} and {most} {name} add", figure, "≤ 10×", is_met)
    sys.exit(bool(targets.missed))


if __name__ == "__main__":
    main()
