"""Runs a job on virtual time, jumping from one thing that happens to the next."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from gazeserver.app.driving.circuit import Circuit
from gazeserver.app.driving.job import Job, Surroundings
from protocol.clock import MS, NEVER_NS, SECOND
from protocol.codec import Message
from protocol.display import MeasureWords, Ready, Scene, Setup, Show
from protocol.errors import SessionError
from protocol.records import Finished, Operator, Page
from protocol.samples import NO_SAMPLES, Samples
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
            return _run(circuit, display, lambda: source.read(NEVER_NS), orders)
    finally:
        circuit.close()


def _run(
    circuit: Circuit,
    display: _Display,
    read: Callable[[], Samples],
    orders: Callable[[], list[Operator]],
) -> Finished:
    samples, times_ns, page_ns = NO_SAMPLES, NO_SAMPLES["time_ns"], _PAGE_NS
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
        if not len(samples):
            samples = read()
            times_ns = samples["time_ns"].copy()  # Searching a strided array copies it each time.
        until_ns = min(display.due_ns, circuit.event_ns)
        if len(samples) and times_ns[0] <= min(until_ns, circuit.engine.wake_ns):
            used = circuit.take_samples(samples[: times_ns.searchsorted(until_ns, "right")])
            display.now_ns = int(times_ns[used - 1])
            samples, times_ns = samples[used:], times_ns[used:]
            continue
        due_ns = min(until_ns, circuit.engine.wake_ns)
        if due_ns >= NEVER_NS:
            raise SessionError("The paradigm waits for a response that nothing here can give.")
        display.now_ns = max(display.now_ns, due_ns)
        if display.due_ns == due_ns and (report := display.step()):
            circuit.take(report)
