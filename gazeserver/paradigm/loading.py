"""Finds a paradigm by name or path, and checks the settings given for it."""

import difflib
import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from gazeserver.paradigm.definition import Paradigm, Settings
from gazeserver.paradigm.mistakes import blaming, describe_invalid
from protocol.errors import InputError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

BUILT_IN = {
    "kaanders-exp1": ("exp1", "paradigm"),
    "kaanders-exp2-free": ("exp2", "free"),
    "kaanders-exp2-fixed": ("exp2", "fixed"),
    "demo": ("demo", "paradigm"),
    "serve": ("served", "paradigm"),
}


@dataclass(frozen=True)
class Loaded:
    paradigm: Paradigm
    file: Path


def load_paradigm(name: str) -> Loaded:
    """A built-in's name, or the path of a `.py` file that defines `paradigm`."""
    if name in BUILT_IN:
        module_name, attribute = BUILT_IN[name]
        module = import_module(f"gazeserver.experiments.{module_name}")
        return Loaded(getattr(module, attribute), Path(str(module.__file__)))
    file = Path(name).resolve()
    if file.suffix.lower() != ".py" or not file.is_file():
        names = ", ".join(each for each in BUILT_IN if each != "serve")
        raise InputError(f"There is no paradigm {name!r}. Give a .py file, or one of {names}.")
    # Last on the path: the lab's other modules are found, and none of them shadows the product's.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = sys.modules["gazeserver_paradigm"] = ModuleType("gazeserver_paradigm")
    module.__file__ = str(file)
    with blaming(file):
        # Not through the import system, whose cache can miss an edit made within a second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    paradigm = getattr(module, "paradigm", None)
    if not isinstance(paradigm, Paradigm):
        raise InputError(f"{file} must define `paradigm = Paradigm(trial=..., blocks=...)`.")
    with blaming(file):  # Their types are otherwise first looked at when they are used.
        paradigm.settings.model_rebuild()
        paradigm.state.model_rebuild()
    return Loaded(paradigm, file)


class _Typed(str):
    """From the command line. Its setting's type decides how it is read."""


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """From `--set NAME=VALUE`, for `check_settings`."""
    values = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        values[name] = _Typed(text)
    return values


def _from_json(text: str) -> list[Any]:
    try:
        return [json.loads(text)]
    except ValueError:
        return []


def _read(settings: type[Settings], name: str, text: str) -> Any:
    """The first reading that suits the setting. A list needs no brackets, which shells mangle."""

    def problems(value: Any) -> list[str]:
        try:
            settings.model_validate({name: value})
        except ValidationError as error:
            return [each["type"] for each in error.errors() if each["loc"][:1] == (name,)]
        return []

    inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "()") else text
    items = [each.strip() for each in inner.split(",")]
    data = _from_json(text) if text.startswith(("[", "{")) or text == "null" else []
    for reading in [*data, text, *_from_json(f"[{inner}]"), items] if text else [text]:
        if not problems(reading):
            return reading
    return items if {"tuple_type", "list_type", "set_type"} & set(problems(text)) else text


def check_settings(paradigm: Paradigm, given: Mapping[str, Any]) -> Settings:
    known = list(paradigm.settings.model_fields)
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known)}."
            raise InputError(f"The paradigm has no setting {name!r}. {hint}")
    values = {
        name: _read(paradigm.settings, name, str(value)) if isinstance(value, _Typed) else value
        for name, value in given.items()
    }
    try:
        return paradigm.settings.model_validate(values)
    except ValidationError as error:
        mend = _mend(error.errors()[0], values)
        raise InputError(f"Setting {describe_invalid(error)}. {mend}") from None


def _mend(problem: "ErrorDetails", values: Mapping[str, Any]) -> str:
    if not problem["loc"]:
        return "Mend it with --set."
    name = str(problem["loc"][0])
    if name not in values:
        if problem["type"] == "missing":
            return f"Give it a default in the paradigm, or add --set {name}=VALUE."
        return "Mend its type or its default in the paradigm."
    if isinstance(values[name], list):
        return f"Put commas between its items, as in --set {name}=4,8."
    if problem["type"] in ("float_parsing", "int_parsing") and "," in problem["input"]:
        return "It takes one number, without commas. Write decimals with a point."
    return "Mend it with --set."
