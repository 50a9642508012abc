"""How much a paradigm may ask for. Past a limit it is refused before memory runs out."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from protocol.geometry import Polygon
from protocol.marks import Dots, Figure, Lettering, Mark, Stroke

_T = TypeVar("_T")

MAX_STEPS = 100_000
MAX_BLOCKS = 10_000
MAX_PLANS = 100_000  # In a block.
MAX_PLANS_IN_ALL = 1_000_000
MAX_ELEMENTS = 2_000_000  # In a phase. Its scene then fits in one message.


def at_most(limit: int, items: Iterable[_T], refusal: str) -> list[_T]:
    """The items may never end. `refusal` has a place for the limit."""
    if len(taken := list(islice(items, limit + 1))) > limit:
        raise ValueError(refusal.format(limit))
    return taken


def _elements(mark: Mark) -> int:
    match mark:
        case Dots(parts) | Stroke(parts) | Figure(Polygon(parts)):
            return 1 + len(parts)
        case Lettering(text):
            return 1 + len(text)
    return 1


class ElementCount:
    def __init__(self) -> None:
        self._count = 0

    def of(self, marks: Iterable[Mark]) -> Iterator[Mark]:
        for mark in marks:
            self._count += _elements(mark)
            if self._count > MAX_ELEMENTS:
                raise ValueError(
                    f"A phase can hold {MAX_ELEMENTS} dots, corners and characters in all."
                )
            yield mark


def as_text(value: object) -> str:
    """Refused at the line that gives it, not in the journal: a file's name can hold any bytes."""
    text = str(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"{text!r:.200} is not valid Unicode. If it comes from a file or folder, rename that."
        ) from None
    return text
