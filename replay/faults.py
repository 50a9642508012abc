"""Seeded faults laid over any gaze source, to see how a paradigm copes.

Each fault has its own random stream and goes by sample time, so neither the other faults nor the
batching of samples changes it.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.clock import MS, NEVER_NS, SECOND
from protocol.codec import Message
from protocol.errors import InputError
from protocol.samples import NO_SAMPLES, Samples, samples_from_bytes
from protocol.tracker import Adjust, GazeEnded, GazeSource, Record, SamplesLost

_MINUTE_NS = 60 * SECOND
_MAX_VALUE = 10_000


class Episodes(NamedTuple):
    per_minute: float
    duration_ms: float  # On average; each lasts from half to one and a half times as long.


@dataclass(frozen=True)
class Faults:
    blinks: Episodes = Episodes(0, 150)  # noqa: RUF009  Gaze is lost.
    dropouts: Episodes = Episodes(0, 50)  # noqa: RUF009  Samples never arrive.
    stalls: Episodes = Episodes(0, 200)  # noqa: RUF009  Samples arrive late, all at once.
    bursts: float = 0.0  # Samples arrive together, every so many ms.
    drift: float = 0.0  # Pixels a minute in one direction, undone by a calibration.
    noise: float = 0.0  # The standard deviation along each axis, in pixels.
    seed: int = 0


def parse_faults(text: str) -> Faults:
    """From a text such as `blinks=15,stalls=2x300,noise=4,seed=1`."""
    faults, names = Faults(), [field.name for field in fields(Faults)]
    for entry in text.lower().replace(" ", "").split(","):
        name, _, value = entry.partition("=")
        if (name := name.replace("-", "")) not in names:
            raise InputError(
                f"--faults has no {name!r}. It takes {', '.join(names)}, as in blinks=15,noise=2.5."
            )
        try:
            faults = replace(faults, **{name: _value(value, getattr(faults, name))})
        except ValueError as error:
            raise InputError(f"--faults {entry}: {error}") from None
    return faults


def _value(text: str, default: Episodes | float) -> Any:
    if isinstance(default, int):
        if not text.isdecimal():
            raise ValueError("the seed must be a whole number.")
        return int(text)
    is_episodes = isinstance(default, Episodes)
    parts = text.split("x", 1 if is_episodes else 0)
    if not all(p.replace(".", "", 1).isdecimal() and float(p) <= _MAX_VALUE for p in parts):
        form = "a count a minute, or COUNTxMS" if is_episodes else "a number"
        raise ValueError(f"give {form}, from 0 to {_MAX_VALUE}.")
    if not isinstance(default, Episodes):
        return float(text)
    episodes = Episodes(float(parts[0]), float(parts[1]) if parts[1:] else default.duration_ms)
    if episodes.per_minute * episodes.duration_ms * MS >= _MINUTE_NS:
        raise ValueError("they would fill the whole minute. Make them fewer or shorter.")
    return episodes


class _Schedule:
    """Episodes at random times from the start, drawn as far as they are asked for."""

    def __init__(self, episodes: Episodes, random: np.random.Generator) -> None:
        self._episodes, self._random = episodes, random
        self._edges_ns: list[int] = []  # Each episode's start, then its end.

    def _index(self, time_ns: int) -> int:
        per_minute, duration_ms = self._episodes
        while per_minute and (not self._edges_ns or self._edges_ns[-1] <= time_ns):
            pause_ns = self._random.exponential(_MINUTE_NS / per_minute - duration_ms * MS)
            start_ns = (self._edges_ns or [0])[-1] + round(pause_ns)
            length_ns = round(self._random.uniform(0.5, 1.5) * duration_ms * MS)
            self._edges_ns += start_ns, start_ns + length_ns
        return bisect_right(self._edges_ns, time_ns)

    def next_clear_ns(self, time_ns: int) -> int:
        return self._edges_ns[index] if (index := self._index(time_ns)) % 2 else time_ns

    def next_clear_times_ns(self, time_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """`next_clear_ns` of each. Where no time is in an episode, as is usual, the same array."""
        first, last = self._index(int(time_ns[0])), self._index(int(time_ns[-1]))
        if first == last and first % 2 == 0:
            return time_ns
        edges_ns = np.array(self._edges_ns[first : last + 1])
        passed = edges_ns.searchsorted(time_ns, "right")
        return np.where((first + passed) % 2, edges_ns[passed], time_ns)

    def covers(self, time_ns: NDArray[np.int64]) -> NDArray[np.bool_] | None:
        """None where no time is in an episode."""
        clear_ns = self.next_clear_times_ns(time_ns)
        return None if clear_ns is time_ns else clear_ns > time_ns


class FaultySource(GazeSource):
    def __init__(self, source: GazeSource, faults: Faults) -> None:
        super().__init__()
        self._source, self._faults = source, faults
        self.spin_ns = source.spin_ns
        streams = np.random.default_rng(faults.seed).spawn(5)
        self._blinks = _Schedule(faults.blinks, streams[0])
        self._dropouts = _Schedule(faults.dropouts, streams[1])
        self._stalls = _Schedule(faults.stalls, streams[2])
        self._noise, angle = streams[3], streams[4].uniform(0, math.tau)
        self._drift_px_per_ns = np.array([math.cos(angle), math.sin(angle)])
        self._drift_px_per_ns *= faults.drift / _MINUTE_NS
        self._burst_ns = round(faults.bursts * MS)
        self._start_ns: int | None = None
        self._is_ahead = False  # Samples that were read ahead may still be on their way.
        self._calibrated_ns = self._next_burst_ns = 0  # Both from the start.

    def observe(self, seen: Message, now_ns: int) -> None:
        self._source.observe(seen, now_ns)
        if self._start_ns is None:
            if isinstance(seen, Record) and seen.on:
                self._start_ns = now_ns
        elif isinstance(seen, Adjust) and seen.task == "calibrate":
            self._calibrated_ns = now_ns - self._start_ns

    def next_read_ns(self) -> int:
        due_ns = self._source.next_read_ns()
        if self._start_ns is None or due_ns >= NEVER_NS:
            return due_ns
        return self._start_ns + self._next_open_ns(due_ns - self._start_ns)

    def _next_open_ns(self, time_ns: int) -> int:
        return self._stalls.next_clear_ns(max(time_ns, self._next_burst_ns))

    def read(self, now_ns: int) -> Samples:
        if self._start_ns is None:
            return self._source.read(now_ns)
        if now_ns >= NEVER_NS:
            return self._read_ahead(self._start_ns)
        time_ns = now_ns - self._start_ns
        if self._next_open_ns(time_ns) > time_ns:
            return NO_SAMPLES
        samples = self._source.read(now_ns)
        if self._burst_ns:
            self._next_burst_ns = (time_ns // self._burst_ns + 1) * self._burst_ns
            backlog = bytearray(samples.data)
            while len(samples) and self._source.next_read_ns() <= now_ns:
                backlog += (samples := self._source.read(now_ns)).data
            samples = samples_from_bytes(backlog)
        if len(samples := self._spoil(samples, self._start_ns)):
            samples["received_ns"] = now_ns
        return samples

    def _read_ahead(self, start_ns: int) -> Samples:
        """On virtual time, where an empty answer would mean that no sample is to come.

        A sample that is held up says so in `received_ns`.
        """
        while len(samples := self._source.read(NEVER_NS)):
            if len(samples := self._spoil(samples, start_ns)):
                sent_ns = samples["time_ns"] - start_ns
                if self._burst_ns:
                    sent_ns += -sent_ns % self._burst_ns
                samples["received_ns"] = start_ns + self._stalls.next_clear_times_ns(sent_ns)
                break
        self._is_ahead = len(samples) > 0
        return samples

    def _spoil(self, samples: Samples, start_ns: int) -> Samples:
        if not len(samples):
            return samples
        samples = samples_from_bytes(bytearray(samples.data))
        time_ns = samples["time_ns"] - start_ns
        if self._faults.noise or self._faults.drift:
            shift_px = self._noise.normal(0, self._faults.noise, (len(samples), 2))
            shift_px += (time_ns - self._calibrated_ns)[:, None] * self._drift_px_per_ns
            samples["x_px"] += shift_px[:, 0]
            samples["y_px"] += shift_px[:, 1]
            samples["left"][:, :2] += shift_px
            samples["right"][:, :2] += shift_px
        if (blinking := self._blinks.covers(time_ns)) is not None:
            for name in ("x_px", "y_px", "left", "right"):
                samples[name][blinking] = np.nan
        if (dropped := self._dropouts.covers(time_ns)) is not None and dropped.any():
            edges = np.flatnonzero(np.diff(dropped, prepend=False, append=False))
            for first, stop in edges.reshape(-1, 2).tolist():
                self._events.append(SamplesLost(stop - first, int(samples["time_ns"][stop - 1])))
            samples = samples[~dropped]
        return samples

    def take_events(self) -> Sequence[Message]:
        events = [*super().take_events(), *self._source.take_events()]
        if self._is_ahead:  # The end must not overtake the last samples.
            self._events = [event for event in events if type(event) is GazeEnded]
            return [event for event in events if type(event) is not GazeEnded]
        return events

    def close(self) -> None:
        self._source.close()
