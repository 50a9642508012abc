"""Progress on the terminal while a session or a replay runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from gazeserver.app.tally import Tally
from protocol.records import Notice, Page, TrialStarted


class Status(Tally):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._trial = progress, ""
        self._task = progress.add_task("Starting", total=None)

    def take(self, page: Page) -> None:
        super().take(page)
        for entry in page.entries:
            match entry.content:
                case TrialStarted(trial, planned_trials=planned):
                    self._trial = f"Trial {trial} of {planned}, "
                    self._progress.update(self._task, completed=trial - 1, total=planned)
                case Notice(text):
                    self._progress.console.print(text, markup=False, highlight=False)
        text = f"{self._trial}{self.samples} samples, {len(self.shown)} changes"
        self._progress.update(self._task, description=text)


@contextmanager
def status_line() -> Iterator[Status]:
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield Status(progress)
