"""An EyeLink as a gaze source. Whatever blocks happens in answer to `Record` or `Adjust`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gazeserver.eyelink.clock import ClockMap
from gazeserver.eyelink.connection import Connection, Mode, TrackerError, link_delay_ns
from gazeserver.eyelink.edf import Edf, fetch, new_edf, untold_validations
from gazeserver.eyelink.messages import Messages
from gazeserver.eyelink.setup import TrackerSetup
from gazeserver.eyelink.stream import Stream
from gazeserver.rig_file import RigFile
from protocol import clock
from protocol.clock import MS, NEVER_NS, SECOND
from protocol.codec import Message
from protocol.display import Scene
from protocol.link import Link
from protocol.marks import Color
from protocol.records import PhaseEnded, TrialStarted, Value
from protocol.samples import NO_SAMPLES, Samples
from protocol.tracker import Adjust, Done, GazeSource, LinkLost, Record, Stalled, TrackerEvent

_POLL_NS = 100_000
_SILENCE_NS = 100 * MS
_STALL_NS = 250 * MS  # After as long, the renderer has blanked what gaze controls.
_TAIL_NS = 100 * MS  # Recording goes on for this long, so that the last events are closed.
_MESSAGE_EVERY_NS = MS  # The Host drops messages that come faster.


@dataclass(frozen=True)
class Filing:
    """Where the tracker's files go."""

    folder: Path
    participant: str
    left_over: tuple[Edf, ...] = ()  # From earlier starts of the session,
    validations: tuple[dict[str, Value], ...] = ()  # and what is on record of those starts.


