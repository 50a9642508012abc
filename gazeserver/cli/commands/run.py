from pathlib import Path
from typing import Any

import click

from gazeserver.cli.attending import run_and_report
from gazeserver.cli.display_options import display_options
from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, note
from gazeserver.cli.outside_options import outside_options
from gazeserver.cli.recording_options import (
    faults_option,
    recording_options,
    skip_gaps_option,
    speed_option,
)
from gazeserver.cli.session_options import session_options
from protocol.errors import InputError


@click.command()
@click.argument("paradigm")
@session_options
@click.option(
    "--accept-edits",
    is_flag=True,
    help="Resume although plans or pictures have changed; it goes on record.",
)
@click.option("--gaze", metavar="SOURCE", help="eyelink, mouse, sim, none, or a recording.")
@click.option("--trials", type=click.IntRange(1, 100_000), help="This many, and no practice.")
@click.option(
    "--sim-bias",
    type=Between(-1, 1),
    default=0.3,
    help="How much the simulated participant favours its first choice; 0 for not at all.",
)
@click.option(
    "--sim-policy",
    type=click.Choice(["confirmation", "economic"], case_sensitive=False),
    default="confirmation",
    help="How it shares its looking. In the economic model, --sim-bias is theta.",
)
@display_options
@outside_options
@recording_options
@speed_option
@skip_gaps_option
@faults_option
@json_option
def command(
    out: Path,
    assignments: tuple[str, ...],
    resume: bool,
    sim_bias: float,
    sim_policy: str,
    monitor_port: int,
    as_json: bool,
    **asked: Any,
) -> None:
    """Run a session.

    PARADIGM is a .py file, kaanders-exp1, kaanders-exp2-free or kaanders-exp2-fixed.
    """
    from gazeserver.app.sessions.policies import policy_named
    from gazeserver.app.sessions.request import Request
    from gazeserver.app.sessions.running import Run
    from gazeserver.paradigm.loading import parse_assignments

    if asked["paradigm"] == "serve":
        raise InputError("serve is no paradigm. Use `gazeserver serve`.")
    settings, policy = parse_assignments(assignments), policy_named(sim_policy, sim_bias)
    run = Run(Request(settings=settings, policy=policy, **asked))
    if advice := run.advice():
        note(advice)
    run_and_report(run, out, resume, monitor_port, as_json)
