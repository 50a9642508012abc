"""`gazeserver power`: how often studies of a given size find the effects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

from gazeserver.cli.analysing import jobs_option, require_extra
from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, print_json
from gazeserver.cli.session_options import set_option
from protocol.errors import InputError


@click.command()
@click.option("--experiment", type=click.IntRange(1, 2), default=2, help="1 by keys, 2 by gaze.")
@click.option(
    "--participants",
    type=click.IntRange(2, 1000),
    multiple=True,
    default=[18],
    help="The size of a study. Repeat it to compare sizes.",
)
@click.option(
    "--studies", type=click.IntRange(1, 100_000), default=20, help="How many to simulate."
)
@click.option("--trials", type=click.IntRange(1, 10_000), help="This many a session; no practice.")
@set_option
@click.option(
    "--sim-policy",
    "policy",
    type=click.Choice(["confirmation", "economic"]),
    default="confirmation",
    help="How simulated participants share out their looking.",
)
@click.option(
    "--sim-bias",
    "bias",
    type=Between(-1, 1),
    default=0.11,
    help="Their mean bias towards the first choice; for the economic model, its theta.",
)
@click.option(
    "--sim-bias-sd",
    "bias_sd",
    type=Between(0, 1),
    default=0.14,
    help="How much that differs between them.",
)
@click.option(
    "--alpha",
    type=Between(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="The two-sided significance level.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Another gives other studies.")
@click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@jobs_option
@json_option
def command(
    assignments: tuple[str, ...], dask: str | None, jobs: int | None, as_json: bool, **design: Any
) -> None:
    """Simulate studies, and count how often each effect is found."""
    require_extra()
    from gazeserver.app.sessions.power import PowerPlan, simulate_power
    from gazeserver.cli.progress import progress_bars
    from gazeserver.paradigm.loading import parse_assignments

    plan = PowerPlan(settings=parse_assignments(assignments), **design)
    with _workers(dask), progress_bars() as progress:
        rows = simulate_power(plan, jobs or -1, progress)
    if as_json:
        print_json({"plan": asdict(plan), "power": [asdict(row) for row in rows]})
        return
    click.echo(f"Of {plan.studies} simulated studies of Experiment {plan.experiment}:")
    click.echo("participants  effect                power  95% interval  opposite  untested")
    for row in rows:
        interval = "{:.0%} to {:.0%}".format(*row.interval)
        click.echo(
            f"{row.participants:12}  {row.effect:20}{row.power:7.0%}{interval:>14}"
            f"{row.opposite:10}{row.untested:10}"
        )


@contextmanager
def _workers(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)  # type: ignore[no-untyped-call]
    except ImportError:
        raise InputError("--dask needs Dask. Run: pip install distributed") from None
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Give its address as tcp://HOST:PORT."
        ) from None
    with client, parallel_config("dask"):
        yield
