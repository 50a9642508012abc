"""The options for markers and second machines, which `run` and `serve` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gazeserver.cli.numbers import Between
from gazeserver.cli.output import note
from protocol.ports import DEFAULT_PORT

port_option = click.option(
    "--port",
    type=click.IntRange(1024, 65532),
    default=DEFAULT_PORT,
    help="The first of the server's four ports for other programs.",
)
key_option = click.option(
    "--key", type=click.Path(path_type=Path), help="The key that was copied from the server."
)
folder_option = click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A second machine's copy of the paradigm's images and fonts.",
)
_OPTIONS = [
    click.option("--lsl", metavar="NAME", help="Send markers as an LSL stream of this name."),
    click.option("--ttl", metavar="PORT", help="Send markers' codes to a serial trigger box."),
    click.option("--ttl-ms", type=Between(1, 200), default=10.0, help="A pulse's length."),
    click.option("--ttl-baud", type=click.IntRange(300), default=115_200, help="The port's speed."),
    click.option(
        "--listen",
        metavar="ADDRESS",
        help="Admit second machines that have a key, at this address of this one.",
    ),
    port_option,
]
_FAR_RENDERER = click.option(
    "--far-renderer", is_flag=True, help="`gazeserver render` draws, on a second machine."
)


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
        far_renderer: bool = False,
        display: Any = None,
        **values: Any,
    ) -> Any:
        from gazeserver.app.driving.child import LOOP, head_start

        if for_client:  # For `run`, the display's options have done so.
            click.get_current_context().with_resource(head_start(LOOP))
        from gazeserver.app.remote.outside import DisplayElsewhere, Outside, Part
        from gazeserver.markers import MarkerOptions
        from protocol.door import LOOPBACK, Door, keys_folder

        if far_renderer and not listen:
            raise click.UsageError("--far-renderer needs --listen with this machine's address.")
        door = Door(listen or LOOPBACK, port, keys_folder())
        part: Part = "client" if for_client else "renderer" if far_renderer else None
        if part:
            display = DisplayElsewhere(**(vars(display) if display else {}))
        outside = Outside(MarkerOptions(lsl, ttl, ttl_ms, ttl_baud), door, part)
        outside.check(display)
        if listen:
            note(f"A second machine needs a key from {door.keys}.")
        if far_renderer:
            note(f"Waiting a minute for `gazeserver render {listen} --port {port}` there.")
        return command(display=display, adapt=outside, **values)

    options = _OPTIONS if for_client else [*_OPTIONS, _FAR_RENDERER]
    return functools.reduce(lambda inner, add: add(inner), reversed(options), gathered)
