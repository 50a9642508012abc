"""Reports a mistake in a paradigm at the user's own file and line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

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
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if file.parent in Path(each.filename).parents[:1]]
        if isinstance(error, GazeError) and not (own and isinstance(error, InputError)):
            raise
        place = f"{own[-1].filename}, line {own[-1].lineno}" if own else str(file)
        raise InputError(f"{place}: {_in_one_line(error)}") from error


def _in_one_line(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        return f"{error.title}: {describe_invalid(error)}"
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
