from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gazeserver.cli.attending import run_and_report
from gazeserver.cli.output import json_option, note
from gazeserver.cli.outside_options import outside_options
from gazeserver.cli.recording_options import faults_option, recording_options
from gazeserver.cli.session_options import session_options

if TYPE_CHECKING:
    from gazeserver.app.remote.outside import Outside


@click.command()
@session_options
@click.option("--gaze", required=True, metavar="SOURCE", help="eyelink, mouse, sim or a recording.")
@partial(outside_options, for_client=True)
@recording_options
@faults_option
@json_option
def command(
    out: Path,
    assignments: tuple[str, ...],
    resume: bool,
    monitor_port: int,
    adapt: "Outside",
    as_json: bool,
    **asked: Any,
) -> None:
    """Run a session for a program that draws its own screen.

    That program connects with gazeserver.client, and the session ends when it leaves.
    """
    from gazeserver.app.sessions.request import Request
    from gazeserver.app.sessions.running import Run
    from gazeserver.paradigm.loading import parse_assignments

    settings = parse_assignments(assignments)
    run = Run(Request(paradigm="serve", settings=settings, adapt=adapt, **asked))
    size = f"{run.screen.width_px}x{run.screen.height_px}"
    note(f"Serving a {size} screen at {adapt.door.host}, port {adapt.door.port}. Ctrl-C stops.")
    run_and_report(run, out, resume, monitor_port, as_json)
