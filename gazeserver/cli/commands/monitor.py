from pathlib import Path

import click

from gazeserver.cli.outside_options import folder_option, key_option
from gazeserver.cli.session_options import monitor_port_option


@click.command()
@click.argument("host", default="127.0.0.1")
@monitor_port_option
@key_option
@folder_option
@click.option("--width", type=click.IntRange(320, 3840), default=960, help="Of the window, in px.")
@click.option("--screen", type=click.IntRange(0), default=0, help="Which screen to open it on.")
def command(
    host: str, monitor_port: int, key: Path | None, folder: Path | None, width: int, screen: int
) -> None:
    """Watch the participant's screen, with gaze and AOIs.

    Open it before the session: a new window takes the keyboard, which pauses one. HOST is
    for a session on another machine, started there with --listen.
    """
    from gazeserver.app.remote.monitoring import watch
    from protocol.door import find_key

    watch(host, monitor_port, find_key(key, "listen", host), folder, width, screen)
