"""What a session is, how far it has come, and the blocks and random streams that follow."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gazeserver.paradigm.definition import Block, Design, Paradigm, Settings
from gazeserver.paradigm.limits import MAX_BLOCKS, MAX_PLANS, MAX_PLANS_IN_ALL, at_most
from gazeserver.paradigm.outline import Outline, first_difference, outline_of

_DESIGN, _TRIAL, _SCREENS, _PARTICIPANT = range(4)


@contextmanager
def _seeding_globals(seed: int) -> Iterator[None]:
    """A resumed session must meet the order that `random.shuffle` or pandas' `sample` gave."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(random.getrandbits(32))
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _listed(given: object) -> list[Block]:
    blocks = at_most(
        MAX_BLOCKS, given if isinstance(given, Iterable) else [], "A paradigm can have {} blocks."
    )
    if not blocks or not all(isinstance(block, Block) for block in blocks):
        raise TypeError("`blocks` must return a list of Block(plans).")
    mend, count = "With `until`, list only somewhat more than a block will need.", 0
    for index, block in enumerate(blocks):
        plans = at_most(MAX_PLANS, block.plans, f"A block can have {{}} plans. {mend}")
        if (count := count + len(plans)) > MAX_PLANS_IN_ALL:
            raise ValueError(f"A paradigm can have {MAX_PLANS_IN_ALL} plans in all. {mend}")
        blocks[index] = replace(block, plans=plans)
    return blocks


class SessionPlan(BaseModel):
    """With the paradigm's code and the journal's inputs, this decides all that happens."""

    model_config = ConfigDict(frozen=True)

    paradigm: str  # A built-in's name, or a path.
    participant: str
    seed: int = Field(ge=0)
    settings: dict[str, Any]
    materials: Any = None
    trials: int | None = Field(default=None, ge=1, le=MAX_PLANS)  # Main trials; no practice.
    attended: bool = False  # A real participant: losing keyboard focus pauses the session.
    is_demo: bool = False  # Gaze is drawn in, and Esc ends it without asking.
    checks_state: bool = False  # That JSON keeps it. A session stored without goes on without.

    def trial_random(self, trial: int, attempt: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, _TRIAL, trial, attempt])

    def screens_random(self, block: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, _SCREENS, block])

    def participant_seed(self, finished_trials: int) -> list[int]:
        return [self.seed, _PARTICIPANT, finished_trials]

    def blocks(self, paradigm: Paradigm, settings: Settings) -> list[Block]:
        generator = np.random.default_rng([self.seed, _DESIGN])
        design = Design(settings, generator, self.participant, self.materials)
        with _seeding_globals(self.seed):
            blocks = _listed(paradigm.blocks(design))
        main = [block for block in blocks if block.plans and not block.practice]
        if not main:
            raise ValueError("`blocks` gave no trials besides practice.")
        if self.trials is None:
            return blocks
        cut, left = [], self.trials
        for block in cycle(main):
            cut.append(replace(block, plans=block.plans[:left], until=None))
            if (left := left - len(block.plans)) <= 0:
                break
        return cut

    def outline(self, blocks: list[Block]) -> Outline:
        return outline_of(blocks, Path(self.paradigm).parent)

    def require_same(self, outline: Outline, blocks: list[Block]) -> None:
        """A resumed session builds them anew, and would repeat some trials and leave out others."""
        if difference := first_difference(outline, self.outline(blocks)):
            raise ValueError(
                f"`blocks` gives other plans each time: {difference}. "
                "Draw on design.random alone, and sort what comes from a set."
            )


class Checkpoint(BaseModel):
    """Written with each finished trial. A resumed session starts from the last one."""

    finished_trials: int = 0
    block: int = -1
    queue: list[int] = []  # The plans of that block that are still to run.
    state: str = "{}"  # The paradigm's own, as JSON.
    attempts: int = 0  # Made so far at the next trial.
