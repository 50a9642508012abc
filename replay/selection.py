"""The part of a recording that a user picks: blocks, or spans between two messages."""

import re
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from protocol.clock import NEVER_NS, SECOND
from protocol.errors import InputError
from replay.options import ReadOptions
from replay.parts import Flaw, Message
from replay.timeline import Block, Item, Piece

# How far a message may stand behind the samples of its time, where spans are found on the way.
LOOK_AHEAD_NS = 10 * SECOND

_TIME = itemgetter(0)


class Mark(NamedTuple):
    """Ends the span that is open. One of `--from` also opens the next."""

    time_ns: int
    option: str
    text: str


class Spans:
    """Each runs from its first message's time, up to but without its second's."""

    def __init__(self, options: ReadOptions, marks: Iterable[Mark] = ()) -> None:
        texts = {"--to": options.to_message, "--from": options.from_message}  # Close, then open.
        self.missing = {option: text for option, text in texts.items() if text}
        self.is_asked = bool(self.missing)
        self._patterns = {option: _whole_words(text) for option, text in self.missing.items()}
        self.marks: list[Mark] = []  # In file order.
        self._starts = [] if options.from_message else [Mark(-NEVER_NS, "--from", "")]
        self._by_time = self._starts.copy()
        for mark in marks:
            self._add(mark)

    @property
    def first_ns(self) -> int:
        return self._starts[0].time_ns if self._starts else NEVER_NS

    def label(self, trial: int) -> str:
        return self._starts[trial - 1].text

    def take(self, message: Message) -> bool:
        """Whether it bounds a span."""
        found = [option for option, words in self._patterns.items() if words.search(message.text)]
        for option in found:
            self._add(Mark(message.time_ns, option, message.text))
        return bool(found)

    def _add(self, mark: Mark) -> None:
        self.missing.pop(mark.option, None)
        self.marks.append(mark)
        insort(self._by_time, mark, key=_TIME)
        if mark.option == "--from":
            insort(self._starts, mark, key=_TIME)

    def check(self, path: Path) -> None:
        for option, text in reversed(self.missing.items()):
            raise InputError(
                f"{path} has no message with the words {text!r} for {option}. "
                "List its messages with: gazeserver inspect --messages"
            )

    def cut(self, piece: Piece) -> Iterator[Piece]:
        time_ns, marks, at = piece.samples["tracker_ns"], self._by_time, 0
        while at < len(time_ns):
            passed = bisect_right(marks, first_ns := int(time_ns[at]), key=_TIME)
            end_ns = marks[passed].time_ns if passed < len(marks) else NEVER_NS
            stop = len(time_ns) if time_ns[-1] < end_ns else time_ns.searchsorted(end_ns)
            stop = max(int(stop), at + 1)
            if passed and marks[passed - 1].option == "--from":
                trial = bisect_right(self._starts, first_ns, key=_TIME)
                yield Piece(piece.block, piece.samples[at:stop], trial)
            at = stop


def _whole_words(text: str) -> re.Pattern[str]:
    """`trial 1` is not found in `trial 12`."""
    words = r"\s+".join(map(re.escape, text.split()))
    return re.compile(rf"(?<![^\W_]){words}(?![^\W_])", re.IGNORECASE)


def pick_blocks(
    items: Iterable[Item | None], numbers: tuple[int, ...], path: Path, count: int
) -> Iterator[Item | None]:
    """`count` blocks have started before the first item."""
    wanted, last = set(numbers), max(numbers)
    for item in items:
        if isinstance(item, Block) and (count := item.number) > last:
            return
        if not isinstance(item, Block | Piece) or count in wanted:
            yield item
    if count < last:
        raise InputError(f"{path} has no block {last}. Its blocks run from 1 to {count}.")


def pick_spans(items: Iterable[Item | None], spans: Spans) -> Iterator[Item | None]:
    for item in items:
        yield from spans.cut(item) if isinstance(item, Piece) else [item]


def look_ahead(items: Iterable[Item | None], spans: Spans) -> Iterator[Item | None]:
    """Adds to `spans` on the way. Each item waits for the messages that follow it."""
    held = deque[tuple[int, Item]]()
    latest_ns = passed_ns = -NEVER_NS
    for item in items:
        if item is None:
            yield None
            continue
        if isinstance(item, Piece):
            latest_ns = int(item.samples["tracker_ns"][-1])
        elif isinstance(item, Message) and spans.take(item) and item.time_ns <= passed_ns:
            yield Flaw(
                "A message of --from or --to stands far behind the samples of its time, which had "
                "been played or passed over by then. With --fast its span is whole"
            )
        held.append((latest_ns, item))
        while not 0 <= latest_ns - held[0][0] < LOOK_AHEAD_NS:
            passed_ns, passed = held.popleft()
            yield passed
    yield from (item for _, item in held)
