"""Reports a mistake in a paradigm at the user's own file and line."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from pydantic import PydanticUserError, ValidationError

from protocol.errors import GazeError, InputError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class MissingAwait(InputError):
    def __init__(self, method: str, file: str, line: int) -> None:
        super().__init__(f"{file}, line {line}: rig.{method}(...) does nothing without `await`.")


def describe_invalid(error: ValidationError) -> str:
    return "; ".join(map(_describe_problem, error.errors()[:3]))


def _describe_problem(problem: "ErrorDetails") -> str:
    said = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:  # Of several fields together.
        return said
    given = "" if problem["type"].startswith("missing") else f" (got {problem['input']!r:.40})"
    first, *rest = problem["loc"]
    place = (
        f"argument {first + 1}" if isinstance(first, int) else ".".join(map(str, [first, *rest]))
    )
    return f"{place}: {said}{given}"


def own_place(outermost_first: Iterable[tuple[FrameType, int]], folder: Path) -> str | None:
    """The innermost line of a stack that lies in the paradigm, or in a module beside it."""
    lines = [(Path(frame.f_code.co_filename), line) for frame, line in outermost_first]
    own = [f"{file}, line {line}" for file, line in lines if file.parent == folder]
    return own[-1] if own else None


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    """Run a paradigm's code. Whatever it raises becomes one line with the place to mend."""
    try:
        yield
    except MissingAwait:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        own = own_place(traceback.walk_tb(error.__traceback__), file.parent)
        if isinstance(error, GazeError) and not (own and isinstance(error, InputError)):
            raise
        raise InputError(f"{own or file}: {_in_one_line(error)}") from error


def _in_one_line(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        bounds = error.errors()[0].get("ctx", {})
        is_angle = bounds.get("lt") in (90, 180) or bounds.get("gt") == -90
        mend = ". Positions and sizes are degrees, not pixels." if is_angle else ""
        return f"{error.title}: {describe_invalid(error)}{mend}"
    if isinstance(error, PydanticUserError):
        return _describe_field(error)
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def _describe_field(error: PydanticUserError) -> str:
    """pydantic's own advice is for those who know pydantic."""
    named = re.search(r"[`']([\w.]+)", error.message)
    if named and error.code in ("model-field-missing-annotation", "model-field-overridden"):
        return f"In this class, {named[1]} has no type. Give it one, as in `size: float = 2`."
    if named and error.code == "schema-for-unknown-type":
        return (
            f"Settings and state are stored as JSON, which cannot hold a {named[1]}. "
            "Use numbers, texts, and lists or dicts of them."
        )
    return " ".join(error.message.split())
