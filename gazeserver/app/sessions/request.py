"""What a user asks of a session, and the gaze source and screen that follow from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazeserver.app.driving import sources
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.driving.job import Job
from gazeserver.rig_file import RigFile
from protocol.errors import InputError
from protocol.geometry import Screen
from replay.options import ReadOptions
from replay.participant.policy import ConfirmationBias, Policy

if TYPE_CHECKING:
    from replay.recording import Recording

GAZE_KINDS = "eyelink", "mouse", "sim", "none"
_PILOT_SCREEN_PX = 1024, 576


@dataclass(frozen=True, kw_only=True)
class Request:
    paradigm: str
    participant: str
    gaze: str | None = None  # One of GAZE_KINDS, or a recording's path.
    settings: Mapping[str, Any] = field(default_factory=dict)
    trials: int | None = None
    seed: int | None = None
    rig: Path | None = None
    accept_rig: bool = False  # Start with a tracker although the rig fails its check.
    accept_edits: bool = False  # Resume although plans or pictures have changed.
    display: DisplayOptions = field(default_factory=DisplayOptions)
    policy: Policy = field(default_factory=lambda: ConfirmationBias(0.3))
    read_options: ReadOptions = field(default_factory=ReadOptions)
    speed: float = 1.0
    skip_gaps: bool = False
    faults: str = ""
    adapt: Callable[[Job], Job] = lambda job: job  # Markers and second machines.

    @property
    def gaze_kind(self) -> str:
        gaze = (self.gaze or "none").lower()
        return gaze if gaze in GAZE_KINDS else "file"

    @cached_property
    def recording(self) -> "Recording":
        """Opened once: finding a late part of it takes a pass over the file."""
        from gazeserver.app.playback.recordings import open_recording

        return open_recording(Path(str(self.gaze)), self.read_options)

    def check_gaze(self, is_needed: bool) -> None:
        kind = self.gaze_kind
        if kind == "none" and is_needed:
            raise InputError(f"{self.paradigm} needs gaze. Add --gaze eyelink, mouse, sim or FILE.")
        if kind in ("eyelink", "mouse", "none") and not self.display.is_window:
            raise InputError(
                "Nobody can answer without a window. Use --gaze sim, or leave out --fast and "
                "--display virtual."
            )
        if kind == "file" and not Path(str(self.gaze)).exists():
            raise InputError(
                f"--gaze takes {', '.join(GAZE_KINDS)} or a file; {self.gaze} is neither."
            )
        if kind == "eyelink" and self.faults:
            raise InputError("--faults would spoil a participant's gaze. Use it with --gaze sim.")
        if kind != "file" and (self.speed != 1 or self.skip_gaps):
            raise InputError("--speed and --skip-gaps are for recordings. Leave them out.")
        if kind != "file" and replace(self.read_options, progress=None) != ReadOptions():
            raise InputError(
                "--eye, --screen and the other options for reading are for recordings. Leave "
                "them out: the eye and the screen are set in the rig file (--rig)."
            )

    def screen(self, rig: RigFile | None) -> Screen:
        screen = rig.screen.geometry if rig else Screen.nominal(*_PILOT_SCREEN_PX)
        if self.gaze_kind != "file":
            return screen
        path, size_px = Path(str(self.gaze)), (screen.width_px, screen.height_px)
        recorded_px = self.recording.screen_px
        if not rig and not recorded_px:
            raise InputError(
                f"{path} does not say how large the screen was. Add --screen 1024x768."
            )
        if rig and recorded_px not in (None, size_px):
            raise InputError(
                f"{path} was recorded on a screen of another size than the rig file's."
            )
        return screen if rig or not recorded_px else Screen.nominal(*recorded_px)

    def opener(self, participant_seed: Sequence[int]) -> sources.Opener:
        """A tracker needs more than a request: `with_tracker` puts it in."""
        opener: sources.Opener
        match self.gaze_kind:
            case "sim":
                opener = partial(sources.open_participant, participant_seed, self.policy)
            case "mouse":
                opener = sources.open_mouse
            case "file":
                feed = partial(
                    sources.play, self.recording, speed=self.speed, skip_gaps=self.skip_gaps
                )
                opener = partial(sources.open_with_hands, feed)
            case _:
                opener = sources.open_none
        return sources.with_faults(opener, self.faults)
