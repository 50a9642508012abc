"""What a paradigm file declares."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, field_serializer

from gazeserver.engine.plan import BLINK_GRACE_MS, VISIT_MS
from gazeserver.paradigm.stimuli import Paint


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @field_serializer("*", mode="wrap", when_used="json")
    def _in_one_order(self, value: Any, serialize: Callable[[Any], Any]) -> Any:
        """A set of texts has another order in each process, which would pass for a change."""
        is_unordered = isinstance(value, set | frozenset) and any(type(v) is str for v in value)
        return sorted(serialize(value), key=repr) if is_unordered else serialize(value)


class Settings(_Stored):
    """Subclass it with typed fields and defaults; `--set NAME=VALUE` changes them."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, defer_build=True
    )

    blink_grace_ms: NonNegativeFloat = BLINK_GRACE_MS
    visit_ms: NonNegativeFloat = VISIT_MS
    background: Paint = "black"


class State(_Stored):
    """Subclass it with all that carries over between trials. It is saved after each."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants", defer_build=True)


S = TypeVar("S", bound=Settings)
Screens = Callable[[Any], Awaitable[Any]]  # An `async def` that takes the rig.


def _need_functions(owner: object, *names: str) -> None:
    for name in names:
        if (given := getattr(owner, name)) and not callable(given):
            raise TypeError(f"`{name}` takes a function, without calling it; not {given!r:.40}.")


def _need_async(*functions: Any) -> None:
    """Or a plain `farewell` would fail only at the end of the session."""
    for each in functions:
        name = each.__name__ if inspect.isfunction(each) else ""
        if name.isidentifier() and not inspect.iscoroutinefunction(inspect.unwrap(each)):
            raise TypeError(f"Write `async def {name}`.")


@dataclass(frozen=True)
class Block:
    """One trial for each plan, in order. A broken trial goes to the end of its block."""

    plans: Sequence[Any]
    practice: bool = False
    before: Screens | None = None
    until: Callable[[Any], bool] | None = None  # Given the state, ends the block early.

    def __post_init__(self) -> None:
        if type(self.plans).__name__ == "DataFrame":  # It would give its columns' names.
            raise TypeError('For a trial from each row, write Block(table.to_dict("records")).')
        if not np.iterable(self.plans):
            raise TypeError(f"A Block takes a list with a plan for each trial, not {self.plans!r}.")
        _need_functions(self, "before", "until")
        _need_async(self.before)


@dataclass(frozen=True)
class Design(Generic[S]):
    """What `blocks` may draw on. The same design must give the same blocks."""

    settings: S
    random: np.random.Generator
    participant: str
    materials: Any


@dataclass(frozen=True, kw_only=True)
class Paradigm:
    trial: Callable[[Any, Any], Awaitable[Any]]  # Takes the rig and a plan; returns the row.
    blocks: Callable[[Design[Any]], Sequence[Block]]
    settings: type[Settings] = Settings
    state: type[State] = State
    uses_gaze: bool = True  # If so, it needs `--gaze`.
    welcome: Screens | None = None
    welcome_back: Screens | None = None  # On `--resume`, after the calibration.
    farewell: Screens | None = None  # May return a dict: the session's summary.
    # Reads files once, given the settings. Its result, plain JSON data, is stored in the session.
    materials: Callable[[Any], Any] | None = None
    advice: Callable[[str], str] | None = None  # A line for the experimenter, given the ID.
    program: Callable[..., Awaitable[Any]] | None = None  # For `serve`, in place of the blocks.

    def __post_init__(self) -> None:
        _need_functions(self, "trial", "blocks", "materials", "advice")
        _need_functions(self, "welcome", "welcome_back", "farewell")
        _need_async(self.trial, self.welcome, self.welcome_back, self.farewell)
        for model, base in (self.settings, Settings), (self.state, State):
            if not (isinstance(model, type) and issubclass(model, base)):
                name = base.__name__
                raise TypeError(f"Write `class My{name}({name})`, and {name.lower()}=My{name}.")
