from typing import TYPE_CHECKING

import click

from gazeserver.cli.display_options import display_options, or_virtual
from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, note, print_json
from protocol.limits import MAX_AOIS

if TYPE_CHECKING:
    from gazeserver.app.driving.displays import DisplayOptions


@click.command()
@click.option("--seconds", type=Between(2, 3600), default=20, help="Of gaze to play.")
@click.option("--aois", type=click.IntRange(1, MAX_AOIS), default=2, help="How many AOIs.")
@display_options
@json_option
def command(seconds: float, aois: int, display: "DisplayOptions", as_json: bool) -> None:
    """Measure latency by stage, and the kernels, on this machine."""
    from gazeserver.app.driving.tally import describe_timing
    from gazeserver.app.rig.bench import time_kernels, time_loop

    if display.fast:
        raise click.UsageError("bench measures real time. Leave out --fast.")
    display = or_virtual(display)
    note(f"Measuring for about {1.2 * seconds + 5:.0f} seconds. Leave the machine alone meanwhile.")
    result = time_loop(seconds, aois, display) | {"kernel_us_per_sample": time_kernels()}
    if as_json:
        print_json(result)
        return
    for title, rows in (
        ("ms", result["stages_ms"]),
        ("µs a sample, by AOIs", result["kernel_us_per_sample"]),
    ):
        click.echo(f"{title:<22}" + "".join(f"{name:>18}" for name in next(iter(rows.values()))))
        for name, row in rows.items():
            click.echo(f"{name:<22}" + "".join(f"{value:>18.3f}" for value in row.values()))
        click.echo()
    click.echo("\n".join(describe_timing(result)))
