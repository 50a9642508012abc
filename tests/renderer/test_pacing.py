"""The real frame loop on a simulated clock, against a simulated monitor."""

import math
import random
from collections import deque
from statistics import mean
from types import SimpleNamespace

import pytest

from protocol.clock import MS, SECOND
from protocol.display import Flip, Scene, Setup, Show, Step
from protocol.marks import Layer
from renderer import intake, loop, probe
from renderer.display import Display
from tests.renderer.harness import changed_when_due

START_NS = 10 * SECOND  # The probe has finished by then.
PATCHES = (Layer((), ruled=True), Layer((), ruled=True))
TIMED = (Layer((), timed=True), Layer((), timed=True))
SCHEDULE = (Step(45, (0,)), Step(135, (1,)))


class Over(Exception):
    pass


class Rig(Display):
    """The clock, the post and the display in one."""

    has_window = True

    def __init__(self, sync_hz=None, swap_ms=0.4, driver_lead_ms=lambda s: 0.3):
        super().__init__(640, 480)
        self.sync_hz, self.swap_ms, self.driver_lead_ms = sync_hz, swap_ms, driver_lead_ms
        self.draw_ms = lambda second: 0.5
        self.stalls, self.slow_swaps = deque(), deque()
        self.time_ns, self.arrivals, self.sent = START_NS - 8 * SECOND, deque(), []
        self.random, self.drawn, self.synced = random.Random(1), (), True

    def run(self, monkeypatch, arrivals, seconds, **setup):
        self.arrivals.extend((message, START_NS + at_ns) for at_ns, message in arrivals)
        self.end_ns = START_NS + seconds * SECOND
        for module in intake, loop, probe:
            monkeypatch.setattr(module, "now_ns", lambda: self.time_ns)
        for module in loop, probe:
            monkeypatch.setattr(module, "wait_until", self.sleep)
        monkeypatch.setattr(loop, "gc", SimpleNamespace(collect=int, freeze=int, disable=int))
        with pytest.raises(Over):
            loop.run_frames(Setup("window", 640, 480, **setup), self, self)
        self.ready = self.sent[0]
        self.flips = [each for each in self.sent if type(each) is Flip and each.scene]

    @property
    def second(self):
        return (self.time_ns - START_NS) / SECOND

    def sleep(self, until_ns, spin_ns=0):
        self.time_ns = max(self.time_ns, until_ns) + self.random.randrange(10_000, 80_000)
        if self.stalls and self.second > self.stalls[0][0]:
            self.time_ns += self.stalls.popleft()[1] * MS

    def wait(self, until_ns):
        self.sleep(min(until_ns, self.arrivals[0][1]) if self.arrivals else until_ns)
        if self.time_ns > self.end_ns:
            raise Over

    def take(self):
        while self.arrivals and self.arrivals[0][1] <= self.time_ns:
            yield self.arrivals.popleft()

    def send(self, outgoing):
        self.sent.append(outgoing)

    def set_vsync(self, on):
        self.synced = on

    def draw(self, view):
        if view.visible != self.drawn:
            self.time_ns += round(self.draw_ms(self.second) * MS)
        self.drawn = view.visible

    def swap(self):
        if self.slow_swaps and self.second > self.slow_swaps[0][0]:
            self.time_ns += self.slow_swaps.popleft()[1] * MS
        if self.sync_hz and self.synced:
            ready_ns = self.time_ns + self.driver_lead_ms(self.second) * MS
            self.sleep(round(math.ceil(ready_ns * self.sync_hz / SECOND) * SECOND / self.sync_hz))
        else:
            self.time_ns += round(self.swap_ms * MS)


def look_about(monkeypatch, rig, seconds, **setup):
    """Returns each change's time in seconds, latency and margin in ms, and whether it was late."""
    jitter = random.Random(2)
    times_ns = [(100 + 50 * i) * MS + jitter.randrange(17 * MS) for i in range(20 * seconds - 4)]
    shows = [(at_ns, Show(1, seq, (seq % 2,))) for seq, at_ns in enumerate(times_ns, 1)]
    rig.run(monkeypatch, [(0, Scene(1, PATCHES)), *shows], seconds, **setup)
    firsts = {flip.seq: flip for flip in reversed(rig.flips) if flip.seq}
    return [
        SimpleNamespace(
            second=times_ns[seq - 1] / SECOND,
            latency_ms=(latency_ns := flip.flip_ns - START_NS - times_ns[seq - 1]) / MS,
            margin_ms=flip.margin_ns / MS,
            late=latency_ns - SECOND / rig.ready.frame_hz > flip.margin_ns,
        )
        for seq, flip in firsts.items()
    ]


@pytest.mark.parametrize("sync_hz", [None, 59.94, 143.86, 240])
def test_changes_show_after_half_a_frame_and_the_margin(monkeypatch, sync_hz):
    rig = Rig(sync_hz)
    changes = look_about(monkeypatch, rig, 30)
    assert rig.ready.paced == (sync_hz is None)
    assert rig.ready.refresh_hz == pytest.approx(sync_hz or 60, rel=2e-4)
    assert not any(change.late for change in changes)
    assert sum(flip.missed for flip in rig.flips) == 0
    assert mean(change.latency_ms for change in changes) < 500 / rig.ready.refresh_hz + 2
    first, last = rig.flips[0], rig.flips[-1]
    assert last.frame - first.frame == round((last.flip_ns - first.flip_ns) * (sync_hz or 60) / 1e9)


