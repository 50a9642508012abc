from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gazeserver.cli.attending import monitor_port_option, run_and_report
from gazeserver.cli.display_options import display_options
from gazeserver.cli.output import json_option, note
from gazeserver.cli.outside_options import outside_options
from gazeserver.cli.recording_options import (
    faults_option,
    recording_options,
    skip_gaps_option,
    speed_option,
)
from protocol.errors import InputError

if TYPE_CHECKING:
    from gazeserver.app.displays import DisplayOptions
    from gazeserver.app.job import Job
    from replay.options import ReadOptions


@click.command()
@click.argument("paradigm")
@click.option("--participant", required=True, metavar="ID", help="The participant's ID.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The session's folder.")
@click.option("--gaze", metavar="SOURCE", help="eyelink, mouse, sim, none, or a recording.")
@click.option("--rig", type=click.Path(path_type=Path), help="The rig file.  [default: rig.toml]")
@click.option("--accept-rig", is_flag=True, help="Start although the rig fails; it goes on record.")
@click.option("--trials", type=click.IntRange(1, 100_000), help="This many, and no practice.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="By default a new one.")
@click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Change a setting.")
@click.option("--resume", is_flag=True, help="Go on with the session in that folder.")
@click.option(
    "--sim-bias",
    type=click.FloatRange(-1, 1),
    default=0.3,
    help="How much the simulated participant favours its first choice; 0 for not at all.",
)
@click.option(
    "--sim-policy",
    type=click.Choice(["confirmation", "economic"], case_sensitive=False),
    default="confirmation",
    help="How it shares its looking. In the economic model, --sim-bias is theta.",
)
@monitor_port_option
@display_options
@outside_options
@recording_options
@speed_option
@skip_gaps_option
@faults_option
@json_option
def command(
    paradigm: str,
    participant: str,
    out: Path,
    gaze: str | None,
    rig: Path | None,
    accept_rig: bool,
    trials: int | None,
    seed: int | None,
    assignments: tuple[str, ...],
    resume: bool,
    sim_bias: float,
    sim_policy: str,
    monitor_port: int,
    display: "DisplayOptions",
    adapt: Callable[["Job"], "Job"],
    read_options: "ReadOptions",
    speed: float,
    skip_gaps: bool,
    faults: str,
    as_json: bool,
) -> None:
    """Run a session.

    PARADIGM is a .py file, kaanders-exp1, kaanders-exp2-free or kaanders-exp2-fixed.
    """
    from gazeserver.app.policies import policy_named
    from gazeserver.app.running import Request, Run
    from gazeserver.paradigm.loading import parse_assignments

    if paradigm == "serve":
        raise InputError("serve is no paradigm. Use `gazeserver serve`.")
    run = Run(
        Request(
            paradigm=paradigm,
            participant=participant,
            gaze=gaze,
            settings=parse_assignments(assignments),
            trials=trials,
            seed=seed,
            rig=rig,
            accept_rig=accept_rig,
            display=display,
            policy=policy_named(sim_policy, sim_bias),
            read_options=read_options,
            speed=speed,
            skip_gaps=skip_gaps,
            faults=faults,
            adapt=adapt,
        )
    )
    if advice := run.advice():
        note(advice)
    run_and_report(run, out, resume, monitor_port, as_json)
