"""Feeds a journal's inputs to today's engine and paradigm, and compares every decision."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gazeserver.app.sessions.provenance import paradigm_source
from gazeserver.app.sessions.verify_contrast import contrast
from gazeserver.engine.core import Engine, Program
from gazeserver.paradigm.loading import BUILT_IN, load_paradigm
from gazeserver.paradigm.runner import run_session
from gazeserver.session.files import hash_files, some_of
from gazeserver.session.journal import Journal, open_journal
from protocol.clock import MS
from protocol.codec import Message, encode
from protocol.display import Scene
from protocol.errors import InputError, ProtocolError
from protocol.records import (
    Entry,
    Files,
    Finished,
    Sent,
    Started,
    TrialBroken,
    TrialFinished,
    TrialStarted,
)
from protocol.samples import NO_SAMPLES, Samples


@dataclass(frozen=True)
class Difference:
    trial: int | None  # None between trials.
    attempt: int | None
    phase: str | None  # The last one opened.
    time_ms: float  # From the segment's start.
    what: str
    was: str
    now: str


@dataclass(frozen=True)
class Verdict:
    """Of one segment. The counts run up to its first difference."""

    segment: int
    trials: int
    samples: int
    decisions: int
    difference: Difference | None
    edited_files: list[str]  # The paradigm's files that are not as they were in this segment.
    missing_files: list[str]  # Pictures and fonts that it showed, and that are not there now.

    def describe(self) -> str:
        if not (found := self.difference):
            missing = f" Not found, and so not compared: {some_of(self.missing_files)}."
            return (
                f"Segment {self.segment}: all {self.decisions} decisions are the same "
                f"({self.trials} finished trials, {self.samples} samples)."
                f"{missing if self.missing_files else ''}"
            )
        trial = f"trial {found.trial}, attempt {found.attempt}"
        place = trial if found.trial else "outside any trial"
        phase = f", phase {found.phase!r}" if found.phase else ""
        lines = [
            f"Segment {self.segment} differs {'in ' * bool(found.trial)}{place}{phase}, "
            f"{found.time_ms / 1000:.3f} s after its start, at {found.what}",
            f"  was: {found.was}",
            f"  is:  {found.now}",
        ]
        if self.edited_files:
            lines.append(f"  Edited since this segment ran: {', '.join(self.edited_files)}.")
        return "\n".join(lines)


class _Rerun:
    def __init__(self, program: Program, blocks: Iterator[Samples], folder: Path) -> None:
        self._folder = folder
        self.missing_files: set[str] = set()
        self._program, self._blocks, self._unread = program, blocks, NO_SAMPLES
        self._engine: Engine | None = None
        self._emitted: deque[tuple[Message, int]] = deque()
        self._failure: InputError | None = None
        self._running: TrialStarted | None = None
        self._phase: str | None = None
        self.trials = self.samples = self.decisions = 0

    def follow(self, entry: Entry) -> Difference | None:
        if type(entry.content) is Files:
            return self._compare_files(entry.content.sha256)
        try:
            if not self._failure:
                self._feed_samples(entry.after_samples)
                if entry.is_input and self._emitted:
                    return self._difference(None)
                if entry.is_input:
                    self._feed(entry.content)
        except InputError as failure:  # The paradigm's. It may have failed here at the time, too.
            self._failure = failure
        return None if entry.is_input else self._compare(entry.content)

    def _feed_samples(self, count: int) -> None:
        while self.samples < count:
            if not len(self._unread):
                self._unread = next(self._blocks, NO_SAMPLES)
            if not len(self._unread) or not self._engine:
                raise ProtocolError(f"its samples end after {self.samples}")
            used = self._engine.on_samples(self._unread[: count - self.samples])
            self.samples, self._unread = self.samples + used, self._unread[used:]

    def _feed(self, received: Message) -> None:
        if self._engine:
            self._engine.on_message(received)
        elif isinstance(received, Started):
            self._engine = Engine(self._program, received, self._emit)

    def _emit(self, emitted: Message) -> None:
        self._emitted.append((emitted, self._elapsed_ns()))

    def _elapsed_ns(self) -> int:
        return self._engine.now_ns - self._engine.rig.time_ns if self._engine else 0

    def _compare(self, stored: Message) -> Difference | None:
        match stored:
            case TrialStarted():
                self._running, self._phase = stored, None
            case Scene():
                self._phase = stored.name
        if not self._emitted or encode(self._emitted[0][0]) != encode(stored):
            return self._difference(stored)
        self._emitted.popleft()
        self.decisions += 1
        self.trials += isinstance(stored, TrialFinished)
        if isinstance(stored, TrialFinished | TrialBroken):
            self._running = self._phase = None
        return None

    def _difference(self, stored: Message | None) -> Difference:
        emitted, time_ns = self._emitted[0] if self._emitted else (None, self._elapsed_ns())
        what, was, now = contrast(stored, emitted)
        if self._failure and not emitted:
            now = f"a failure: {self._failure}"
        return self._here(time_ns, what, was, now)

    def _compare_files(self, stored: dict[str, str]) -> Difference | None:
        today = hash_files(self._folder, stored)
        self.missing_files |= stored.keys() - today.keys()
        for name, sha256 in today.items():
            if sha256 != stored[name]:
                what = f"the content of {name} (SHA-256)"
                return self._here(self._elapsed_ns(), what, stored[name], sha256)
        return None

    def _here(self, time_ns: int, what: str, was: str, now: str) -> Difference:
        running = self._running
        trial, attempt = (running.trial, running.attempt) if running else (None, None)
        return Difference(trial, attempt, self._phase, time_ns / MS, what, was, now)


def _decisive(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Up to the last decision. What would have followed a crash is not on record."""
    inputs: list[Entry] = []
    for entry in entries:
        if entry.is_input:
            inputs.append(entry)
        elif type(entry.content) is not Sent:
            yield from inputs
            yield entry
            inputs.clear()
            if type(entry.content) is Finished:
                return


