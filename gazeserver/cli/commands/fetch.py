from pathlib import Path

import click

from gazeserver.cli.output import json_option, note, print_json


@click.command()
@click.argument("session", type=click.Path(path_type=Path))
@json_option
def command(session: Path, as_json: bool) -> None:
    """Fetch the EDF files that a session left on the tracker.

    It takes the tracker's link, so no session may be running.
    """
    from gazeserver.app.rig.tracking import fetch_left_over

    sizes = fetch_left_over(session, note)
    if as_json:
        print_json({"session": str(session), "fetched": sizes})
        return
    lines = [f"Fetched {session / file} ({size} bytes)." for file, size in sizes.items()]
    click.echo("\n".join(lines) or f"{session} has left nothing on the tracker.")
