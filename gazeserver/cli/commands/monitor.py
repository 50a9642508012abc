import click

from gazeserver.cli.attending import monitor_port_option


@click.command()
@monitor_port_option
@click.option("--width", type=click.IntRange(320, 3840), default=960, help="Of the window, in px.")
@click.option("--screen", type=click.IntRange(0), default=0, help="Which screen to open it on.")
def command(monitor_port: int, width: int, screen: int) -> None:
    """Watch the participant's screen, with gaze and AOIs.

    Open it before the session: a new window takes the keyboard, which pauses one.
    """
    from gazeserver.app.monitoring import watch

    watch(monitor_port, width, screen)
