"""The options of every command that reads a recording."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from gazeserver.cli.numbers import Between
from protocol.limits import MAX_SIDE_PX

Command = Callable[..., Any]

_MAX_BLOCK = 1_000_000


def _screen(context: click.Context, _: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    size = re.fullmatch(r"\s*(\d{1,5})\s*[x×*,]\s*(\d{1,5})\s*", text.lower())
    if not size or not all(1 <= int(side) <= MAX_SIDE_PX for side in size.groups()):
        raise click.BadParameter(f"give pixels as in 1024x768, each side up to {MAX_SIDE_PX}.")
    return int(size[1]), int(size[2])


def _blocks(context: click.Context, _: click.Parameter, texts: tuple[str, ...]) -> tuple[int, ...]:
    numbers: set[int] = set()
    for entry in (entry for text in texts for entry in text.split(",")):
        ends = re.fullmatch(r"\s*(\d{1,7})\s*(?:-\s*(\d{1,7})\s*)?", entry)
        first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not 1 <= first <= last <= _MAX_BLOCK:
            raise click.BadParameter("give numbers from 1, as in 3 or 1,4-6.")
        numbers.update(range(first, last + 1))
    return tuple(sorted(numbers))


def _columns(
    context: click.Context, _: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    pairs = [pair for text in texts for pair in re.split(r",(?=\s*\w+\s*=)", text)]
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give ROLE=NAME or ROLE=NUMBER, as in x=GazeX or time=1.")
    return tuple((r.strip().lower(), n.strip()) for r, n in (pair.split("=", 1) for pair in pairs))


def _choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


# Each is named after its field of `ReadOptions`.
_READING = {
    ("--screen", "screen_px"): {
        "metavar": "WxH",
        "callback": _screen,
        "help": "The screen in pixels, where the file gives none.",
    },
    ("--eye", "eye"): {
        "type": _choice("left", "right", "both"),
        "default": "both",
        "help": "The eye to use. Both gives the mean of those that are valid.",
    },
    ("--block", "blocks"): {
        "metavar": "N",
        "multiple": True,
        "callback": _blocks,
        "help": "Only these blocks, as in 3 or 1,4-6.",
    },
    ("--from", "from_message"): {
        "metavar": "WORDS",
        "help": "Only the spans that start at a message with these words.",
    },
    ("--to", "to_message"): {
        "metavar": "WORDS",
        "help": "End each span at the next message with these words.",
    },
    ("--column", "columns"): {
        "metavar": "ROLE=NAME",
        "multiple": True,
        "callback": _columns,
        "help": "A table's column, by name or number, for time, trial, x, y, pupil or valid "
        "(the last four also as left_x and so on).",
    },
    ("--time-unit", "time_unit"): {
        "type": _choice("s", "ms", "us", "ns"),
        "help": "The unit of a table's time column.",
    },
    ("--coordinates", "coordinates"): {
        "type": _choice("pixels", "centered", "fraction"),
        "help": "A table's x and y: pixels from the top left, pixels from the centre with y up, "
        "or 0 to 1 from the top left.",
    },
    ("--lost-value", "lost_value"): {
        "type": float,
        "help": "The number that x and y both hold where gaze is lost.",
    },
}


def recording_options(command: Command) -> Command:
    """Adds the options, and passes them to the command as one `read_options: ReadOptions`."""

    @functools.wraps(command)
    def gathered(**values: Any) -> Any:
        from gazeserver.cli.progress import progress_bars
        from replay.options import ReadOptions

        given = {field: values.pop(field) for _, field in _READING}
        return command(read_options=ReadOptions(**given, progress=progress_bars), **values)

    decorated: Command = gathered
    for names, settings in reversed(_READING.items()):
        decorated = click.option(*names, **settings)(decorated)  # type: ignore[arg-type]
    return decorated


speed_option = click.option(
    "--speed",
    type=Between(0.01, 1000),
    default=1.0,
    help="Play a recording this many times as fast.",
)
skip_gaps_option = click.option(
    "--skip-gaps", is_flag=True, help="Leave out a recording's pauses between blocks or spans."
)
faults_option = click.option(
    "--faults",
    metavar="TEXT",
    default="",
    help="Spoil the gaze, as in blinks=15,dropouts=5x50,stalls=2x300,bursts=8,drift=20,noise=3,"
    "seed=1.",
)
