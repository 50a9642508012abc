from pathlib import Path
from typing import TYPE_CHECKING

import click

from gazeserver.cli.display_options import display_options
from gazeserver.cli.output import json_option, note, print_json
from gazeserver.cli.recording_options import recording_options
from protocol.errors import SessionError

if TYPE_CHECKING:
    from gazeserver.app.displays import DisplayOptions
    from replay.options import ReadOptions


@click.command()
@click.argument("paradigm")
@click.option("--participant", required=True, metavar="ID", help="The participant's ID.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The session's folder.")
@click.option("--gaze", metavar="SOURCE", help="eyelink, mouse, sim, none, or a recording.")
@click.option("--rig", type=click.Path(path_type=Path), help="The rig file.  [default: rig.toml]")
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
@display_options
@recording_options
@json_option
def command(
    paradigm: str,
    participant: str,
    out: Path,
    gaze: str | None,
    rig: Path | None,
    trials: int | None,
    seed: int | None,
    assignments: tuple[str, ...],
    resume: bool,
    sim_bias: float,
    display: "DisplayOptions",
    read_options: "ReadOptions",
    as_json: bool,
) -> None:
    """Run a session.

    PARADIGM is a .py file, kaanders-exp1, kaanders-exp2-free or kaanders-exp2-fixed.
    """
    from gazeserver.app.running import Request, Run
    from gazeserver.app.tally import describe_timing
    from gazeserver.cli.status import status_line
    from gazeserver.paradigm.loading import parse_assignments
    from replay.participant.policy import ConfirmationBias

    run = Run(
        Request(
            paradigm=paradigm,
            participant=participant,
            gaze=gaze,
            settings=parse_assignments(assignments),
            trials=trials,
            seed=seed,
            rig=rig,
            display=display,
            policy=ConfirmationBias(sim_bias),
            read_options=read_options,
        )
    )
    if advice := run.advice():
        note(advice)
    with status_line() as status:
        finished = run.into(out, resume, [status])
    if finished.reason:
        raise SessionError(f"{finished.reason} Finished trials are in {out}; go on with --resume.")
    timing = status.summary()
    if as_json:
        print_json({"session": str(out), "summary": finished.summary, **timing})
        return
    click.echo("\n".join(describe_timing(timing)))
    for name, value in finished.summary.items():
        click.echo(f"{name}: {value}")
    click.echo(f"The session is in {out}.")
