"""What `analyze` and `power` share: the check for their extra, and `--jobs`."""

from importlib.util import find_spec

import click

from protocol.errors import InputError

EXTRA_MODULES = ("arviz_stats", "emcee", "glmm", "matplotlib", "scipy")

jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Processes to use.  [default: one for each core]"
)


def require_extra() -> None:
    if not all(find_spec(name) for name in EXTRA_MODULES):
        raise InputError(
            'This command needs the analysis extra. In the checkout, run: pip install ".[analysis]"'
        )
