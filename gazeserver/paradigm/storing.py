"""A paradigm's state and materials go through JSON: what it cannot hold is named, with the mend."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter

from gazeserver.paradigm.definition import State


def plain(value: Any) -> Any:
    """With Python's own numbers in place of NumPy's, which `rig.random` and pandas hand out."""
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case BaseModel():
            return value.model_copy(update=plain(dict(value)))
        case dict():
            return {plain(key): plain(each) for key, each in value.items()}
    return type(value)(map(plain, value)) if type(value) in (list, tuple, set) else value


def materials_to_store(materials: Any) -> Any:
    materials = plain(materials)
    try:
        TypeAdapter(Any).dump_json(materials)
    except ValueError as error:
        raise TypeError(
            f"`materials` must return numbers, texts, and lists or dicts of them ({error}). "
            'For a pandas table, return table.to_dict("records").'
        ) from None
    return materials


def state_as_json(state: State, must_return_alike: bool) -> str:
    """The next trial gets what is read back from it."""
    try:
        saved = state.model_dump_json(warnings="error")
    except ValueError:
        state = plain(state)
        _require_storable(state)
        saved = state.model_dump_json(warnings="error")
    read_back = type(state).model_validate_json(saved)
    for name in type(state).model_fields if must_return_alike else ():
        if change := _first_change(getattr(state, name), getattr(read_back, name)):
            raise TypeError(
                f"rig.state.{name} is stored as JSON, and {change}. Give the field its full type, "
                "as in `dict[int, float]` or `list[tuple[int, int]]`."
            )
    return saved


def _require_storable(state: State) -> None:
    for name in type(state).model_fields:
        try:
            state.model_dump_json(include={name}, warnings="error")
        except ValueError:
            raise TypeError(
                f"rig.state.{name} holds {getattr(state, name)!r:.60}, which does not fit its "
                "type. Mend either: state holds numbers, texts, and lists or dicts of them."
            ) from None


def _first_change(was: Any, now: Any) -> str | None:
    """In a bare `dict` or `list`, a key 1 becomes "1" and a tuple a list, and look-ups miss."""
    if isinstance(was, int | float | str):  # JSON keeps these, though NaN equals nothing.
        return None
    if was == now:
        return None
    if type(now) is type(was) and (isinstance(was, BaseModel) or is_dataclass(was)):
        was, now = _fields(was), _fields(now)
    if isinstance(was, dict) and isinstance(now, dict):
        if lost := [key for key in was if key not in now]:
            return f"its key {lost[0]!r} would not come back as it is"
        was, now = list(was.values()), [now[key] for key in was]
    if isinstance(was, list | tuple) and type(now) is type(was):
        return next(filter(None, map(_first_change, was, now)), None)
    return f"{was!r:.40} would come back as {now!r:.40}"


def _fields(record: Any) -> list[Any]:
    is_model = isinstance(record, BaseModel)
    names = type(record).model_fields if is_model else [each.name for each in fields(record)]
    return [getattr(record, name) for name in names]
