from pathlib import Path

import click

from gazeserver.cli.output import json_option, print_json


@click.command()
@click.argument("session", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="[default: SESSION/report.html]")
@json_option
def command(session: Path, out: Path | None, as_json: bool) -> None:
    """Write one HTML page about a session.

    It shows each trial's gaze against the screen, timing, gaze quality and a methods paragraph.
    """
    from gazeserver.app.sessions.reporting import write_report
    from gazeserver.cli.progress import working

    with working("Drawing", "trials") as advance:
        result = write_report(session, out or session / "report.html", advance)
    if as_json:
        print_json(result)
    else:
        click.echo(f"The report is in {result['report']}.")
