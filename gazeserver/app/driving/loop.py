"""The loop process: gaze source, kernels and engine, on one thread.

From the renderer: Ready, Flip, Key, Pointer, Focus, Words, Failed.
To the renderer: Setup, Scene, Show, Close, Prepare, MeasureWords, Gaze.
From the parent: Operator. To the parent: the renderer's Invitation, Page, Hung, Failed, and
last of all Goodbye.
"""

import gc
import math
import pickle
import threading
from importlib import import_module
from typing import TYPE_CHECKING

from gazeserver.app.driving.watchdog import PeekableLink, Watchdog
from protocol.child import take_job
from protocol.clock import MS, SECOND, now_ns, wait_until
from protocol.codec import Message, encode
from protocol.display import Failed, Gaze, Ready, Setup
from protocol.errors import GazeError, InputError, SessionError
from protocol.link import Link
from protocol.records import Operator
from protocol.samples import newest
from protocol.serving import Goodbye
from protocol.tracker import GazeSource

if TYPE_CHECKING:
    from gazeserver.app.driving.circuit import Circuit

_PAGE_NS = 20 * MS
_DISPLAY_SILENT_PAGES = 10 * SECOND // _PAGE_NS
_START_UP_S = 60

# The kernels load while the parent prepares the job and the window opens.
_loading = threading.Thread(target=import_module, args=["gazeserver.app.driving.circuit"])


def main() -> None:
    # A collection takes milliseconds, so the circuit asks for one between trials only.
    gc.disable()
    _loading.start()
    dismissed = threading.Event()
    invitation, setup, pickled_job = pickle.loads(take_job(dismissed.set))
    parent, display = PeekableLink(), PeekableLink()
    parent.join(invitation)
    try:
        parent.send(display.invite())
        _serve(pickled_job, setup, parent, display, dismissed)
    except GazeError as error:
        parent.send(Failed(str(error), error.exit_status))
    finally:
        parent.send(Goodbye())
        parent.close()


def _serve(
    pickled_job: bytes,
    setup: Setup,
    parent: PeekableLink,
    display: PeekableLink,
    dismissed: threading.Event,
) -> None:
    for _ in range(10 * _START_UP_S):
        if display.accept(0.1) or dismissed.is_set():
            break
    display.send(setup)
    _loading.join()
    from gazeserver.app.driving.circuit import Circuit
    from gazeserver.app.driving.job import Surroundings

    job = pickle.loads(pickled_job)
    early, ready = _await_ready(display, dismissed)
    source = job.open_source(Surroundings(job.start(ready, now_ns()), display, dismissed.is_set))
    circuit = Circuit(source, display.send, parent.send, now_ns)
    try:
        watchdog = Watchdog(setup.folder, parent, display, dismissed)
        gc.freeze()
        circuit.start(job.program, job.start(ready, now_ns()))
        for received in early:
            source.observe(received, now_ns())
        _run(circuit, source, parent, display, dismissed, watchdog)
    finally:
        circuit.close()


def _await_ready(display: Link, dismissed: threading.Event) -> tuple[list[Message], Ready]:
    early: list[Message] = []
    deadline_ns = now_ns() + _START_UP_S * SECOND
    while not dismissed.is_set() and now_ns() < deadline_ns:
        if received := display.receive(100):
            if isinstance(received, Ready):
                return early, received
            early.append(_unless_failed(received))
    raise SessionError("The renderer did not start.")


def _unless_failed(received: Message) -> Message:
    if type(received) is Failed:
        raise (InputError if received.exit_status == 2 else SessionError)(received.reason)
    return received


def _run(
    circuit: "Circuit",
    source: GazeSource,
    parent: Link,
    display: Link,
    dismissed: threading.Event,
    watchdog: Watchdog,
) -> None:
    page_ns, silent_pages, sent_gaze = 0, 0, False
    while not circuit.engine.finished:
        time_ns = now_ns()
        samples = source.read(time_ns)
        if len(samples):
            used = circuit.take_samples(samples)
            while used < len(samples):
                used += circuit.take_samples(samples[used:])
            display.send(Gaze(*newest(samples)))
            sent_gaze = True
        while received := display.receive():
            circuit.take(_unless_failed(received))
            silent_pages = 0
        read_ns = source.next_read_ns()
        # Timers wait for a backlog: its samples may show that they should not fire.
        circuit.advance(min(time_ns, read_ns - 1))

        if time_ns >= page_ns:
            page_ns, silent_pages = time_ns + _PAGE_NS, silent_pages + 1
            watchdog.turns += 1
            circuit.turn_page()
            if not sent_gaze:  # Between two samples, a client would take it for a blink.
                display.send(Gaze(time_ns, math.nan, math.nan))
            sent_gaze = False
            while order := parent.receive():
                circuit.take(order)
            if dismissed.is_set():
                circuit.take(Operator("abort", time_ns, "The session was broken off."))
                return
            if silent_pages > _DISPLAY_SILENT_PAGES:
                raise SessionError("The renderer stopped answering.")

        wake_ns = min(read_ns, circuit.due_ns, page_ns)
        # Sockets wait in whole milliseconds, so the last two are left to the clock.
        if (idle_ms := (wake_ns - now_ns()) // MS - 1) <= 0:
            wait_until(wake_ns - source.spin_ns, 0)
            # Changes are rare, and their code takes twice as long once it has left the CPU's cache.
            if phase := circuit.engine.phase:
                encode(phase.rehearse())
            wait_until(wake_ns, source.spin_ns)
        elif received := display.receive(idle_ms):
            circuit.take(_unless_failed(received))
            silent_pages = 0


if __name__ == "__main__":
    main()
