"""The gateway process. To the loop it is the renderer; to other programs it is the server.

Whatever they send is decoded, checked and limited here, where it cannot hold up the loop.
For a client it receives Show, Gaze and the engine's answers, and sends Flip and the requests.
For a renderer on a second machine it passes the display's messages both ways.
"""

import pickle
import threading

from gazeserver.app.driving.displays import has_desktop
from gazeserver.app.remote.desk import Desk
from gazeserver.app.remote.outside import Gate
from gazeserver.app.remote.reception import Peer, Reception
from gazeserver.app.remote.window import Window, await_any
from protocol import display, serving
from protocol.child import take_job
from protocol.clock import SECOND, now_ns
from protocol.codec import Message
from protocol.display import Failed, Gaze, Ready, Scene, Setup
from protocol.errors import GazeError, ProtocolError
from protocol.link import Link
from protocol.records import Finished

_POLL_MS = 20
_ALIVE_EVERY_NS = 2 * SECOND
_REPORTS = (display.Flip, display.Key, display.Pointer, display.Focus, display.Words)
_FROM_A_RENDERER = (*_REPORTS, Ready, Failed, serving.ClockOffset)


class Gateway:
    def __init__(self, gate: Gate, loop: Link, setup: Setup) -> None:
        self._gate, self._loop, self._setup = gate, loop, setup
        self._reception = Reception(gate, serving.Welcome(gate.screen, setup.refresh_hz))
        self._desk = Desk(setup.refresh_hz, now_ns())
        self._claimed: dict[str, Peer] = {}
        self._window: Window | None = None
        self._reminder: Message = serving.Alive()
        self._is_drawing = not gate.for_client  # For a client, only the tracker's own screens.
        self._finished = Finished("The server's session broke off. Its terminal says why.", {})

    def run(self, dismissed: threading.Event) -> None:
        setup, alive_ns = self._setup, 0
        if self._gate.for_client:
            size_px, hz = (setup.width_px, setup.height_px), setup.refresh_hz
            self._loop.send(Ready(*size_px, hz, False, hz, serving.CLIENT_DISPLAY))
        try:
            while not dismissed.is_set():
                self._turn()
                if self._gate.for_client and now_ns() >= alive_ns:
                    alive_ns = now_ns() + _ALIVE_EVERY_NS
                    self._loop.send(self._reminder)
            while emitted := self._loop.receive(_POLL_MS):
                self._from_loop(emitted)
                if type(emitted) is Finished:
                    break
        finally:
            for peer in self._claimed.values():
                self._reception.tell(peer, self._finished)
            self._reception.close()

    def _turn(self) -> None:
        outer = self._reception.sockets_to_poll()
        inner = [self._loop.socket, *([self._window.socket] if self._window else [])]
        ready = await_any(inner + outer, _POLL_MS if outer else 1)
        while emitted := self._loop.receive():
            self._from_loop(emitted)
        for report in self._window.take() if self._window else ():
            self._from_renderer(report)
        if self._reception.has_leavers or any(socket in outer for socket in ready):
            for peer, request in self._reception.take():
                try:
                    self._from_peer(peer, request)
                except ProtocolError as error:
                    self._reception.tell(peer, serving.Refused(type(request).__name__, str(error)))

    def _from_loop(self, emitted: Message) -> None:
        if type(emitted) is Gaze:
            self._reception.publish(emitted)
        elif type(emitted) is Finished:
            self._finished = emitted
            return
        elif self._gate.for_client:
            if type(emitted) is Scene and emitted.number < 0 and not self._is_drawing:
                self._open_window()
            if told := self._desk.from_loop(emitted, now_ns()):
                self._close_window()  # The answer that follows the tracker's screens ends them.
                if client := self._claimed.get("client"):
                    self._reception.tell(client, told)
        if self._is_drawing:
            self._draw(emitted)

    def _draw(self, outgoing: Message) -> None:
        if self._window:
            self._window.send(outgoing)
        elif renderer := self._claimed.get("renderer"):
            self._reception.tell(renderer, outgoing)

    def _open_window(self) -> None:
        self._is_drawing = True
        if "renderer" in self._claimed:
            self._draw(self._setup)
        elif has_desktop():
            self._window = Window(self._setup)
        else:
            reason = (
                "The server has no desktop to calibrate on. Before the client calibrates, start "
                f"`gazeserver render {self._gate.host}` at the participant's screen."
            )
            self._loop.send(Failed(reason))

    def _close_window(self) -> None:
        if self._window:
            self._window.close()
        elif self._is_drawing:
            self._draw(serving.Dismiss())
        self._window, self._is_drawing = None, False

    def _from_renderer(self, report: Message) -> None:
        if not (self._gate.for_client and type(report) is Ready):
            self._loop.send(report)
        elif (report.width_px, report.height_px) != (self._setup.width_px, self._setup.height_px):
            size = f"{report.width_px}x{report.height_px}"
            reason = f"The screen to calibrate on has {size} pixels. Mend its mode or the rig file."
            self._loop.send(Failed(reason, 2))

    def _from_peer(self, peer: Peer, request: Message | None) -> None:
        if request is None:
            self._lose(peer)
        elif isinstance(request, serving.Claim):
            self._claim(peer, request)
        elif peer.part == "client":
            for told in self._desk.from_client(request, now_ns()):
                self._loop.send(told)
        elif peer.part == "renderer" and isinstance(request, _FROM_A_RENDERER):
            if self._is_drawing:
                self._from_renderer(request)
        else:
            raise ProtocolError("Only the program that has claimed the session can send that.")

    def _claim(self, peer: Peer, claim: serving.Claim) -> None:
        if peer.part or claim.part in self._claimed:
            raise ProtocolError(f"This session has its {peer.part or claim.part} already.")
        if claim.part == "client":
            if not self._gate.for_client:
                raise ProtocolError("This session runs a paradigm. A client needs `serve`.")
            self._loop.send(*self._desk.from_client(claim, now_ns()))
        else:
            self._reception.tell(peer, serving.Ok())
        peer.part, self._claimed[claim.part] = claim.part, peer
        if not self._gate.for_client:
            self._draw(self._setup)

    def _lose(self, peer: Peer) -> None:
        del self._claimed[peer.part]
        if peer.part == "client":
            # Repeated, since a tracker that is calibrating reads the link itself.
            self._reminder = serving.Goodbye("The client went away without a goodbye.")
            self._loop.send(self._reminder)
        elif self._is_drawing and not self._window:
            self._loop.send(Failed("The connection to the second machine's renderer was lost."))


def main() -> None:
    dismissed = threading.Event()
    invitation, gate = pickle.loads(take_job(dismissed.set))
    loop = Link()
    loop.join(invitation)
    while not (setup := loop.receive(_POLL_MS)):
        if dismissed.is_set():
            return
    assert isinstance(setup, Setup)
    try:
        Gateway(gate, loop, setup).run(dismissed)
    except GazeError as error:
        loop.send(Failed(str(error), error.exit_status))
        dismissed.wait()  # Or the parent might learn of the exit before it learns the reason.


if __name__ == "__main__":
    main()
