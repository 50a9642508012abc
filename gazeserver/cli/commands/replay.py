from pathlib import Path
from typing import TYPE_CHECKING

import click

from gazeserver.cli.display_options import display_options
from gazeserver.cli.output import json_option, print_json
from gazeserver.cli.recording_options import recording_options

if TYPE_CHECKING:
    from gazeserver.app.displays import DisplayOptions
    from replay.options import ReadOptions


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--aois", required=True, type=click.Path(path_type=Path), help="A table or .ias.")
@display_options
@recording_options
@json_option
def command(
    file: Path, aois: Path, display: "DisplayOptions", read_options: "ReadOptions", as_json: bool
) -> None:
    """Play a recording through the live loop, showing a patch in each AOI while gaze is in it."""
    from gazeserver.app.replaying import replay
    from gazeserver.app.tally import describe_timing
    from gazeserver.cli.status import status_line

    with status_line() as status:
        result = replay(file, aois, read_options, display, [status])
    if as_json:
        print_json(result)
        return
    click.echo(f"{'AOI':<16}{'looked ms':>12}{'shown ms':>12}{'seen ms':>12}{'visits':>8}")
    for name, row in result["aois"].items():
        times = "".join(f"{row[f'{each}_ms']:>12.1f}" for each in ("looked", "shown", "seen"))
        click.echo(f"{name:<16}{times}{row['visits']:>8}")
    click.echo("\n".join(describe_timing(result)))
