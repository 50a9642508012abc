"""A recording through the live loop."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.job import Job
from gazeserver.app.driving.parent import Reader, run_job
from gazeserver.app.driving.sources import play, with_faults
from gazeserver.app.driving.tally import Tally
from gazeserver.app.playback.recordings import open_recording
from gazeserver.app.playback.reveal import reveal_plan, reveal_until_gaze_ends
from gazeserver.engine.plan import BLINK_GRACE_MS, VISIT_MS, PhasePlan
from protocol.errors import InputError, SessionError
from protocol.geometry import Screen
from protocol.records import Notice, Page, PhaseEnded, Value
from protocol.tracker import TrackerEvent
from replay.aoi_files import read_aois
from replay.feed import FEED_CLOSED, Playable
from replay.options import ReadOptions
from replay.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Replay:
    """How to replay. Durations here and in the ledger are the recording's, at any speed."""

    aoi_path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    display: DisplayOptions = field(default_factory=DisplayOptions)
    speed: float = 1.0
    skip_gaps: bool = False
    faults: str = ""
    blink_grace_ms: float = BLINK_GRACE_MS
    visit_ms: float = VISIT_MS

    def prepare(self, path: Path) -> tuple[Recording, PhasePlan]:
        recording = open_recording(path, self.options)
        if recording.screen_px is None:
            raise InputError(
                f"{path} does not say how large the screen was. Add --screen 1024x768."
            )
        aois = read_aois(self.aoi_path, recording.screen_px)
        grace_ms, visit_ms = self.blink_grace_ms / self.speed, self.visit_ms / self.speed
        return recording, reveal_plan(aois, grace_ms, visit_ms)

    def job(self, recording: Recording, plan: PhasePlan, played: Playable) -> Job:
        assert recording.screen_px
        feed = partial(play, played, speed=self.speed, skip_gaps=self.skip_gaps)
        return Job(
            program=partial(reveal_until_gaze_ends, plan),
            open_source=with_faults(feed, self.faults),
            has_gaze=True,
            setup=self.display.setup(*recording.screen_px),
            screen=Screen.nominal(*recording.screen_px),
            fast=self.display.fast,
        )

    def recorded_ms(self, replayed_ms: float | None) -> float | None:
        return None if replayed_ms is None else round(replayed_ms * self.speed, 3)

    def ledger(self, phase: PhaseEnded) -> dict[str, dict[str, Value]]:
        return {
            dwell.name: {
                "looked_ms": self.recorded_ms(dwell.looked_ms),
                "shown_ms": self.recorded_ms(dwell.shown_ms),
                "seen_ms": self.recorded_ms(dwell.seen_ms),
                "visits": dwell.visits,
                "first_entry_ms": self.recorded_ms(dwell.first_entry_ms),
            }
            for dwell in phase.dwell
        }


class ReplayTally(Tally):
    """Adds what the feed says as it closes."""

    def __init__(self) -> None:
        super().__init__()
        self.samples_due = 0
        self.notes: list[str] = []

    def take(self, page: Page) -> None:
        super().take(page)
        for entry in page.entries:
            match entry.content:
                case Notice(text):
                    self.notes.append(text)
                case TrackerEvent(kind, values={"samples_due": int(count)}) if kind == FEED_CLOSED:
                    self.samples_due = count


def replay(path: Path, how: Replay, readers: Sequence[Reader] = ()) -> dict[str, Any]:
    return replay_prepared(*how.prepare(path), how, readers)


def replay_prepared(
    recording: Recording, plan: PhasePlan, how: Replay, readers: Sequence[Reader]
) -> dict[str, Any]:
    tally = ReplayTally()
    if reason := run_job(how.job(recording, plan, recording), [tally, *readers]).reason:
        raise SessionError(reason)
    assert tally.last_phase
    return tally.summary() | {
        # From the feed's parser to the ledger, whatever lost them on the way.
        "dropped": tally.samples_due - tally.last_phase.samples,
        "no_gaze_ms": how.recorded_ms(tally.last_phase.no_gaze_ms),
        "aois": how.ledger(tally.last_phase),
        "notes": tally.notes,
    }
