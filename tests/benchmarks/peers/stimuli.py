"""The renderer alone: new stimuli against known ones, and schedules under load."""

import time
from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np
from PIL import Image

from protocol.clock import MS, now_ns
from protocol.display import Flip, Prepare, Show, Step
from protocol.geometry import Rect
from protocol.marks import Dots, Layer, Lettering, Picture
from tests.benchmarks.peers.runs import PAGE, busy_core
from tests.benchmarks.peers.track import SCREEN_PX
from tests.renderer.harness import Renderer

_TRIALS = 9
_renderer = partial(Renderer, "window", *SCREEN_PX)


def _fresh_marks(folder):
    random = np.random.default_rng(0)

    def dots(count):
        return Dots(tuple(map(tuple, random.uniform(200, 600, (count, 2)).tolist())), 6, PAGE.color)

    def image():
        path = folder / f"{random.integers(2**60)}.bmp"
        Image.fromarray(random.integers(0, 256, (*SCREEN_PX[::-1], 3), np.uint8)).save(path)
        return Picture(str(path), Rect(0, 0, *SCREEN_PX))

    def page():
        return Lettering(f"{random.integers(10**6)} {PAGE.text}", PAGE.center, 24, PAGE.color, 960)

    return {
        "100 dots": lambda: dots(100),
        "1000 dots": lambda: dots(1000),
        "a full-screen image": image,
        "a page of text": page,
    }


def _reveal_ms(renderer, seq, visible):
    time.sleep(0.016)
    start_ns = now_ns()
    renderer.send(Show(renderer.scenes, seq, visible))
    return (renderer.next(Flip, lambda flip: flip.seq == seq).flip_ns - start_ns) / MS


def _refreshes_to_open(renderer, mark):
    """Counted from the flip before, as when one phase follows another."""
    before = renderer.open()
    return renderer.open(Layer((mark,))).frame - before.frame


def first_frames(folder):
    """For each stimulus, medians: ms to its first and to a later reveal, with no refresh to wait
    for; and refreshes to open a scene with it unprepared, prepared, and shown before."""
    makers, figures = _fresh_marks(folder), {}
    with _renderer(immediate=True) as renderer:
        for name, make in makers.items():
            trials = []
            for _ in range(_TRIALS):
                renderer.open(Layer((make(),), ruled=True))
                trials.append([_reveal_ms(renderer, seq, (0,) * (seq % 2)) for seq in range(1, 6)])
            figures[name] = [median(trial[i] for trial in trials) for i in (0, 4)]
    with _renderer() as renderer:
        for name, make in makers.items():
            trials = []
            for _ in range(_TRIALS):
                unprepared, mark = _refreshes_to_open(renderer, make()), make()
                renderer.send(Prepare((mark,)))
                time.sleep(0.15)
                trials.append([unprepared, *(_refreshes_to_open(renderer, mark) for _ in range(2))])
            figures[name] += np.median(trials, axis=0).tolist()
    return figures


def busy_schedule_frames():
    """The frames that steps of 45 and 135 really took, twice over, with one core busy."""
    layers = (Layer((PAGE,), timed=True),)
    with _renderer() as renderer, busy_core():
        renderer.open(*layers, schedule=(Step(45, (0,)), Step(135)) * 2)
        renderer.next(Flip, lambda flip: flip.closed)
    starts = {flip.step: flip.frame for flip in reversed(renderer.flips())}
    return [after - before for before, after in pairwise(sorted(starts.values()))]
