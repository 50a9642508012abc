"""Progress on standard error. It is drawn only on a terminal, and goes when the work is done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import (
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    TaskID,
    TimeElapsedColumn,
)

from gazeserver.cli.output import note


def new_progress(*columns: str | ProgressColumn, refresh_hz: float = 10) -> Progress:
    console = Console(stderr=True)
    return Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=refresh_hz,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


@contextmanager
def working(doing: str, unit: str) -> Iterator[Callable[[], None]]:
    """For work of unknown length. Yields a function to call for each unit done."""
    count = f"{doing}: {{task.completed:.0f}} {unit}"
    with new_progress(SpinnerColumn(), count, TimeElapsedColumn()) as progress:
        yield partial(progress.advance, progress.add_task(doing, total=None))


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function to tell of a stage, its steps done and its steps in all."""
    tasks: dict[str, TaskID] = {}
    with new_progress(*Progress.get_default_columns(), MofNCompleteColumn()) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
            if bars.disable and 4 * done // total > 4 * (done - 1) // total:
                note(f"{stage}: {done} of {total}")  # A log gets a line for each quarter.

        yield advance
