"""A quick pass over a recording, to find the messages that bound spans and where to start."""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from protocol.clock import NEVER_NS
from replay.options import ReadOptions
from replay.parts import Flaw, Message, Part, Rows, Stride
from replay.selection import LOOK_AHEAD_NS, Spans
from replay.timeline import Block, Item, Piece, assemble

# A reader yields None after each stride. A live feed can pause it there, and a copy of
# `Stride.memory` made there lets another pass go on from that place.
Reader = Callable[[Stride], Iterator[Part | Item | None]]


class Bookmark(NamedTuple):
    """A place in the file, and what lies before it."""

    memory: bytes = pickle.dumps({})
    latest_ns: int = -NEVER_NS
    blocks: int = 0
    marks: int = 0
    flaws: int = 0


class Survey(NamedTuple):
    spans: Spans
    is_whole: bool  # No message is left to find.
    start: Bookmark  # Before the first chosen sample.
    flaws: list[Flaw]  # Those before `start`.
    first_block: Block | None = None  # Of the first chosen sample, where the pass has seen that.


def survey(
    reader: Reader,
    options: ReadOptions,
    path: Path,
    stride: Stride,
    messages_lead: bool,
    show_percent: Callable[[int], None],
) -> Survey:
    """For a live stride it ends soon after the first span starts, else once all spans are known."""
    spans, flaws, bookmarks = Spans(options), list[Flaw](), [Bookmark()]
    first_block, blocks, latest_ns = min(options.blocks, default=0), 0, -NEVER_NS

    def bookmarked() -> Iterator[Part | Item | None]:
        nonlocal latest_ns
        for part in reader(stride):
            if part is None:
                counts = blocks, len(spans.marks), len(flaws)
                bookmarks.append(Bookmark(pickle.dumps(stride.memory), latest_ns, *counts))
                show_percent(int(100 * stride.done))
            elif isinstance(part, Rows | Piece):
                time_ns = part.time_ns if isinstance(part, Rows) else part.samples["tracker_ns"]
                latest_ns = int(time_ns.max(initial=latest_ns))
            yield part

    def opens(piece: Piece) -> bool:
        """Whether its block surely holds the first chosen sample, by the messages seen so far."""
        number = piece.block.number
        if options.blocks and number != first_block:
            return False
        is_first = options.blocks or ends_before_ns[number] < spans.first_ns
        return bool(is_first) and any(part.trial == 1 for part in spans.cut(piece))

    is_whole, first, begin_ns = False, None, NEVER_NS
    end_ns, ends_before_ns = -2 * NEVER_NS, dict[int, int]()
    for item in assemble(bookmarked(), options, path, stride):
        if isinstance(item, Message):
            spans.take(item)
        elif isinstance(item, Flaw):
            flaws.append(item)
        elif isinstance(item, Block):
            blocks, ends_before_ns[item.number] = item.number, end_ns
        elif isinstance(item, Piece):
            is_whole = messages_lead or not spans.is_asked
            # Not `latest_ns`, which one stray stamp can send far ahead.
            last_ns = int(item.samples["tracker_ns"][-1])
            begin_ns, end_ns = min(begin_ns, last_ns), max(end_ns, last_ns)
            first = first or (item if opens(item) else None)
            has_begun = last_ns > max(begin_ns, spans.first_ns) + LOOK_AHEAD_NS
            if spans.missing and is_whole:
                break
            is_found = has_begun and blocks >= first_block and not spans.missing
            if is_found and (is_whole or stride.is_live):
                break
    else:
        is_whole = True
    spans.check(path)
    # Stamps that repeat are spread out later, by less than the look-ahead.
    before_ns = spans.first_ns - LOOK_AHEAD_NS
    fitting = [b for b in bookmarks if b.blocks < first_block or b.latest_ns < before_ns]
    # The very last may lie past the end of a cut file, whose flaw would then go unsaid.
    start = fitting[-2] if len(fitting) > 1 else bookmarks[0]
    block = first.block if first and opens(first) else None  # Later messages may have moved it.
    return Survey(spans, is_whole, start, flaws[: start.flaws], block)
