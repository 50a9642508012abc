from typing import TYPE_CHECKING

import click

from gazeserver.cli.display_options import display_options, or_virtual
from gazeserver.cli.output import json_option, print_json
from protocol.errors import SessionError

if TYPE_CHECKING:
    from gazeserver.app.driving.displays import DisplayOptions

_COLUMNS = "dots_left", "dots_right", "choice1", "choice2", "seen_left_ms", "seen_right_ms"


@click.command()
@click.option("--gaze", type=click.Choice(["sim", "mouse"]), default="sim", help="Who plays.")
@display_options
@json_option
def command(gaze: str, display: "DisplayOptions", as_json: bool) -> None:
    """Play a few trials of Experiment 2, with no hardware."""
    from gazeserver.app.driving.tally import describe_timing
    from gazeserver.app.sessions.request import Request
    from gazeserver.app.sessions.running import Run
    from gazeserver.cli.status import status_line

    display = or_virtual(display) if gaze == "sim" else display
    run = Run(Request(paradigm="demo", participant="demo", gaze=gaze, display=display))
    with status_line() as status:
        finished = run.unrecorded([status])
    if finished.reason:
        raise SessionError(finished.reason)
    if as_json:
        print_json({"trials": status.rows, **status.summary()})
        return
    click.echo("".join(f"{name:>15}" for name in ("viewing", *_COLUMNS)))
    for row in status.rows:
        viewing = "fixed" if row["planned_left_ms"] else "free"
        click.echo("".join(f"{value!s:>15}" for value in (viewing, *map(row.get, _COLUMNS))))
    click.echo("\n".join(describe_timing(status.summary())))
