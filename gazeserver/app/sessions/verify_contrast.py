"""Narrows two different messages down to the first value in which they differ."""

import json
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Any

from protocol.codec import Message, decode, encode

_MOST_CHARACTERS = 200
_HOLD_JSON = ".checkpoint", ".checkpoint.state"


class _Nothing:
    def __repr__(self) -> str:
        return "nothing"


def _parts(path: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str) and path.endswith(_HOLD_JSON):
        value = json.loads(value)
    if is_dataclass(value):
        return {f".{field.name}": getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {f".{key}": item for key, item in value.items()}
    if isinstance(value, tuple | list):
        return {f"[{index}]": item for index, item in enumerate(value)}
    return {}


def _short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."


def _narrow(path: str, was: Any, now: Any) -> tuple[str, str, str]:
    old, new = _parts(path, was), _parts(path, now)
    if old and new and type(was) is type(now):
        for key in chain(old, new):
            pair = old.get(key, _Nothing()), new.get(key, _Nothing())
            if repr(pair[0]) != repr(pair[1]):  # NaN equals NaN here, and 1 differs from 1.0.
                return _narrow(path + key, *pair)
    return path, _short(was), _short(now)


def contrast(was: Message | None, now: Message | None) -> tuple[str, str, str]:
    """Where they differ, what was there, and what is."""
    path = type(was).__name__ if type(was) is type(now) else "the next decision"
    if was and now:
        now = decode(encode(now))  # As it would be stored: tuples, and no numpy scalars.
    return _narrow(path, was or _Nothing(), now or _Nothing())
