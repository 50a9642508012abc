from pathlib import Path

import click

from gazeserver.cli.output import note
from gazeserver.cli.outside_options import folder_option, key_option, port_option


@click.command()
@click.argument("host")
@port_option
@key_option
@folder_option
def command(host: str, port: int, key: Path | None, folder: Path | None) -> None:
    """Draw a session that runs on another machine.

    HOST is that machine's address. There, add --listen HOST --far-renderer to `run`.
    """
    import math
    from contextlib import closing

    from gazeserver.app.remote.far_renderer import render_for
    from gazeserver.client.connection import Connection
    from protocol.door import find_key

    note(f"Waiting for a session at {host}, port {port}.")
    with closing(Connection(host, port, find_key(key, "steer", host), math.inf)) as connection:
        note(f"Connected. A round trip takes {connection.clock.round_trip_ns / 1e6:.2f} ms.")
        render_for(connection, folder or Path.cwd())
