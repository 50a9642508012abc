"""The options of every command that has a display."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from gazeserver.cli.numbers import Between
from gazeserver.cli.output import note

if TYPE_CHECKING:
    from gazeserver.app.driving.displays import DisplayOptions

# Each is named after its field of `DisplayOptions`.
_OPTIONS = {
    "display": click.option(
        "--display",
        type=click.Choice(["window", "virtual"], case_sensitive=False),
        help="A window (the default), or the same frame logic without one.",
    ),
    "fullscreen": click.option("--fullscreen", is_flag=True, help="Fill the screen."),
    "refresh_hz": click.option(
        "--refresh",
        "refresh_hz",
        metavar="HZ",
        type=Between(20, 1000),
        help="The refresh rate of a display without vertical sync.  [default: 60]",
    ),
    "immediate": click.option(
        "--immediate", is_flag=True, help="Flip as soon as a change arrives (variable refresh)."
    ),
    "fast": click.option("--fast", is_flag=True, help="Virtual time, as fast as the machine goes."),
}


def display_options(
    command: Callable[..., Any], is_live: Callable[[dict[str, Any]], bool] = lambda values: True
) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as one `display: DisplayOptions`.

    Where `is_live` says so of the command's values, its child processes are started at once.
    """

    @functools.wraps(command)
    def gathered(**values: Any) -> Any:
        from gazeserver.app.driving.child import LOOP, RENDERER, head_start

        if is_live(values) and not values["fast"]:
            click.get_current_context().with_resource(head_start(LOOP, RENDERER))
        from gazeserver.app.driving.displays import DisplayOptions

        display = DisplayOptions(**{name: values.pop(name) for name in _OPTIONS})
        return command(display=display, **values)

    return functools.reduce(lambda inner, add: add(inner), reversed(_OPTIONS.values()), gathered)


def or_virtual(display: "DisplayOptions") -> "DisplayOptions":
    """For commands that need no window: without a desktop they take the virtual display."""
    from gazeserver.app.driving.displays import has_desktop

    if display.display or display.fast or has_desktop():
        return display
    note("There is no display here, so this runs on the virtual one, in real time.")
    return replace(display, display="virtual")
