"""What commands print. Results go to standard output; notes and progress to standard error."""

import json
from collections.abc import Mapping

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


def note(text: str) -> None:
    click.echo(text, err=True)
