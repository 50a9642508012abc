"""Progress on the terminal while a session or a replay runs."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from gazeserver.app.driving.tally import Tally
from gazeserver.cli.progress import new_progress
from protocol.clock import MS, SECOND
from protocol.display import Scene
from protocol.records import Finished, Notice, Page, TrialStarted
from protocol.samples import samples_from_bytes
from protocol.tracker import Adjust, Done, TrackerEvent

_RECENT_NS = 2 * SECOND
_RECENT_CHANGES = 50
_PAUSE_NS = 100 * MS  # A longer step between samples is a break in recording, not a lower rate.
_TASKS = {"calibrate": "Tracker set-up", "check_drift": "Drift check", "reconnect": "Reconnecting"}


class Status(Tally):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._trial, self._busy = progress, "", ""
        self._task = progress.add_task("Starting", total=None)
        self._has_edf = False
        # For each recent page: the time of its last sample, and the counts by then.
        self._counts: deque[tuple[int, int, int]] = deque()

    def say(self, text: str) -> None:
        self._progress.console.print(text, markup=False, highlight=False, soft_wrap=True)

    def take(self, page: Page) -> None:
        super().take(page)
        if page.samples:
            self._count(samples_from_bytes(page.samples)["time_ns"][[0, -1]].tolist())
        for entry in page.entries:
            match entry.content:
                case TrialStarted(trial, planned_trials=planned):
                    self._trial = f"Trial {trial}/{planned}"
                    self._progress.update(self._task, completed=trial - 1, total=planned)
                case Notice(text) | TrackerEvent("warning", _, {"text": str(text)}):
                    self.say(text)
                case TrackerEvent("rig_check", _, {"accepted": True} as check):
                    self.say("Accepted, on record: {name} fails ({found}).".format(**check))
                case TrackerEvent("validation", _, {"mean_deg": mean_deg, "max_deg": max_deg}):
                    self.say(f"Validation: mean error {mean_deg}°, largest {max_deg}°.")
                case TrackerEvent("edf", _, {"name": name}):
                    self._has_edf = True
                    self.say(f"The tracker records to {name}.")
                case TrackerEvent("edf_fetched", _, {"file": file, "bytes": size}):
                    self.say(f"Fetched {file} ({size} bytes).")
                case Adjust(task):
                    self._busy = _TASKS[task]
                case Scene(name=name):
                    self._busy = "Paused" if name == "paused" else ""
                case Done():
                    self._busy = ""
                case Finished():
                    self._busy = (
                        "Fetching the EDF (Ctrl-C gives up)" if self._has_edf else "Finished"
                    )
        self._progress.update(self._task, description=self.caption())

    def _count(self, span_ns: list[int]) -> None:
        counts = self._counts
        if counts and span_ns[0] - counts[-1][0] > _PAUSE_NS:
            counts.clear()
        counts.append((span_ns[1], self.samples, self.missing))
        while len(counts) > 2 and span_ns[1] - counts[0][0] > _RECENT_NS:
            counts.popleft()

    def caption(self) -> str:
        if self._busy:
            return self._busy
        parts = [self._trial] if self._trial else []
        if self._counts and self._counts[-1][0] > self._counts[0][0]:
            span_ns, samples, missing = map(int.__sub__, self._counts[-1], self._counts[0])
            parts.append(f"{samples * SECOND / span_ns:.0f} Hz, {missing / samples:.0%} no gaze")
        if self.lost:
            parts.append(f"{self.lost} samples lost")
        if recent := self.shown[-_RECENT_CHANGES:]:
            latency_ns = median((change.flip_ns or 0) - change.sample_ns for change in recent)
            parts.append(f"latency {latency_ns / MS:.1f} ms")
        return ", ".join([*parts, f"{self.missed_frames} frames missed"])


@contextmanager
def status_line() -> Iterator[Status]:
    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
    with new_progress(text, BarColumn(20), TimeElapsedColumn(), refresh_hz=2) as progress:
        yield Status(progress)
