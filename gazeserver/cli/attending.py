"""A session with the experimenter at hand: the status line, the keys and the monitor's feed."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gazeserver.cli.output import note, print_json
from protocol.errors import InputError, SessionError

if TYPE_CHECKING:
    from gazeserver.app.sessions.running import Run
    from gazeserver.cli.status import Status
    from protocol.records import Finished


def run_and_report(run: "Run", out: Path, resume: bool, monitor_port: int, as_json: bool) -> None:
    from gazeserver.app.driving.tally import describe_timing

    finished, status = _attend(run, out, resume, monitor_port)
    timing = status.summary()
    if as_json:
        print_json({"session": str(out), "summary": finished.summary, **timing})
        return
    click.echo("\n".join(describe_timing(timing)))
    for name, value in finished.summary.items():
        click.echo(f"{name}: {value}")
    click.echo(f"The session is in {out}.")


def _attend(run: "Run", out: Path, resume: bool, monitor_port: int) -> tuple["Finished", "Status"]:
    """Raises unless the session is complete, with all its files in `out`."""
    from queue import SimpleQueue

    from gazeserver.app.driving.parent import Reader
    from gazeserver.app.remote.broadcast import Broadcast
    from gazeserver.app.remote.outside import Outside
    from gazeserver.cli.status import status_line
    from gazeserver.cli.terminal_keys import terminal_keys
    from protocol.door import LOOPBACK, Door, keys_folder
    from protocol.records import Operator

    orders: SimpleQueue[Operator] = SimpleQueue()
    with ExitStack() as stack:
        status = stack.enter_context(status_line())
        readers: list[Reader] = [status]
        if not run.request.display.fast:
            stack.enter_context(terminal_keys(lambda act: orders.put(Operator(act, 0)), status.say))
            outside = run.request.adapt
            host = outside.door.host if isinstance(outside, Outside) else LOOPBACK
            try:
                feed = Broadcast(Door(host, monitor_port, keys_folder()), run.setup, status.caption)
                readers.append(stack.enter_context(closing(feed)))
            except InputError as error:
                if run.is_attended or host != LOOPBACK:
                    note(f"No monitor can follow (see --monitor-port). {error}")
        try:
            finished = run.into(out, resume, readers, orders)
        except (InputError, SessionError) as error:
            if not status.display:
                raise
            kept = f" Finished trials are in {out}; mend it and go on with --resume."
            more = kept * (out / "trials.csv").exists() + _left_on_tracker(run, out)
            if more:
                error.args = (f"{str(error).rstrip('.')}.{more}",)
            raise
    left = _left_on_tracker(run, out)
    if finished.reason:
        raise SessionError(
            f"{finished.reason} Finished trials are in {out}; go on with --resume.{left}"
        )
    if left:
        for name, value in finished.summary.items():
            note(f"{name}: {value}")
        raise SessionError(f"The session in {out} is complete.{left}")
    return finished, status


def _left_on_tracker(run: "Run", out: Path) -> str:
    from gazeserver.app.rig.tracking import missing_edfs

    if run.gaze != "eyelink" or not (edfs := missing_edfs(out)):
        return ""
    names = ", ".join(edf.name for edf in edfs)
    return f" Still on the Host PC: {names}. Run `gazeserver fetch {out}`."
