"""The parent process: starts the loop and the renderer, takes the journal, and outlives both."""

import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from queue import SimpleQueue
from typing import Protocol

from wakepy import keep

from gazeserver.app.driving.child import LOOP, RENDERER, Child
from gazeserver.app.driving.job import Job
from protocol.clock import SECOND, now_ns
from protocol.codec import Message, encode
from protocol.display import Failed
from protocol.errors import InputError, SessionError
from protocol.link import Invitation, Link
from protocol.records import Finished, Hung, Operator, Page, Priority, Started
from protocol.serving import Goodbye

_POLL_MS = 20
_GATHER_NS = SECOND // 4  # A flood of pages must not keep Ctrl-C from being heard.
_LAST_PAGE_NS = 2 * SECOND  # What is left of a long closing once Ctrl-C has cut it short.
_STRAGGLER_MS = 1000  # How long a loop that died without its goodbye is still listened to.


class Reader(Protocol):
    def take(self, page: Page) -> None: ...


def run_job(
    job: Job, readers: Sequence[Reader], orders: "SimpleQueue[Operator] | None" = None
) -> Finished:
    """Run to the end, handing each page of the journal to the readers.

    `orders` is for the experimenter's actions, from any thread.
    """
    queue = SimpleQueue() if orders is None else orders

    def take_orders() -> list[Operator]:
        return [queue.get() for _ in range(queue.qsize())]

    def read(page: Page) -> None:
        for reader in readers:
            reader.take(page)

    # Looking presses no key, so the system would put the screen to sleep.
    awake = keep.presenting(on_fail="pass") if job.setup.display == "window" else nullcontext()
    with _signals_as_orders(queue, job.fast), awake:
        if not job.fast:
            return _Family(job, read, take_orders).run()
        from gazeserver.app.driving.virtual_time import run_on_virtual_time

        return run_on_virtual_time(job, read, take_orders)


@contextmanager
def _signals_as_orders(orders: "SimpleQueue[Operator]", runs_paradigm: bool) -> Iterator[None]:
    """An exception from a signal could land in the middle of a write, so it is the last resort."""

    def abort(number: int, _: object) -> None:
        if runs_paradigm and not orders.empty():
            raise InputError("The paradigm does not answer. Look for a loop that never ends.")
        cause = "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name
        orders.put(Operator("abort", 0, f"Stopped by {cause}."))

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                stack.callback(signal.signal, number, signal.signal(number, abort))
            if sys.platform != "win32" and not runs_paradigm:
                # Ctrl-Z would stop the journal, while the children went on with the session.
                before = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
                stack.callback(signal.signal, signal.SIGTSTP, before)
        yield


class _Family:
    def __init__(
        self, job: Job, read: Callable[[Page], None], orders: Callable[[], list[Operator]]
    ) -> None:
        self._job, self._read, self._orders = job, read, orders
        self._link = Link()
        self._renderer: Child | None = None
        self._finished: Finished | None = None
        self._failure: Failed | None = None
        self._has_all = False

    def run(self) -> Finished:
        briefing = self._link.invite(), self._job.setup, pickle.dumps(self._job)
        self._loop = Child(LOOP, pickle.dumps(briefing))
        try:
            self._attend()
        finally:
            try:
                self._wind_up()
            finally:
                self._loop.end(0)
                self._link.close()
        if self._failure:
            error = InputError if self._failure.exit_status == 2 else SessionError
            raise error(self._failure.reason)
        return self._finished or Finished(f"The server process died ({self._loop.ending()}).", {})

    def _attend(self) -> None:
        while not self._link.accept(_POLL_MS / 1000) and not self._loop.ending():
            pass
        while not (self._finished or self._failure or self._loop.ending()):
            self._receive()
            for order in self._orders():
                self._link.send(Operator(order.action, now_ns(), order.reason))
                if order.action == "abort":
                    self._finished = Finished(order.reason, {})
            if not self._finished and self._renderer and (ending := self._renderer.ending()):
                self._finished = Finished(f"The renderer process died ({ending}).", {})
                self._link.send(Operator("abort", now_ns(), self._finished.reason))

    def _wind_up(self) -> None:
        """The screen goes first. The loop may still have the tracker's file to fetch."""
        self._loop.dismiss()
        if self._renderer:
            self._renderer.end(0.4)
        deadline_ns = now_ns() + round(self._job.closing_s * SECOND)
        while now_ns() < deadline_ns and not self._loop.ending():
            self._receive()
            if any(order.action == "abort" for order in self._orders()):
                deadline_ns = min(deadline_ns, now_ns() + _LAST_PAGE_NS)
        self._loop.end(0)
        # On a busy machine its last pages can arrive well after it has exited.
        while not self._has_all and self._receive(_STRAGGLER_MS):
            pass

    def _receive(self, timeout_ms: int = _POLL_MS) -> bool:
        """All that is waiting goes on as one page, so that a slow disk catches up."""
        waiting: list[Message] = []
        until_ns = now_ns() + _GATHER_NS
        while received := self._link.receive(0 if waiting else timeout_ms):
            waiting.append(received)
            if now_ns() > until_ns:
                break
        pages = [each for each in waiting if isinstance(each, Page)]
        entries = tuple(entry for page in pages for entry in page.entries)
        if pages:
            self._read(Page(b"".join(page.samples for page in pages), entries))
        for each in [entry.content for entry in entries] + waiting:
            if isinstance(each, Invitation):
                self._start_renderer(each)
            elif isinstance(each, Started):
                self._hurry()
            elif isinstance(each, Finished):
                self._finished = self._finished or each
            elif isinstance(each, Hung):
                reason = f"{each.place}: the paradigm hung here, and was stopped."
                self._finished = Finished(reason, {})
            elif isinstance(each, Failed) and not (self._finished and self._finished.reason):
                self._failure = each
            elif isinstance(each, Goodbye):
                self._has_all = True
        return bool(waiting)

    def _start_renderer(self, invitation: Invitation) -> None:
        if not (self._finished or self._loop.ending()):
            self._renderer = (
                Child("gazeserver.app.remote.gateway", pickle.dumps((invitation, self._job.door)))
                if self._job.door
                else Child(RENDERER, encode(invitation))
            )

    def _hurry(self) -> None:
        assert self._renderer
        self._loop.hurry()
        if not self._job.door:  # A flooded gateway must not take the loop's core.
            self._renderer.hurry()
        self._link.send(Priority(self._loop.has_priority and self._renderer.has_priority))
