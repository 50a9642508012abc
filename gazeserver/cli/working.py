"""Progress for work whose length is not known beforehand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn


@contextmanager
def working(doing: str, unit: str) -> Iterator[Callable[[], None]]:
    """Yields a function to call for each unit done."""
    console = Console(stderr=True)
    with Progress(
        SpinnerColumn(),
        f"{doing}: {{task.completed:.0f}} {unit}",
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield partial(progress.advance, progress.add_task(doing, total=None))
