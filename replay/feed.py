"""A recording as a gaze source: each sample is handed over when it is due."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.clock import NEVER_NS
from protocol.codec import Message
from protocol.records import Notice
from protocol.samples import NO_SAMPLES, Samples, samples_from_bytes
from protocol.tracker import GazeEnded, GazeSource, Record, TrackerEvent
from replay.flaws import Flaws
from replay.parts import Flaw, Stride
from replay.period import PAUSE_NS
from replay.timeline import Item, Piece

FEED_CLOSED = "feed closed"  # The kind of the event that holds `samples_due`.

_LIVE_STRIDE_BYTES = 2048
_SEARCH_STRIDE_BYTES = 2**16  # While no chosen sample is at hand.
_BULK_STRIDE_BYTES = 2**20
_SAMPLES_AHEAD = 4096
_OPENING_STEPS, _CATCH_UP_STEPS = 500, 8
_BULK_SAMPLES = 30_000


class Playable(Protocol):
    def items(self, stride: Stride) -> Iterator[Item | None]: ...


class Feed(GazeSource):
    """Starts at the first `Record(on=True)` and runs to the end, whatever else it sees.

    The file is parsed in small steps, at most one for each `read`, inside `next_read_ns`: the loop
    calls that when it has nothing else to do.
    """

    def __init__(
        self, recording: Playable, speed: float = 1.0, skip_gaps: bool = False, is_live: bool = True
    ) -> None:
        super().__init__()
        self._flaws = Flaws()
        self.samples_due = 0
        self._speed, self._skip_gaps = float(speed), skip_gaps
        self._stride = Stride(_SEARCH_STRIDE_BYTES, is_live=is_live)
        self._items = recording.items(self._stride)
        self._parsed_all = self._ended = self._may_parse = False
        self._start_ns: int | None = None
        self._trial = (0, 0)
        self._clock = np.zeros(3, np.int64)
        self._length_ns = 0
        # Pieces with their due times, counted from the start.
        self._queue: deque[tuple[Samples, NDArray[np.int64]]] = deque()
        self._queued = 0
        self._samples, self._next, self._size = NO_SAMPLES, 0, 0
        self._due_ns = self._received_ns = memoryview(b"")
        self._parse_until(1)
        self._stride.size_bytes = _LIVE_STRIDE_BYTES
        for _ in range(_OPENING_STEPS):  # A short span may be all that a long file has to give.
            if self._queued < _SAMPLES_AHEAD:
                self._parse_step()

    def observe(self, seen: Message, now_ns: int) -> None:
        super().observe(seen, now_ns)
        if self._start_ns is None and isinstance(seen, Record) and seen.on:
            self._start_ns = now_ns
            self._advance()

    def read(self, now_ns: int) -> Samples:
        self._may_parse = True
        if now_ns >= NEVER_NS:
            return self._read_in_bulk()
        if self._next == self._size and not self._advance() and not self._catch_up():
            self._end_by(now_ns)
            return NO_SAMPLES
        first = self._next
        if self._due_ns[first] > now_ns:
            return NO_SAMPLES
        self._next = stop = bisect_right(self._due_ns, now_ns, first + 1)
        self.samples_due += stop - first
        samples = self._samples[first:stop]
        if stop == first + 1:
            self._received_ns[first] = now_ns
        else:
            samples["received_ns"] = now_ns
        return samples

    def next_read_ns(self) -> int:
        if self._start_ns is None or self._ended:
            return NEVER_NS
        if self._may_parse and self._queued < _SAMPLES_AHEAD:
            self._may_parse = False
            self._parse_step()
        if self._next < self._size or self._advance():
            return self._due_ns[self._next]
        # Short of the file's end, the next sample is not found yet: come back at once.
        return self._start_ns + (self._length_ns if self._parsed_all else 0)

    def close(self) -> None:
        self._items = iter(())
        self._events += map(Notice, self._flaws.notes())
        self._events.append(TrackerEvent(FEED_CLOSED, 0, {"samples_due": self.samples_due}))

    def _read_in_bulk(self) -> Samples:
        if self._start_ns is None:
            return NO_SAMPLES
        self._stride.size_bytes = _BULK_STRIDE_BYTES
        self._parse_until(_BULK_SAMPLES)
        runs = [self._samples[self._next :].data]
        while self._advance():
            runs.append(self._samples.data)
        self._next = self._size
        samples = samples_from_bytes(bytearray().join(runs))
        self.samples_due += len(samples)
        self._end_by(NEVER_NS)
        return samples

    def _end_by(self, now_ns: int) -> None:
        if self._start_ns is None or self._ended or not self._parsed_all:
            return
        if (end_ns := self._start_ns + self._length_ns) <= now_ns:
            self._ended = True
            self._events.append(GazeEnded(end_ns))

    def _advance(self) -> bool:
        if self._start_ns is None or not self._queue:
            return False
        self._samples, due_ns = self._queue.popleft()
        self._next, self._size = 0, len(due_ns)
        self._queued -= self._size
        due_ns += self._start_ns
        self._samples["time_ns"] = self._samples["received_ns"] = due_ns
        self._due_ns, self._received_ns = due_ns.data, self._samples["received_ns"].data
        return True

    def _catch_up(self) -> bool:
        """Reading has outrun parsing, or the file has a long stretch without chosen samples."""
        for step in range(_CATCH_UP_STEPS):
            if not self._queued:
                if step == _CATCH_UP_STEPS // 2:
                    self._stride.size_bytes = _SEARCH_STRIDE_BYTES
                self._parse_step()
        self._stride.size_bytes = _LIVE_STRIDE_BYTES
        return self._advance()

    def _parse_until(self, queued: int) -> None:
        while self._queued < queued and not self._parsed_all:
            self._parse_step()

    def _parse_step(self) -> None:
        for item in self._items:
            if item is None:
                return
            if isinstance(item, Piece):
                self._enqueue(item)
                return
            if isinstance(item, Flaw):
                self._flaws.add(item)
        self._parsed_all = True

    def _enqueue(self, piece: Piece) -> None:
        trial = (piece.block.number, piece.trial)
        if self._trial == (0, 0):
            self._clock[:] = piece.samples["tracker_ns"][0], 0, 0
        due_ns = _schedule(
            piece.samples, self._clock, self._speed, self._skip_gaps, trial != self._trial
        )
        self._trial = trial
        self._length_ns = int(due_ns[-1] + piece.block.period_ns / self._speed)
        self._queue.append((piece.samples, due_ns))
        self._queued += len(due_ns)


@njit(cache=True)
def _schedule(
    samples: Samples, clock: NDArray[np.int64], speed: float, skip_gaps: bool, opens_trial: bool
) -> NDArray[np.int64]:
    """Due times. `clock` carries the last sample's stamp, place in the replay and period."""
    due_ns = np.empty(len(samples), np.int64)
    for index in range(len(samples)):
        sample = samples[index]
        step_ns = sample["tracker_ns"] - clock[0]
        is_gap = step_ns > PAUSE_NS + clock[2] or (opens_trial and index == 0)
        clock[1] += clock[2] if step_ns <= 0 or (skip_gaps and is_gap) else step_ns
        clock[0], clock[2] = sample["tracker_ns"], round(sample["period_ns"])
        due_ns[index] = round(min(clock[1] / speed, NEVER_NS / 2))
        sample["period_ns"] /= speed
    return due_ns
