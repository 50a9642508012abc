from pathlib import Path

import click

from gazeserver.cli.output import json_option, print_json


@click.command()
@click.argument("file", type=click.Path(path_type=Path), default="rig.toml")
@json_option
def command(file: Path, as_json: bool) -> None:
    """Write a commented rig.toml to fill in."""
    from gazeserver.rig_file import write_template

    write_template(file)
    if as_json:
        print_json({"rig": str(file)})
    else:
        click.echo(f"Wrote {file}. Measure the screen and the viewing distance, and fill them in.")
        click.echo("Then test the rig with `gazeserver check`.")
