"""The options of the commands that store a session."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from protocol.ports import DEFAULT_PORT


def _named(context: click.Context, _: click.Parameter, text: str) -> str:
    """An unset variable in a script leaves an option empty."""
    if not text.strip() or not text.isprintable():
        raise click.BadParameter("it is empty, or holds a character that cannot be printed.")
    return text.strip()


set_option = click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Change a setting."
)
monitor_port_option = click.option(
    "--monitor-port",
    type=click.IntRange(1024, 65535),
    default=DEFAULT_PORT + 2,  # The server for other programs has those around it.
    help="The port between a session and `gazeserver monitor`.",
)
_OPTIONS = [
    click.option(
        "--participant", required=True, metavar="ID", callback=_named, help="The participant's ID."
    ),
    click.option(
        "--out",
        required=True,
        metavar="DIR",
        callback=lambda *given: Path(_named(*given)),
        type=click.Path(file_okay=False),
        help="The session's folder.",
    ),
    click.option(
        "--rig", type=click.Path(path_type=Path), help="The rig file.  [default: rig.toml]"
    ),
    click.option(
        "--accept-rig", is_flag=True, help="Start although the rig fails; it goes on record."
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="By default a new one."
    ),
    set_option,
    click.option("--resume", is_flag=True, help="Go on with the session in that folder."),
    monitor_port_option,
]


def session_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return functools.reduce(lambda inner, add: add(inner), reversed(_OPTIONS), command)
