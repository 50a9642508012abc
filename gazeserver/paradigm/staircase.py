"""A transformed up-down staircase (Levitt 1971)."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gazeserver.paradigm.definition import State


class Staircase(State):
    """One error makes `level` larger, and `down` right answers in a row make it smaller.

    With `down=2` it settles where 70.7% of answers are right. Keep it in the paradigm's state.
    """

    level: float
    minimum: float = 1
    maximum: float = float("inf")
    steps: Annotated[tuple[float, ...], Field(min_length=1)] = (1,)  # By reversals; the last stays.
    down: Annotated[int, Field(ge=1)] = 2
    quick_start: bool = False  # Until the first reversal, one right answer is enough.
    reversals: int = 0
    right_in_a_row: int = 0
    direction: int = 0

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if not self.minimum <= self.level <= self.maximum:
            raise ValueError(
                f"level {self.level:g} is not between minimum={self.minimum:g} "
                f"and maximum={self.maximum:g}"
            )
        return self

    def update(self, correct: bool) -> None:
        self.right_in_a_row = self.right_in_a_row + 1 if correct else 0
        needed = 1 if self.quick_start and not self.reversals else self.down
        if correct and self.right_in_a_row < needed:
            return
        direction = -1 if correct else 1
        self.reversals += direction == -self.direction
        self.direction, self.right_in_a_row = direction, 0
        step = self.steps[min(self.reversals, len(self.steps) - 1)]
        self.level = min(self.maximum, max(self.minimum, self.level + direction * step))
