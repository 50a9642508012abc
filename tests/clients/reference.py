"""A message's fields, as docs/protocol.md writes them."""

import json
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin


def written_type(hint):
    origin, args = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " or ".join(map(json.dumps, args))
    if origin in (Union, UnionType):
        return " or ".join(map(written_type, args))
    if origin is dict:
        return f"{{{written_type(args[1])}}}"
    if origin is tuple:
        items = [written_type(each) for each in args if each is not ...]
        return f"[{items[0]}]" if ... in args else f"({', '.join(items)})"
    return "nil" if hint is NoneType else hint.__name__


def written_fields(kind):
    def default(value):
        return "" if value is MISSING else f" = {json.dumps(value).replace('null', 'nil')}"

    return ", ".join(
        f"`{f.name}: {written_type(f.type)}{default(f.default)}`" for f in fields(kind)
    )


def with_parts(hints):
    """The messages among these types, and all that they hold."""
    found = set()
    for hint in hints:
        if isinstance(hint, type) and is_dataclass(hint):
            found |= {hint} | with_parts(field.type for field in fields(hint))
        else:
            found |= with_parts(get_args(hint))
    return found
