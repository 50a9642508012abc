"""The child process that walks an EDF file's records.

Its arguments are the library, the file, a copy of the file's start or nothing, how many records to
pass over, and 1 to skim or else 0. It writes pickles to standard output: (parts, records read,
share done) until the share is 1, or the text of an error.
"""

import ctypes
import faulthandler
import math
import os
import pickle
import signal
import struct
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, tee
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

import numpy as np

from protocol.clock import MS
from protocol.errors import InputError
from replay.formats.eyelink import Messages
from replay.parts import ROWS_BEFORE_SKIMMING, Event, Eyes, Flaw, Part, Rows

_Batch = tuple[list[Part], int, float]

# Codes and offsets of edfapi's FSAMPLE, FEVENT and RECORDINGS on 64-bit systems.
_SAMPLE, _MESSAGE, _BUTTON, _INPUT, _RECORDING, _LOST_DATA = 200, 24, 25, 28, 30, 63
_EYE_EVENTS = {4: "blink", 6: "saccade", 8: "fixation"}
_FSAMPLE = np.dtype(
    {
        "names": ["time", "pupil", "x", "y", "flags"],
        "formats": ["u4", "2f4", "2f4", "2f4", "u2"],
        "offsets": [0, 36, 44, 52, 180],
    }
)
_FEVENT = struct.Struct("=8xII8x2f12x2f12x3f32xh4xHH2xQ")
_RECORDINGS = struct.Struct("=4xf2xHB5xB")
_HALF_MS_FLAG, _GAZE_FLAG = 0x0002, 0x0400
_EYES: dict[int, Eyes] = {1: "L", 2: "R", 3: "LR"}
_NO_POSITION = 1e8

_BATCH_RECORDS, _SKIMMED_RECORDS = 256, 8192
_BATCHES_AHEAD = 2048  # They are played while the library opens the whole file.
_UNSETTLED_RECORDS = 20_000  # The library sorts by time, so the last before a cut may lack some.
_PATIENCE_S, _PATIENCE_S_PER_MB = 10.0, 1.0


def _load(library: str) -> ctypes.CDLL:
    try:
        api = ctypes.CDLL(library)
    except OSError as error:
        raise InputError(f"Cannot load SR Research's library ({error}). Use edf2asc.") from None
    api.edf_open_file.restype = api.edf_get_float_data.restype = ctypes.c_void_p
    return api


def _open(api: ctypes.CDLL, path: Path) -> ctypes.c_void_p | None:
    failure = ctypes.c_int()
    # Consistency checks stay off: they would fill gaps with invented samples.
    address = api.edf_open_file(os.fsencode(path), 0, 1, 1, ctypes.byref(failure))
    return ctypes.c_void_p(address) if address and not failure.value else None


def _records(api: ctypes.CDLL, path: Path, head: str) -> Iterator[tuple[Any, Iterator[int], float]]:
    """Each open file in turn, with the kinds of its new records and the count of all, if known."""
    early: Iterable[int] = ()
    if head and (file := _open(api, Path(head))):
        count = max(0, api.edf_get_element_count(file) - _UNSETTLED_RECORDS)
        kinds, early = tee(islice(iter(partial(api.edf_get_next_data, file), 0), count))
        yield file, kinds, math.inf
        api.edf_close_file(file)
    if not (file := _open(api, path)):
        raise InputError(
            f"{path} is damaged: SR Research's library cannot open it. "
            "Fetch it from the Host PC again, or try edf2asc -failsafe."
        )
    rest = iter(partial(api.edf_get_next_data, file), 0)
    if any(kind != next(rest, 0) for kind in early):
        raise InputError(f"The records of {path} are far out of order. Replay it with --fast.")
    yield file, rest, max(1, api.edf_get_element_count(file))


def _batches(library: str, path: Path, head: str, start: int, skims: bool) -> Iterator[_Batch]:
    api, walk = _load(library), _Walk(path)
    current = api.edf_get_float_data
    count, batch_end = 0, start + _BATCH_RECORDS
    passed_to, dense_to = start, 0  # Samples are passed over up to one record, and read up to one.
    for file, kinds, total in _records(api, path, head):
        for count, kind in enumerate(kinds, count + 1):  # noqa: B020
            if kind == _SAMPLE:
                if count <= passed_to:
                    continue
                walk.samples.append(ctypes.string_at(current(file), _FSAMPLE.itemsize))
                walk.records.append(count)
                if skims and count > dense_to:
                    passed_to = count + _SKIMMED_RECORDS
            else:
                walk.add(kind, current(file), count)
                if count <= start:  # Read only for what it says about the blocks to come.
                    walk.take_parts()
                elif skims:
                    dense_to = count + 2 * ROWS_BEFORE_SKIMMING if kind == _RECORDING else dense_to
                    passed_to = count if kind in (_RECORDING, _MESSAGE) else passed_to
                    continue  # A batch ends in a sample, which dates all that was passed over.
            if count >= batch_end:
                batch_end = count + (_SKIMMED_RECORDS if skims else _BATCH_RECORDS)
                yield walk.take_parts(), count, min(count / total, 0.999)
    walk.close_block(ended=False)
    yield walk.take_parts(), count + 1, 1.0