def test_a_slow_and_regular_swap_is_not_taken_for_vertical_sync(monkeypatch):
    rig = Rig(swap_ms=1000 / 120)
    rig.run(monkeypatch, [], 0)
    assert rig.ready.paced


@pytest.mark.parametrize("early_ms", [2, 5, 9])
def test_the_margin_covers_a_compositor_that_needs_the_frame_early(monkeypatch, early_ms):
    changes = look_about(monkeypatch, Rig(60, driver_lead_ms=lambda s: early_ms), 10)
    assert not any(change.late for change in changes)
    assert max(change.margin_ms for change in changes) < 1.4 * early_ms + 2


def test_the_margin_follows_a_driver_that_slows_down_after_the_start(monkeypatch):
    rig = Rig(60, driver_lead_ms=lambda second: 4 if second > 1 else 0.3)
    changes = look_about(monkeypatch, rig, 30)
    assert sum(change.late for change in changes if change.second > 2) < 0.01 * len(changes)


@pytest.mark.parametrize("sync_hz", [None, 60])
def test_the_margin_rises_under_load_and_recovers(monkeypatch, sync_hz):
    rig = Rig(sync_hz)
    rig.draw_ms = lambda second: 5 if 3 < second < 8 else 0.5
    changes = look_about(monkeypatch, rig, 12)
    assert all(not c.late and c.margin_ms > 5 for c in changes if 4 < c.second < 8)
    assert all(c.margin_ms < 2 for c in changes if c.second > 10.1)


def test_a_lasting_load_takes_at_most_half_a_frame_and_is_soon_forgotten(monkeypatch):
    rig = Rig()
    rig.stalls.extend((1 + i * 0.047, 11) for i in range(60))
    changes = look_about(monkeypatch, rig, 7)
    assert 6 < max(change.margin_ms for change in changes) < 1000 / 120 + 0.31
    assert all(change.margin_ms < 2 for change in changes if change.second > 6)


def test_rare_stalls_leave_the_margin_alone(monkeypatch):
    rig = Rig()
    rig.stalls.extend([(2, 30), (2.5, 30), (3, 30)])
    assert max(c.margin_ms for c in look_about(monkeypatch, rig, 5) if c.second > 1) < 2


def boundaries(rig):
    return sorted({flip.step: flip for flip in reversed(rig.flips)}.values(), key=lambda f: f.frame)


@pytest.mark.parametrize("sync_hz", [None, 60])
@pytest.mark.parametrize(("stall_s", "frames"), [(0.3, [45, 135]), (0.752, [48, 132])])
def test_missed_refreshes_move_no_later_boundary(monkeypatch, sync_hz, stall_s, frames):
    rig = Rig(sync_hz)
    rig.stalls.append((stall_s, 50))
    rig.run(monkeypatch, [(2 * MS, Scene(1, TIMED, SCHEDULE))], 4)
    first, second, closing = boundaries(rig)
    assert [second.frame - first.frame, closing.frame - second.frame] == frames
    assert sum(flip.missed for flip in rig.flips) == 3
    assert second.missed == frames[0] - 45


@pytest.mark.parametrize("sync_hz", [None, 60])
@pytest.mark.parametrize(
    ("slow_s", "frames", "missed"), [(0.71, 45, 0), (0.74, 46, 0), (0.755, 46, 1)]
)
def test_a_frame_that_lands_late_moves_only_a_boundary_that_it_meets(
    monkeypatch, sync_hz, slow_s, frames, missed
):
    rig = Rig(sync_hz)
    rig.slow_swaps.append((slow_s, 10))
    rig.run(monkeypatch, [(2 * MS, Scene(1, TIMED, SCHEDULE))], 4)
    first, second, closing = boundaries(rig)
    assert (second.frame - first.frame, second.missed) == (frames, missed)
    assert closing.frame - first.frame == 180
    assert sum(flip.missed for flip in rig.flips) == 1
    assert changed_when_due(rig.flips, second, first.frame + 45)
    assert not changed_when_due(rig.flips, second, first.frame + 44)
    assert not changed_when_due(rig.flips, closing, first.frame + 181)


def test_immediate_presentation_waits_for_no_refresh(monkeypatch):
    rig = Rig(144)
    changes = look_about(monkeypatch, rig, 3, immediate=True)
    assert (rig.ready.paced, rig.ready.frame_hz) == (False, 1000)
    assert max(change.latency_ms for change in changes) < 1.1


def test_immediate_schedules_keep_their_durations_by_the_clock(monkeypatch):
    rig = Rig()
    scene = Scene(1, TIMED, (Step(750, (0,)), Step(2250, (1,))))
    rig.run(monkeypatch, [(MS // 3, scene)], 4, immediate=True)
    first, second, closing = boundaries(rig)
    assert (second.flip_ns - first.flip_ns) / MS == pytest.approx(750, abs=1)
    assert (closing.flip_ns - second.flip_ns) / MS == pytest.approx(2250, abs=1)
