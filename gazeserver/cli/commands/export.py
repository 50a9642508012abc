from pathlib import Path

import click

from gazeserver.cli.output import json_option, print_json


@click.command()
@click.argument("folder", metavar="SESSION", type=click.Path(path_type=Path))
@click.option(
    "--bids",
    required=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="A new folder, or a data set to add to.",
)
@click.option("--subject", metavar="LABEL", help="[default: the ID's letters and digits]")
@click.option("--session", "visit", metavar="LABEL", help="For a data set with ses- folders.")
@click.option("--task", metavar="LABEL", help="[default: the paradigm's name]")
@json_option
def command(
    folder: Path,
    bids: Path,
    subject: str | None,
    visit: str | None,
    task: str | None,
    as_json: bool,
) -> None:
    """Write a session as BIDS: gaze, events and trials."""
    from dataclasses import asdict

    from gazeserver.cli.progress import working
    from gazeserver.session.bids.export import export
    from gazeserver.session.tables import load

    with working("Exporting", "files") as advance:
        done = export(load(folder), bids, subject, visit, task, advance)
    if as_json:
        print_json({"bids": str(bids), **asdict(done)})
        return
    for name in done.already_there:
        click.echo(f"Exported before, and left as it is: {name.removesuffix('_beh.json')}")
    click.echo(f"Wrote {len(done.written)} files for {done.subject} in {bids}.")
