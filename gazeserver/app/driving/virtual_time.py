"""Runs a job on virtual time, jumping from one thing that happens to the next."""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import pairwise

import numpy as np

from gazeserver.app.driving.circuit import Circuit
from gazeserver.app.driving.job import Job, Surroundings
from protocol.clock import MS, NEVER_NS, SECOND
from protocol.codec import Message
from protocol.display import Gaze, MeasureWords, Ready, Scene, Setup, Show
from protocol.errors import SessionError
from protocol.records import Finished, Operator, Page
from protocol.samples import NO_SAMPLES, Samples, newest
from protocol.tracker import GazeSource
from renderer.images import check_images
from renderer.stage import Stage, frame_after, refresh_ns

_MARGIN_NS = 1 * MS
_PAGE_NS = 30 * SECOND


class _Display:
    """The renderer's frame logic on a perfect display. Frames that change nothing are skipped."""

    def __init__(self, setup: Setup) -> None:
        self._hz, self._folder = setup.refresh_hz, setup.folder
        self._stage = Stage(self._hz)
        self.ready = Ready(
            setup.width_px, setup.height_px, self._hz, True, self._hz, "virtual time"
        )
        self.now_ns, self.due_ns = 0, NEVER_NS
        self._frame: int | None = None
        self._next = 0  # The first frame not yet latched.
        self.inbox: list[Message] = []
        self._reports: list[tuple[int, Message]] = []

    def receive(self, received: Message) -> None:
        if type(received) is MeasureWords:
            from renderer.text import measure_words

            self._reports.insert(0, (self.now_ns, measure_words(received.lettering, self._folder)))
        elif type(received) is Scene:
            check_images(received.marks, self._folder)
        elif type(received) is Show:  # Else a decision would be dated to the start of its batch.
            self.now_ns = max(self.now_ns, received.cause_ns)
        self.inbox.append(received)

    def see(self, gaze: Gaze) -> None:
        """A window or mask is drawn only once there has been gaze."""
        if self._stage.follows_gaze:
            self.inbox.append(gaze)
        else:
            self._stage.receive(gaze, self.now_ns)

    def take_inbox(self) -> None:
        """Separate from `receive`: within a batch of samples, the time is not yet known."""
        for received in self.inbox:
            self._stage.receive(received, self.now_ns)
        self.inbox.clear()
        self._plan()

    def step(self) -> Message | None:
        """Latch the frame that is due, or hand over the report that is."""
        report = None
        if self._reports:
            _, report = self._reports.pop(0)
        elif self._frame is not None:
            view, flip_ns = self._stage.compose(self._frame), refresh_ns(self._frame, self._hz)
            self._next = self._frame + 1
            if flip := self._stage.flipped(view, self._frame, flip_ns, _MARGIN_NS):
                self._reports.append((flip_ns, flip))
        self._plan()
        return report

    def _plan(self) -> None:
        if self._reports:
            self.due_ns = self._reports[0][0]
            return
        self._frame = frame = self._stage.next_frame(
            max(self._next, frame_after(self.now_ns + _MARGIN_NS - 1, self._hz))
        )
        self.due_ns = NEVER_NS if frame is None else refresh_ns(frame, self._hz) - _MARGIN_NS


class _Arrivals:
    """A source's samples, read ahead and cut into runs: on time, or held up to one moment."""

    def __init__(self, source: GazeSource) -> None:
        self._source = source
        self._runs = deque[Samples]()
        self.samples, self.times_ns, self.held_to_ns = NO_SAMPLES, NO_SAMPLES["time_ns"], 0

    def next_ns(self) -> int:
        if not len(self.samples):
            if not self._runs and not self._read():
                return NEVER_NS
            self.samples = run = self._runs.popleft()
            self.times_ns = run["time_ns"].copy()  # Searching a strided array copies it each time.
            received_ns = int(run["received_ns"][0])
            self.held_to_ns = received_ns if received_ns > self.times_ns[0] else 0
        return self.held_to_ns or int(self.times_ns[0])

    def _read(self) -> bool:
        samples = self._source.read(NEVER_NS)
        if (is_late := samples["received_ns"] > samples["time_ns"]).any():
            edges = np.flatnonzero(np.diff(samples["received_ns"] * is_late)) + 1
            self._runs += (samples[a:b] for a, b in pairwise([0, *edges, len(samples)]))
        elif len(samples):
            self._runs.append(samples)
        return bool(self._runs)

    def hand_over(self, circuit: Circuit, until_ns: int) -> Gaze:
        """Up to the first sample that causes anything, which it returns."""
        used = circuit.take_samples(self.samples[: self.times_ns.searchsorted(until_ns, "right")])
        gaze = Gaze(*newest(self.samples[:used]))
        self.samples, self.times_ns = self.samples[used:], self.times_ns[used:]
        return gaze


def run_on_virtual_time(
    job: Job, to_journal: Callable[[Page], None], orders: Callable[[], list[Operator]]
) -> Finished:
    display = _Display(job.setup)
    rig = job.start(display.ready, 0)
    source = job.open_source(Surroundings(rig, None, lambda: False))
    circuit = Circuit(source, display.receive, to_journal, lambda: display.now_ns)
    try:
        with redirect_stdout(sys.stderr):  # A paradigm's own prints.
            circuit.start(job.program, rig)
            return _run(circuit, display, _Arrivals(source), orders)
    finally:
        circuit.close()


def _run(
    circuit: Circuit, display: _Display, arrivals: _Arrivals, orders: Callable[[], list[Operator]]
) -> Finished:
    page_ns = _PAGE_NS
    while True:
        circuit.advance(display.now_ns)
        if finished := circuit.engine.finished:
            return finished
        if display.now_ns >= page_ns:
            page_ns = display.now_ns + _PAGE_NS
            circuit.turn_page()
            for order in orders():
                circuit.take(order)
            continue
        if display.inbox:
            display.take_inbox()
        arrival_ns = arrivals.next_ns()
        until_ns = min(display.due_ns, circuit.event_ns)
        if arrival_ns <= min(until_ns, circuit.engine.wake_ns, NEVER_NS - 1):
            if not arrivals.held_to_ns:
                display.see(gaze := arrivals.hand_over(circuit, until_ns))
                display.now_ns = gaze.sample_ns
                continue
            # As in the live loop, timers wait for a backlog.
            display.now_ns = max(display.now_ns, arrival_ns)
            while arrivals.next_ns() <= arrival_ns and not circuit.engine.finished:
                display.see(arrivals.hand_over(circuit, arrival_ns))
            continue
        due_ns = min(until_ns, circuit.engine.wake_ns)
        if due_ns >= NEVER_NS:
            raise SessionError("The paradigm waits for a response that nothing here can give.")
        display.now_ns = max(display.now_ns, due_ns)
        if display.due_ns == due_ns and (report := display.step()):
            circuit.take(report)
