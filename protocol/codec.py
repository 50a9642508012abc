"""The msgpack form of messages: an array of the type's name, then its fields in order.

A message is checked against its annotations once, on decoding. Receivers trust it from there on.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union, get_args, get_origin

import msgpack

from protocol.errors import InputError, ProtocolError
from protocol.limits import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # The client also runs in PsychoPy's Python 3.10, which lacks it.

    def dataclass_transform(**_):
        return lambda decorator: decorator


VERSION = 1

_Check = Callable[[Any], Any]
_T = TypeVar("_T")
_TYPES: dict[str, type] = {}
_FIELD_NAMES: dict[type, tuple[str, ...]] = {}


class Message:
    """Anything with a wire form: a whole message, or a part of one."""

    __slots__ = ()


@dataclass_transform(frozen_default=True)
def message(cls: type[_T]) -> type[_T]:
    """Declare a message. Stored sessions hold these: add fields only last, with a default."""
    frozen = dataclass(frozen=True, slots=True)(cls)
    assert frozen.__name__ not in _TYPES, f"Two messages are named {frozen.__name__}."
    _TYPES[frozen.__name__] = frozen
    _FIELD_NAMES[frozen] = tuple(field.name for field in fields(frozen))  # type: ignore[arg-type]
    return frozen


def field_values(value: Message) -> dict[str, Any]:
    """Unlike `dataclasses.asdict`, it copies nothing."""
    return {name: getattr(value, name) for name in _FIELD_NAMES[type(value)]}


def _flatten(value: Any) -> Any:
    names = _FIELD_NAMES.get(type(value))
    if names is None:
        return value.item()  # A numpy scalar.
    return [type(value).__name__, *[getattr(value, name) for name in names]]


_pack = msgpack.Packer(default=_flatten).pack


def encode(value: Message) -> bytes:
    """The wire form. One thread of a process may encode: the packer is reused."""
    data: bytes = _pack(value)
    if len(data) > MAX_MESSAGE_BYTES:  # A socket would cut the connection, without a word.
        raise InputError(
            f"A message has at most {MAX_MESSAGE_BYTES >> 20} MiB, and this one has "
            f"{len(data) / 2**20:.1f}. Show or store less at once."
        )
    return data


def decode(data: bytes) -> Message:
    try:
        return _build(msgpack.unpackb(data, use_list=False))
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException) as error:
        raise ProtocolError(f"Not a message of protocol version {VERSION}: {error}") from None


def _build(raw: Any) -> Message:
    if type(raw) is not tuple or not raw or raw[0] not in _TYPES:
        raise ValueError("expected an array that starts with the name of a message")
    cls = _TYPES[raw[0]]
    checks, required = _field_checks(raw[0])
    if not required < len(raw) <= len(checks) + 1:
        raise ValueError(f"{raw[0]} has {len(checks)} fields, not {len(raw) - 1}")
    values: list[Any] = []
    try:
        for check, value in zip(checks, raw[1:], strict=False):
            values.append(check(value))
    except ValueError as error:
        raise ValueError(f"{raw[0]}.{_FIELD_NAMES[cls][len(values)]}: {error}") from None
    built: Message = cls(*values)
    return built


@cache
def _field_checks(name: str) -> tuple[list[_Check], int]:
    declared = fields(_TYPES[name])
    required = sum(field.default is MISSING for field in declared)
    return [_checker(field.type) for field in declared], required


def _checker(hint: Any) -> _Check:
    origin, args = get_origin(hint), get_args(hint)

    def refuse(value: Any) -> Any:
        if origin is Literal:
            raise ValueError(f"expected {' or '.join(map(repr, args))}")
        raise ValueError(f"expected {getattr(hint, '__name__', hint)}, not {type(value).__name__}")

    if origin is Literal:
        return lambda value: value if value in args else refuse(value)
    if origin is dict:
        name, item = map(_checker, args)
        return lambda value: (
            {name(key): item(each) for key, each in value.items()}
            if type(value) is dict
            else refuse(value)
        )
    if origin is tuple:  # tuple[X, ...], or a fixed number of X.
        item, size = _checker(args[0]), None if args[-1] is ... else len(args)
        return lambda value: (
            tuple(map(item, value))
            if type(value) is tuple and size in (None, len(value))
            else refuse(value)
        )
    options = args if origin in (Union, UnionType) else (hint,)
    if len(options) == 2 and options[1] is NoneType and get_origin(options[0]):
        given = _checker(options[0])
        return lambda value: None if value is None else given(value)
    plain = {option for option in options if option in (int, float, str, bytes, bool, NoneType)}
    if float in plain:
        plain.add(int)
    nested = tuple(option for option in options if option not in plain)

    def check(value: Any) -> Any:
        if type(value) in plain:
            return value
        if nested and isinstance(built := _build(value), nested):
            return built
        return refuse(value)

    return check
