"""What `analyze` and `power` share: the check for their extra, and their progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import click

from gazeserver.cli.output import note
from protocol.errors import InputError

EXTRA_MODULES = ("arviz_stats", "emcee", "glmm", "matplotlib", "scipy")

jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Processes to use.  [default: one for each core]"
)


def require_extra() -> None:
    if not all(find_spec(name) for name in EXTRA_MODULES):
        raise InputError(
            'This command needs the analysis extra. In the checkout, run: pip install ".[analysis]"'
        )


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function to tell of a stage, its steps done and its steps in all."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
            if bars.disable and 4 * done // total > 4 * (done - 1) // total:
                note(f"{stage}: {done} of {total}")  # A log gets a line for each quarter.

        yield advance
