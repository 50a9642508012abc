"""On a second machine: runs a renderer for the server, and puts its times on the server's clock."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from gazeserver.app.remote.window import Window, await_any
from gazeserver.client.clock import ServerClock
from gazeserver.client.connection import Connection, Disconnected
from protocol.clock import SECOND, now_ns
from protocol.codec import Message
from protocol.display import Flip, Focus, Key, Pointer, Setup
from protocol.serving import Claim, Dismiss, Ok

_POLL_MS = 20
_REPORT_EVERY_NS = 2 * SECOND


def _on_server_clock(report: Message, clock: ServerClock) -> Message:
    offset_ns = clock.offset_ns
    if isinstance(report, Key | Pointer | Focus):
        return replace(report, time_ns=report.time_ns + offset_ns)
    if isinstance(report, Flip):
        return replace(
            report,
            flip_ns=report.flip_ns + offset_ns,
            received_ns=report.received_ns and report.received_ns + offset_ns,
            margin_ns=report.margin_ns + clock.round_trip_ns,  # For the network and two relays.
        )
    return report


def render_for(connection: Connection, folder: Path) -> None:
    """Returns when the session is complete. `folder` holds this machine's copy of its files."""
    connection.ask(Claim("renderer"), Ok)
    window: Window | None = None
    report_ns = 0
    with ExitStack() as opened:
        try:
            while True:
                await_any([connection.socket, *([window.socket] if window else [])], _POLL_MS)
                while received := connection.receive():
                    if isinstance(received, Setup):
                        setup = replace(received, folder=str(folder))
                        window = opened.enter_context(closing(Window(setup)))
                    elif isinstance(received, Dismiss):
                        window = None
                        opened.close()
                    elif window:
                        window.send(received)
                for report in window.take() if window else ():
                    connection.send(_on_server_clock(report, connection.clock))
                    if isinstance(report, Flip) and now_ns() >= report_ns:
                        report_ns = now_ns() + _REPORT_EVERY_NS
                        connection.send(connection.clock.report)
        except Disconnected:
            if connection.ended is None or connection.ended.reason:
                raise
