"""Finds a paradigm by name or path, and checks the settings given for it."""

import difflib
import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from gazeserver.paradigm.definition import Paradigm, Settings
from gazeserver.paradigm.mistakes import blaming, describe_invalid
from protocol.errors import InputError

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
    return Loaded(paradigm, file)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """From `--set NAME=VALUE`. Lists are written as JSON; the settings' types convert the rest."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        try:
            values[name] = json.loads(text) if text.startswith("[") or text == "null" else text
        except ValueError:
            raise InputError(f"--set {name}: write a list like [1, 2, 3], not {text}.") from None
    return values


def check_settings(paradigm: Paradigm, values: Mapping[str, Any]) -> Settings:
    known = list(paradigm.settings.model_fields)
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known)}."
            raise InputError(f"The paradigm has no setting {name!r}. {hint}")
    try:
        return paradigm.settings.model_validate(values)
    except ValidationError as error:
        is_list = error.errors()[0]["type"] in ("tuple_type", "list_type")
        mend = "Write a list like [1,2,3]." if is_list else "Mend it with --set."
        raise InputError(f"Setting {describe_invalid(error)}. {mend}") from None
