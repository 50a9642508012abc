"""The part of a recording that a user picks: blocks, or spans between two messages."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from protocol.clock import NEVER_NS
from protocol.errors import InputError
from replay.options import ReadOptions
from replay.parts import Message
from replay.timeline import Block, Item, Piece


class Span(NamedTuple):
    """From the first message's time, up to but without the second's."""

    start_ns: int
    end_ns: int
    label: str


def find_spans(items: Iterable[Item | None], options: ReadOptions, path: Path) -> list[Span]:
    """Messages are not in time order with the samples, so this takes a pass of its own."""
    texts = {"--from": options.from_message, "--to": options.to_message}
    patterns = {option: _whole_words(text) for option, text in texts.items() if text}
    marks = [
        (item.time_ns, option, item.text)
        for item in items
        if isinstance(item, Message)
        for option, pattern in reversed(patterns.items())  # One message may close, then open.
        if pattern.search(item.text)
    ]
    for option in patterns.keys() - {mark[1] for mark in marks}:
        raise InputError(
            f"{path} has no message with the words {texts[option]!r} for {option}. "
            "List its messages with: gazeserver inspect --messages"
        )
    spans = [] if options.from_message else [Span(-NEVER_NS, NEVER_NS, "")]
    for time_ns, option, text in sorted(marks, key=lambda mark: mark[0]):
        if spans and spans[-1].end_ns == NEVER_NS:
            spans[-1] = spans[-1]._replace(end_ns=time_ns)
        if option == "--from":
            spans.append(Span(time_ns, NEVER_NS, text))
    return spans


def _whole_words(text: str) -> re.Pattern[str]:
    """`trial 1` is not found in `trial 12`."""
    words = r"\s+".join(map(re.escape, text.split()))
    return re.compile(rf"(?<![^\W_]){words}(?![^\W_])", re.IGNORECASE)


def pick_blocks(
    items: Iterable[Item | None], numbers: tuple[int, ...], path: Path
) -> Iterator[Item | None]:
    wanted, last, count = set(numbers), max(numbers), 0
    for item in items:
        if isinstance(item, Block) and (count := item.number) > last:
            return
        if not isinstance(item, Block | Piece) or count in wanted:
            yield item
    if count < last:
        raise InputError(f"{path} has no block {last}. Its blocks run from 1 to {count}.")


def pick_spans(items: Iterable[Item | None], spans: list[Span]) -> Iterator[Item | None]:
    ends_ns = [span.end_ns for span in spans]
    for item in items:
        if not isinstance(item, Piece):
            yield item
            continue
        time_ns = item.samples["tracker_ns"]
        for index in range(bisect_right(ends_ns, time_ns[0]), len(spans)):
            first, stop = time_ns.searchsorted(spans[index][:2])
            if first == len(time_ns):
                break
            if stop > first:
                yield Piece(item.block, item.samples[first:stop], index + 1)
