"""Watches for what must interrupt a session, and brings it back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gazeserver.paradigm.attempt import Attempt
from gazeserver.paradigm.definition import Settings
from gazeserver.paradigm.interruptions import Ending, Interruption
from gazeserver.paradigm.progress import SessionPlan
from gazeserver.paradigm.stimuli import Text, ink_on
from protocol.clock import MS
from protocol.display import Awaited, Focus, Key
from protocol.records import Notice, Operator
from protocol.tracker import Adjust, Done, GazeEnded, LinkLost, Stalled

if TYPE_CHECKING:
    from gazeserver.engine.core import Engine, Event

ESC_ENDED = "Stopped by Esc."
_ESC_PAUSED = "Esc was pressed."
# The participant may be just about to press a key that means something else in a pause.
_LOCKOUT_MS = 500


class Supervisor:
    def __init__(self, engine: "Engine", plan: SessionPlan, settings: Settings) -> None:
        self._engine, self._plan, self._settings = engine, plan, settings
        self._stop_asked = self._stop_waits = self._is_paused = False
        self._has_focus = True
        engine.supervise = self._inspect

    def _inspect(self, event: "Event") -> None:
        if isinstance(event, Focus) and self._plan.attended:
            self._has_focus = event.held
        match event:
            case Operator("abort", reason=reason):
                raise Ending(reason)
            case Operator("stop"):
                self._stop_asked = True
                if not self._stop_waits:
                    self.stop_if_asked()
            case GazeEnded():
                raise Ending("The recording ran out before the paradigm ended.")
            case LinkLost(reason):
                raise Interruption(reason, "reconnect", pause=True)
            case _ if self._is_paused:
                pass
            case Key("escape", down=True):
                if self._plan.is_demo:
                    raise Ending(ESC_ENDED)
                raise Interruption(_ESC_PAUSED, pause=True)
            case Focus() if not self._has_focus:
                raise Interruption("The window lost the keyboard. Click on it.", pause=True)
            case Stalled(duration_ns):
                raise Interruption(f"The server stood still for {duration_ns / MS:.0f} ms.")
            case Operator("pause"):
                raise Interruption("The experimenter asked for a break.", pause=True)
            case Operator("recalibrate"):
                raise Interruption("The experimenter asked for a calibration.", "calibrate")

    @contextmanager
    def letting_finish(self) -> Iterator[None]:
        """A stop waits for this to end. Elsewhere, as in a rest, it takes effect at once."""
        self._stop_waits = True
        try:
            yield
        finally:
            self._stop_waits = False

    def stop_if_asked(self) -> None:
        if self._stop_asked:
            raise Ending("Stopped by the experimenter.")

    async def recover(self, cut: Interruption) -> None:
        """Returns once the session can go on. A second interruption adds to the first."""
        self._stop_waits = False
        while True:
            try:
                await self._mend(cut)
                return
            except Interruption as again:
                # Reconnecting calibrates too, so it is the stronger remedy.
                remedy = "reconnect" if cut.remedy == "reconnect" else again.remedy or cut.remedy
                keeps_reason = cut.pause and again.remedy != "reconnect"
                reason = cut.reason if keeps_reason else again.reason
                cut = Interruption(reason, remedy, cut.pause or again.pause)
            finally:
                self._is_paused = False

    async def _mend(self, cut: Interruption) -> None:
        engine, attempt = self._engine, Attempt(self._engine, self._settings, self._plan.is_demo)
        if engine.phase:
            await engine.close()
        self.stop_if_asked()
        blank = attempt.draft("interrupted")  # Takes the backdrop off the screen too.
        blank.add_step(1)
        await attempt.run(blank)
        await engine.record(False)
        if cut.pause:
            await self._pause(attempt, cut)
        if cut.remedy == "reconnect":
            if not (done := await engine.ask(Adjust("reconnect"), Done)).ok:
                raise Interruption(done.detail, "reconnect", pause=True)
            cut.remedy = "calibrate"
        if cut.remedy == "calibrate":
            await attempt.calibrate()

    async def _pause(self, attempt: Attempt, cut: Interruption) -> None:
        action = "reconnects" if cut.remedy == "reconnect" else "goes on"
        text = f"Paused. {cut.reason}\n\nSpace {action}, C calibrates, Y ends the session."
        self._engine.emit(Notice(" ".join(text.split())))
        draft = attempt.draft("paused")
        draft.draw(Text(text, color=ink_on(self._settings.background)))
        draft.awaited = Awaited("key", keys=("space",), by_key=True, after_ms=_LOCKOUT_MS)
        self._is_paused, goes_on = True, False
        _, start_ns = await attempt.open(draft)
        # Without the keyboard, the participant's keys would go to the terminal.
        while not (goes_on and self._has_focus):
            match event := await self._engine.wait():
                case Key(time_ns=time_ns) if time_ns < start_ns + _LOCKOUT_MS * MS:
                    continue
                case Key("y", down=True):
                    raise Ending(ESC_ENDED if cut.reason == _ESC_PAUSED else cut.reason)
                case Key("c", down=True) | Operator("recalibrate"):
                    cut.remedy, goes_on = cut.remedy or "calibrate", True
                case Key("space", down=True) | Operator("resume"):
                    goes_on = True
            if isinstance(event, Operator) and goes_on and not self._has_focus:
                self._engine.emit(Notice("Click on the participant's window to go on."))
        self._is_paused = cut.pause = False
        await attempt.close(draft)