class EyeLink(GazeSource):
    # Windows sleeps for half a millisecond at least.
    spin_ns = _POLL_NS if sys.platform == "win32" else 0

    def __init__(
        self,
        rig: RigFile,
        background: Color,
        display: Link,
        is_dismissed: Callable[[], bool],
    ) -> None:
        super().__init__()
        self._rig, self._background = rig, background
        self._screen = rig.screen.geometry
        self._setup = TrackerSetup(self._screen, background, display, is_dismissed, self.report)
        self._filing: Filing | None = None
        self._edfs: list[Edf] = []
        self._messages = Messages()
        self._unsent = 0
        self._status = "gazeserver"
        self._stream: Stream | None = None
        self._watches_gaze = False
        self._read_ns = self._silent_ns = self._sync_ns = self._message_ns = 0
        self._stop_ns = NEVER_NS
        self.mode: Mode | None = None
        self._connect()

    def report(self, event: Message) -> None:
        self._events.append(event)

    def note(self, kind: str, **values: Value) -> None:
        self.report(TrackerEvent(kind, clock.now_ns(), values))

    def keep_file(self, filing: Filing) -> None:
        """Have the Host record to an EDF from now on, and fetch it at the end."""
        self._filing, self._edfs = filing, list(filing.left_over)
        self._setup.validations += filing.validations
        self._open_file(filing)

    # The read loop. Nothing here blocks.

    def read(self, now_ns: int) -> Samples:
        away_ns, self._read_ns = now_ns - self._read_ns, now_ns
        stream = self._stream
        if now_ns >= self._stop_ns:
            self.stop_recording()
            self.report(Done())
            return stream.drain() if stream else NO_SAMPLES
        if not stream:
            return NO_SAMPLES
        if away_ns > _STALL_NS and self._watches_gaze:
            # The backlog waits for one pass, so that the phase is over before it can act.
            self.report(Stalled(away_ns, now_ns))
            return NO_SAMPLES
        samples = stream.drain()
        # One long wait is no silence: the library's own thread may have been held up too.
        self._silent_ns = 0 if len(samples) else self._silent_ns + min(away_ns, _SILENCE_NS // 2)
        if self._silent_ns > _SILENCE_NS:
            self._stream = None
            self.report(LinkLost(self.connection.explain_silence(), now_ns))
        return samples

    def next_read_ns(self) -> int:
        """The chores are done here, after the samples have had their effect."""
        now_ns = clock.now_ns()
        if now_ns >= self._message_ns and self._messages:
            self._send_message()
        elif self._stream and now_ns >= self._sync_ns:
            self._sync()
        if self._stream:
            return self._read_ns + _POLL_NS
        return min(self._message_ns if self._messages else NEVER_NS, self._stop_ns)

    def observe(self, seen: Message, now_ns: int) -> None:
        if self._filing:
            self._messages.observe(seen)
        if type(seen) is Scene:
            # The time that a paradigm took to build the scene is no stall within it.
            self._watches_gaze, self._read_ns = seen.guarded or bool(seen.aois), now_ns
        elif type(seen) is PhaseEnded:
            self._watches_gaze = False
        elif type(seen) is TrialStarted:
            self._status = f"Trial {seen.trial} of {seen.planned_trials}"
        elif type(seen) is Record and not seen.on:
            self._stop_ns = now_ns + _TAIL_NS
        elif isinstance(seen, Record | Adjust):
            self.report(self._answer(seen))

    def _send_message(self) -> None:
        text = self._messages.pop(clock.now_ns())
        if self.connection.is_up and self.connection.tracker.sendMessage(text) == 0:
            self._message_ns = clock.now_ns() + _MESSAGE_EVERY_NS
        else:
            self._unsent += 1

    def _sync(self) -> None:
        self.report(self._clock.sync())
        self._sync_ns = clock.now_ns() + SECOND

    # Between phases.

    def _answer(self, request: Record | Adjust) -> Done:
        self._flush_messages()
        try:
            if isinstance(request, Record):
                self.start_recording()
                return Done()
            if request.task == "reconnect":
                self._reconnect()
                return Done()
            if not self.connection.is_up:
                raise TrackerError(self.connection.explain_silence())
            is_full = request.task == "calibrate"
            return (self._setup.calibrate if is_full else self._setup.check_drift)(self.connection)
        except TrackerError as error:
            if isinstance(request, Adjust) and request.task != "reconnect":
                self.report(LinkLost(str(error), clock.now_ns()))
            return Done(False, str(error))

    def _connect(self) -> None:
        self.connection = connection = Connection(self._rig.tracker.address)
        try:
            connection.configure(self._rig)
            self.is_simulating = connection.is_simulating()
        except TrackerError:
            connection.close()
            raise
        self._clock = ClockMap(connection.tracker.trackerTimeUsec, clock.now_ns)
        self._setup.attach()

    def _reconnect(self) -> None:
        """A link that still answers is kept, and with it the open file."""
        with suppress(TrackerError):
            if self.connection.is_up:
                self._show_status()
                return
        self.connection.close()
        self._connect()
        if self._filing:
            try:
                self._open_file(self._filing)
            except TrackerError:
                self.connection.close()  # Or the next try would go on without a file.
                raise

    def _open_file(self, filing: Filing) -> None:
        while (edf := new_edf(filing.participant)) in self._edfs:
            pass
        self.connection.open_file(edf.name)
        self._edfs.append(edf)
        self.note("edf", **edf._asdict())
        screen = self._screen
        self._messages.add(f"DISPLAY_COORDS 0 0 {screen.width_px - 1} {screen.height_px - 1}")

    def _show_status(self) -> None:
        self.connection.command(f"record_status_message '{self._status}'")

    def start_recording(self) -> None:
        self._show_status()
        mode, wanted = self.connection.start_recording(bool(self._filing)), self._rig.tracker
        self.rate_hz = mode.rate_hz or wanted.rate_hz
        link_filter = wanted.link_filter if mode.link_filter is None else mode.link_filter
        self.delay_ns = link_delay_ns(self.rate_hz, link_filter)
        if mode != self.mode:
            self.mode = mode
            self._note_mode(mode)
        if self._filing:
            self._messages.add("!V CLEAR {} {} {}".format(*self._background))
        self._sync()
        tracker = self.connection.tracker
        self._stream = Stream(tracker, self._clock, self.rate_hz, self.delay_ns, self.report)
        self._read_ns, self._silent_ns = clock.now_ns(), 0

    def mismatches(self) -> Sequence[str]:
        """Where the Host keeps other settings than the rig file's."""
        wanted = self._rig.tracker
        pairs = {
            name: (getattr(self.mode, name), getattr(wanted, name))
            for name in ("rate_hz", "eye", "link_filter")
        }
        return [
            f"{name} is {found} at the Host PC and {asked} in the rig file"
            for name, (found, asked) in pairs.items()
            if None not in (found, asked) and found != asked
        ]

    def _note_mode(self, mode: Mode) -> None:
        self.note(
            "tracker",
            model=self.connection.model,
            version=self.connection.version,
            address=self._rig.tracker.address,
            calibration=self._rig.tracker.calibration,
            link_delay_ms=self.delay_ns / MS,
            mouse_simulation=self.is_simulating,
            **mode._asdict(),
        )
        for mismatch in self.mismatches():
            self.note("warning", text=f"The tracker's {mismatch}. The Host's is used.")
        if self.is_simulating:
            self.note("warning", text="Mouse simulation is on at the Host PC: this is not gaze.")

    def stop_recording(self) -> None:
        self._flush_messages()
        self._stream, self._stop_ns = None, NEVER_NS
        self.connection.stop_recording()

    def _flush_messages(self) -> None:
        while self._messages:
            clock.wait_until(self._message_ns)
            self._send_message()
        if self._unsent:
            self.note("warning", text=f"{self._unsent} messages did not reach the tracker's file.")
            self._unsent = 0

    def close(self) -> None:
        try:
            self._messages.break_off()
            self._flush_messages()
            if self._stream:
                clock.wait_until(clock.now_ns() + _TAIL_NS)
                self.stop_recording()
            if self._filing and self.connection.is_up:
                self._fetch_files(self._filing.folder)
        finally:
            self.connection.close()
            self._setup.close()

    def _fetch_files(self, folder: Path) -> None:
        try:
            self.connection.close_file()
        except TrackerError as error:
            self.note("warning", text=str(error))
            return  # The file would come without its end.
        for edf in self._edfs:
            try:
                self.note("edf_fetched", **edf._asdict(), bytes=fetch(self.connection, edf, folder))
            except TrackerError as error:
                self.note("warning", text=str(error))
                continue
            for validation in untold_validations(folder / edf.file, self._setup.validations):
                self.note("validation", **validation)
