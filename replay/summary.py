"""What a recording holds, counted in one pass and in flat memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from protocol.clock import MS, SECOND, now_ns
from replay.flaws import Flaws
from replay.parts import Event, Flaw, Message, Stride
from replay.period import GAP_PERIODS
from replay.recording import Recording
from replay.timeline import Block, Piece

_MAX_MESSAGE_KINDS = 10_000


@dataclass(slots=True)
class _BlockCounts:
    block: int
    label: str
    eyes: str
    rate_hz: float | None
    samples: int = 0
    missing: int = 0
    first_ms: float | None = None
    last_ms: float | None = None
    gaps: int = 0  # Jumps of the stamps, where rows are absent.
    gap_ms: float = 0.0

    def add(self, piece: Piece) -> None:
        time_ms, period_ms = piece.samples["tracker_ns"] / MS, piece.block.period_ns / MS
        if self.last_ms is None:
            self.first_ms = self.last_ms = float(time_ms[0])
        steps_ms = np.diff(time_ms, prepend=self.last_ms)
        gaps_ms = steps_ms[steps_ms > GAP_PERIODS * period_ms] - period_ms
        self.gaps += len(gaps_ms)
        self.gap_ms = round(self.gap_ms + float(gaps_ms.sum()), 6)
        self.samples += len(time_ms)
        self.missing += int(np.count_nonzero(np.isnan(piece.samples["x_px"])))
        self.last_ms = float(time_ms[-1])


def summarize(
    recording: Recording,
    list_messages: bool = False,
    show_percent: Callable[[int], None] | None = None,
) -> dict[str, Any]:
    """`show_percent` is called at each new percent, once reading has taken a while."""
    stride, flaws, blocks = Stride(), Flaws(), list[_BlockCounts]()
    events, first_words, listed = Counter[str](), Counter[str](), []
    message_count, percent, quiet_until_ns = 0, 0, now_ns() + 2 * SECOND
    for item in recording.items(stride):
        if isinstance(item, Event):
            events[item.kind] += 1
        elif isinstance(item, Message):
            message_count += 1
            word = item.text.lstrip("-0123456789 ").partition(" ")[0][:40]
            if word and (word in first_words or len(first_words) < _MAX_MESSAGE_KINDS):
                first_words[word] += 1
            if list_messages:
                listed.append({"time_ms": item.time_ns / MS, "text": item.text})
        elif isinstance(item, Piece):
            blocks[-1].add(item)
        elif isinstance(item, Block):
            rate_hz = round(SECOND / item.period_ns, 3) if item.period_ns > 0 else None
            blocks.append(_BlockCounts(item.number, item.layout.label, item.layout.eyes, rate_hz))
        elif isinstance(item, Flaw):
            flaws.add(item)
        elif show_percent and int(100 * stride.done) > percent and now_ns() > quiet_until_ns:
            show_percent(percent := int(100 * stride.done))
    filled, rates = [block for block in blocks if block.samples], Counter[float]()
    for block in filled:
        rates[block.rate_hz or 0.0] += block.samples
    return {
        "file": str(recording.path),
        "format": recording.format,
        "samples": sum(block.samples for block in blocks),
        "missing": sum(block.missing for block in blocks),
        "blocks": len(blocks),
        "rate_hz": rates.most_common(1)[0][0],
        "rates_hz": sorted(rates),
        "eyes": "".join(sorted({eye for block in filled for eye in block.eyes})) or None,
        "screen_px": recording.screen_px,
        "first_ms": filled[0].first_ms,
        "last_ms": filled[-1].last_ms,
        "recorded_ms": round(sum(count * 1000 / rate for rate, count in rates.items() if rate), 3),
        "gaps": sum(block.gaps for block in blocks),
        "gap_ms": round(sum(block.gap_ms for block in blocks), 3),
        "dropped_rows": flaws.dropped_rows,
        "messages": message_count,
        "message_kinds": dict(first_words.most_common(20)),
        "events": dict(events.most_common()),
        "notes": flaws.notes(),
        "block_list": [asdict(block) for block in blocks],
        **({"message_list": listed} if list_messages else {}),
    }
