"""The options for markers and second machines, and those that `run` and `serve` share for them."""

import functools
from collections.abc import Callable
from typing import Any

import click

from gazeserver.cli.output import note
from protocol.ports import DEFAULT_PORT

port_option = click.option(
    "--port",
    type=click.IntRange(1024, 65534),
    default=DEFAULT_PORT,
    help="The server's port for other programs. Gaze uses the next one.",
)
_OPTIONS = [
    click.option("--lsl", metavar="NAME", help="Send markers as an LSL stream of this name."),
    click.option("--ttl", metavar="PORT", help="Send markers' codes to a serial trigger box."),
    click.option("--ttl-ms", type=click.FloatRange(1, 200), default=10.0, help="A pulse's length."),
    click.option("--ttl-baud", type=click.IntRange(300), default=115_200, help="The port's speed."),
    click.option(
        "--listen",
        metavar="ADDRESS",
        help="Let a second machine draw, through this address of this one. It needs the key.",
    ),
    port_option,
]


def outside_options(command: Callable[..., Any], for_client: bool = False) -> Callable[..., Any]:
    """Adds the options, and passes them to a command with a `display` as one `adapt`."""

    @functools.wraps(command)
    def gathered(
        lsl: str | None,
        ttl: str | None,
        ttl_ms: float,
        ttl_baud: int,
        listen: str | None,
        port: int,
        display: Any = None,
        **values: Any,
    ) -> Any:
        from gazeserver.app.outside import DisplayElsewhere, Outside
        from gazeserver.markers import MarkerOptions
        from protocol.door import LOOPBACK, Door, keys_folder

        door = Door(listen or LOOPBACK, port, keys_folder()) if listen or for_client else None
        if door:
            display = DisplayElsewhere(**(vars(display) if display else {}))
        outside = Outside(MarkerOptions(lsl, ttl, ttl_ms, ttl_baud), door, for_client)
        outside.check(display)
        if listen:
            note(f"The second machine needs {keys_folder() / 'steer.key'}.")
        if listen and not for_client:
            note(f"Waiting a minute for `gazeserver render {listen} --port {port}` there.")
        return command(display=display, adapt=outside, **values)

    return functools.reduce(lambda inner, add: add(inner), reversed(_OPTIONS), gathered)
