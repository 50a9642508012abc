"""A paradigm's blocks as short texts, by which a resumed session can tell that they changed."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from gazeserver.paradigm.definition import Block

_MOST_LETTERS, _MOST_DEPTH = 80, 20


class BlockOutline(BaseModel):
    practice: bool
    plans: list[str]


Outline = list[BlockOutline]


def outline_of(blocks: Sequence[Block], folder: Path) -> Outline:
    """`folder` is the paradigm's, which may move."""
    describe = _Describer(f"{folder}{os.sep}").describe
    return [
        BlockOutline(practice=bool(each.practice), plans=list(map(describe, each.plans)))
        for each in blocks
    ]


def first_difference(was: Outline, now: Outline) -> str | None:
    for number, (old, new) in enumerate(zip(was, now, strict=False), 1):
        if old.practice != new.practice:
            return f"block {number} is {'now' if new.practice else 'no longer'} practice"
        if len(old.plans) != len(new.plans):
            return f"block {number} had {len(old.plans)} trials and now has {len(new.plans)}"
        for place, (before, after) in enumerate(zip(old.plans, new.plans, strict=True), 1):
            if before != after:
                return f"plan {place} of block {number} was {before} and is now {after}"
    return f"there were {len(was)} blocks and are now {len(now)}" if was != now else None


class _Describer:
    """Neither `repr` nor pickle will do: they cut arrays short, or vary from run to run."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        # By identity, since plans share parts. Each value is held, or its id would be reused.
        self._known: dict[int, tuple[Any, str]] = {}

    def describe(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, float):
            return f"{value:.12g}"  # Another machine may round the last digit otherwise.
        if id(value) not in self._known and depth < _MOST_DEPTH:
            self._known[id(value)] = value, "..."  # Should it contain itself.
            text = self._in_full(value, depth + 1)
            if len(text) > _MOST_LETTERS:
                text = f"{text[: _MOST_LETTERS - 16]}...#{_digest(ascii(text).encode())}"
            self._known[id(value)] = value, text
        return self._known.get(id(value), (None, "..."))[1]

    def _in_full(self, value: Any, depth: int) -> str:
        def each(items: Iterable[Any]) -> list[str]:
            return [self.describe(item, depth) for item in items]

        def named(parts: Mapping[Any, Any]) -> str:
            pairs = zip(each(parts), each(parts.values()), strict=True)
            return "{" + ", ".join(sorted(f"{name}: {part}" for name, part in pairs)) + "}"

        match value:
            case np.ndarray() if value.size > _MOST_LETTERS and value.dtype.kind in "biuf":
                return f"array {value.shape} #{_digest(value.tobytes())}"
            case np.ndarray() | np.generic():
                return self.describe(value.tolist(), depth)
            case int() | None:
                return repr(value)
            case str():
                return repr(value.removeprefix(self._prefix))
            case os.PathLike():
                return self.describe(os.fspath(value), depth)
            case Mapping():
                return named(value)
            case Set():
                return "{" + ", ".join(sorted(each(value))) + "}"
            case list() | tuple():
                return f"[{', '.join(each(value))}]"
            case BaseModel():
                return type(value).__name__ + named(dict(value))
        kind = type(value)
        if dataclasses.is_dataclass(kind):
            parts = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(kind)}
            return type(value).__name__ + named(parts)
        if kind.__name__ in ("Series", "DataFrame"):  # Without importing pandas.
            return named(value.to_dict())
        if repr(value) == object.__repr__(value):
            parts = getattr(value, "__dict__", {})
            return kind.__name__ + named({k: v for k, v in parts.items() if k[0] != "_"})
        return re.sub(r" at 0x\w+", "", repr(value))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
