"""The real-time loop: draw early, latch late, swap, and report. See docs/timing.md."""

import gc
import sys
from typing import NoReturn

from protocol.clock import MS, SECOND, now_ns, wait_until
from protocol.display import Ready, Setup
from renderer.display import Display
from renderer.intake import Intake
from renderer.pacing import Lead, PacedRefresh, SyncedRefresh
from renderer.post import Post
from renderer.probe import time_swaps
from renderer.stage import Stage, View, frame_after, refresh_ns

TICK_HZ = 1000.0  # What schedules count in immediate presentation.
_TRANSIT_NS = 300_000  # Allowed for the way from a sample to the renderer.
_PUMP_EVERY_NS = MS
_CHORE_NS = 2 * MS  # Kept free before the latch, for the last step of a chore to end.
_IDLE_REPORT_NS = 50 * MS


def run_frames(setup: Setup, display: Display, post: Post) -> NoReturn:
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.winmm.timeBeginPeriod(1)  # Or every wait is rounded up to 15.6 ms.
    gc.collect()
    gc.freeze()
    gc.disable()
    display.set_vsync(True)
    timing = time_swaps(display)
    display.set_vsync(not setup.immediate)
    refresh: PacedRefresh | SyncedRefresh = PacedRefresh(setup.refresh_hz)
    if timing.period_ns:
        refresh = SyncedRefresh(timing.period_ns, timing.flips_ns[-1])
    frame_hz = TICK_HZ if setup.immediate else refresh.hz
    post.send(
        Ready(
            display.width_px,
            display.height_px,
            refresh.hz,
            not timing.period_ns,
            frame_hz,
            display.description,
            timing.draw_ns,
        )
    )
    lead = Lead(refresh.hz, 0 if setup.immediate else timing.swap_lead_ns)
    frames = _Frames(Stage(frame_hz), display, post, lead, setup.folder)
    if setup.immediate:
        frames.present_immediately()
    frames.present_on(refresh)


class _Frames:
    def __init__(self, stage: Stage, display: Display, post: Post, lead: Lead, folder: str) -> None:
        self._stage, self._display, self._post, self._lead = stage, display, post, lead
        self._intake = Intake(stage, display, post, folder)
        self._shown = stage.compose(0)

    def present_on(self, refresh: PacedRefresh | SyncedRefresh) -> NoReturn:
        paced = isinstance(refresh, PacedRefresh)
        reserve_ns = min(_CHORE_NS, round(SECOND / refresh.hz / 4))
        last_frame, last_lead_ns = refresh.frame_after(now_ns()), 0
        while True:
            lead_ns = self._lead.ns
            for may_skip in True, False:
                due = max(last_frame + 1, refresh.frame_after(now_ns()))
                latch_ns = refresh.time_ns(due) - lead_ns
                self._await_latch(due, latch_ns, latch_ns - reserve_ns)
                if not may_skip or now_ns() < refresh.time_ns(due):
                    break
                # A stall has carried this frame past its refresh, so it waits for the next latch.
                self._lead.note_frame(now_ns() - latch_ns)
            view = self._draw(due, self._intake.take())
            drawn_ns = now_ns()
            self._display.swap()
            swapped_ns = now_ns()
            frame, flip_ns = refresh.land(swapped_ns)

            if paced:
                self._idle_until(flip_ns)
                self._lead.note_frame(swapped_ns - latch_ns)
            else:
                self._lead.note_frame(drawn_ns - latch_ns, frame == due)
            margin_ns = max(lead_ns, last_lead_ns) + _TRANSIT_NS
            self._report(view, frame, flip_ns, margin_ns, frame - last_frame - 1)
            last_frame, last_lead_ns = frame, lead_ns

    def _draw(self, frame: int, news: bool, gaze_of: View | None = None) -> View:
        start_ns = now_ns()
        view = self._stage.compose(frame, start_ns, gaze_of)
        self._display.draw(view)
        if news and view.scene is self._shown.scene:
            self._lead.note_draw(now_ns() - start_ns)
        return view

    def _await_latch(self, frame: int, latch_ns: int, chores_end_ns: int) -> None:
        """Keep the frame drawn as news comes in, so that at the latch only the swap is left."""
        stage = self._stage
        # Chores get a little time on every frame, or a loaded machine would never open a scene.
        chores_end_ns = max(chores_end_ns, now_ns() + _CHORE_NS // 2)
        self._intake.take()
        drawn = self._draw(frame, False, self._shown)
        while True:
            self._display.pump()
            busy = now_ns() < chores_end_ns and self._intake.work(
                min(chores_end_ns, now_ns() + _PUMP_EVERY_NS)
            )
            if not busy and stage.scene is drawn.scene:
                self._post.wait(self._next_wake_ns(latch_ns))
            if now_ns() >= latch_ns:
                return
            if self._intake.take() or stage.scene is not drawn.scene:
                drawn = self._draw(frame, True, self._shown)

    def _next_wake_ns(self, deadline_ns: int) -> int:
        if self._display.has_window:
            return min(deadline_ns, now_ns() + _PUMP_EVERY_NS)
        return deadline_ns

    def _idle_until(self, deadline_ns: int) -> None:
        while now_ns() < deadline_ns:
            self._display.pump()
            wait_until(self._next_wake_ns(deadline_ns), spin_ns=0)

    def present_immediately(self) -> NoReturn:
        stage, display = self._stage, self._display
        last_tick = last_flip_ns = last_lead_ns = 0
        while True:
            self._intake.take()
            start_ns = now_ns()
            tick = frame_after(start_ns, TICK_HZ) - 1
            view = stage.compose(tick, start_ns)
            if view != self._shown or start_ns - last_flip_ns > _IDLE_REPORT_NS:
                lead_ns = self._lead.ns
                if view != self._shown:
                    display.draw(view)
                    drawn_ns = now_ns()
                    display.swap()
                    self._lead.note_draw(drawn_ns - start_ns)
                    self._lead.note_frame(now_ns() - drawn_ns)
                last_flip_ns, last_tick = now_ns(), max(tick, last_tick)
                margin_ns = max(lead_ns, last_lead_ns) + _TRANSIT_NS
                self._report(view, last_tick, last_flip_ns, margin_ns)
                last_lead_ns = lead_ns
                self._post.wakes_on_gaze = stage.follows_gaze
                display.draw(view)  # Refills the back buffer, so the next change is all to draw.
            display.pump()
            if not self._intake.work(now_ns() + _PUMP_EVERY_NS // 2):
                self._post.wait(refresh_ns(tick + 1, TICK_HZ))

    def _report(
        self, view: View, frame: int, flip_ns: int, margin_ns: int, missed: int = 0
    ) -> None:
        if flip := self._stage.flipped(view, frame, flip_ns, margin_ns, missed):
            self._post.send(flip)
        if view.closed and not self._shown.closed:
            gc.collect(0)  # No phase is running, and only what is new since the last is searched.
        self._shown = view