def _verify_segment(
    journal: Journal, number: int, paradigm: str, on_trial: Callable[[], None]
) -> Verdict:
    segment, loaded = journal.segments[number], load_paradigm(paradigm)
    known = loaded.paradigm.settings.model_fields
    settings = {name: value for name, value in segment.settings.items() if name in known}
    plan = journal.description.plan.model_copy(update={"paradigm": paradigm, "settings": settings})
    program = partial(run_session, plan, segment.start)
    rerun = _Rerun(program, journal.samples(number), loaded.file.parent)
    difference = None
    for entry in _decisive(journal.entries(number)):
        if difference := rerun.follow(entry):
            break
        if type(entry.content) is TrialFinished:
            on_trial()
    today = paradigm_source(loaded.file)
    edited = [name for name, text in segment.source.items() if today.get(name, text) != text]
    counts = rerun.trials, rerun.samples, rerun.decisions
    return Verdict(number, *counts, difference, edited, sorted(rerun.missing_files))


def verify(
    folder: Path,
    paradigm: str | None = None,
    segment: int | None = None,
    on_trial: Callable[[], None] = lambda: None,
) -> list[Verdict]:
    """Each segment starts from its own checkpoint, so one that differs does not hide the next."""
    with open_journal(folder) as journal, redirect_stdout(sys.stderr):
        description = journal.description
        if paradigm is None and description.plan.paradigm not in BUILT_IN:
            raise InputError(
                f"{folder} ran a paradigm of its own, and no code is ever taken from a session. "
                f"Name your copy of it: --paradigm {description.paradigm_name}"
            )
        if segment is not None and segment not in journal.segments:
            raise InputError(f"{folder} has segments 1 to {len(journal.segments)}, not {segment}.")
        verdicts = [
            _verify_segment(journal, number, paradigm or description.plan.paradigm, on_trial)
            for number in ([segment] if segment else journal.segments)
        ]
    if not any(each.decisions or each.difference for each in verdicts):
        raise InputError(f"{folder} holds no decisions to verify: the run ended as it started.")
    return verdicts