class _Walk:
    def __init__(self, path: Path) -> None:
        self.samples: list[bytes] = []
        self.records: list[int] = []
        self._path = path
        self._parts: list[Part] = []
        self._messages = Messages()
        self._eyes: Eyes = ""
        self._start_record = 0

    def take_parts(self) -> list[Part]:
        self._flush_samples()
        parts, self._parts = self._parts, []
        return parts

    def close_block(self, ended: bool) -> None:
        self._flush_samples()
        if self._start_record and not ended:
            self._parts.append(Flaw("A block has no END; it may be cut short", self._start_record))
        self._start_record = 0

    def add(self, kind: int, address: int, record: int) -> None:
        if kind == _RECORDING:
            rate_hz, flags, starts, eye = _unpack(_RECORDINGS, address)
            self.close_block(ended=not starts)
            if starts and flags and not flags & _GAZE_FLAG:
                raise InputError(
                    f"{self._path} holds no gaze in screen pixels. "
                    "Record with GAZE in the tracker's file_sample_data setting."
                )
            if starts:
                self._start_record, self._eyes = record, _EYES.get(eye, "LR")
                self._parts.append(self._messages.layout(self._eyes, rate_hz))
            else:
                self._messages.end_block()
        elif kind == _LOST_DATA:
            self._parts.append(Flaw("The tracker marked a loss of data", record))
        elif kind in _EYE_EVENTS or kind in (_MESSAGE, _BUTTON, _INPUT):
            self._parts += self._event(kind, address)

    def _event(self, kind: int, address: int) -> Iterator[Part]:
        start_ms, end_ms, *values, eye, port, buttons, text_at = _unpack(_FEVENT, address)
        start_ns = start_ms * MS
        if kind == _MESSAGE and text_at:
            length = max(0, ctypes.c_short.from_address(text_at).value)
            text = ctypes.string_at(text_at + 2, length).partition(b"\0")[0]
            yield self._messages.read(start_ns, text.decode(errors="replace").strip())
        elif kind == _INPUT:
            yield Event("input", "", start_ns, start_ns, (float(port),))
        elif kind == _BUTTON:  # The high byte says which changed, the low byte which are down.
            for bit in (bit for bit in range(8) if buttons >> 8 + bit & 1):
                yield Event("button", "", start_ns, start_ns, (bit + 1.0, buttons >> bit & 1))
        elif name := _EYE_EVENTS.get(kind):
            kept = {"saccade": values[:4], "fixation": values[4:]}.get(name, [])
            known = tuple(value if value < _NO_POSITION else np.nan for value in kept)
            yield Event(name, "R" if eye else "L", start_ns, end_ms * MS, known)

    def _flush_samples(self) -> None:
        if not self.samples:
            return
        raw, records = np.frombuffer(b"".join(self.samples), _FSAMPLE), np.array(self.records)
        self.samples, self.records = [], []
        if not self._eyes:
            self._parts.append(Flaw("Samples before any block were dropped", records[0], len(raw)))
            return
        time_ns = raw["time"].astype(np.int64) * MS + (raw["flags"] & _HALF_MS_FLAG > 0) * (MS // 2)
        gaze = np.stack([raw["x"], raw["y"], raw["pupil"]], axis=2).astype(np.float64)
        # The tracker stores tenths of a pixel. Rounding gives the very numbers of the ASC file.
        gaze = (gaze[:, ::-1] if self._eyes == "R" else gaze).reshape(-1, 6).round(1)
        self._parts.append(Rows(time_ns, np.ascontiguousarray(gaze), records))


def _unpack(layout: struct.Struct, address: int) -> tuple[Any, ...]:
    return layout.unpack(ctypes.string_at(address, layout.size))


def _write(waiting: "Queue[bytes]", descriptor: int) -> None:
    try:
        with os.fdopen(descriptor, "wb") as pipe:
            for data in iter(waiting.get, b""):
                pipe.write(data)
                pipe.flush()
    finally:
        os._exit(0)  # Also where the reader has gone.


def main(library: str, file: str, head: str, start: str, skims: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    waiting, path = Queue[bytes](_BATCHES_AHEAD), Path(file)
    Thread(target=_write, args=(waiting, os.dup(1))).start()
    os.dup2(2, 1)  # The library's own printing must stay out of the pipe.
    try:
        patience_s = _PATIENCE_S + _PATIENCE_S_PER_MB * path.stat().st_size / 1e6
        # Only the library is timed, not the wait for the reader of the pipe.
        faulthandler.dump_traceback_later(patience_s, exit=True)
        for batch in _batches(library, path, head, int(start), skims == "1"):
            faulthandler.cancel_dump_traceback_later()
            waiting.put(pickle.dumps(batch, protocol=5))
            faulthandler.dump_traceback_later(patience_s, exit=True)
    except InputError as error:
        waiting.put(pickle.dumps(str(error)))
    finally:
        faulthandler.cancel_dump_traceback_later()
        waiting.put(b"")


if __name__ == "__main__":
    main(*sys.argv[1:])
