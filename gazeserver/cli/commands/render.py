from pathlib import Path

import click

from gazeserver.cli.output import note
from gazeserver.cli.outside_options import port_option


@click.command()
@click.argument("host")
@port_option
@click.option("--key", type=click.Path(path_type=Path), help="A copy of the server's steer.key.")
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="This machine's copy of the paradigm's images and fonts.",
)
def command(host: str, port: int, key: Path | None, folder: Path) -> None:
    """Draw a session that runs on another machine.

    HOST is that machine's address. There, give `run` or `serve` the same with --listen.
    """
    import math
    from contextlib import closing

    from gazeserver.app.far_renderer import render_for
    from gazeserver.client.connection import Connection, find_key

    note(f"Waiting for a session at {host}, port {port}.")
    with closing(Connection(host, port, find_key(key, "steer", host), math.inf)) as connection:
        note(f"Connected. A round trip takes {connection.clock.round_trip_ns / 1e6:.2f} ms.")
        render_for(connection, folder)
