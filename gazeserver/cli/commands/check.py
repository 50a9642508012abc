from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, note, print_json
from protocol.errors import InputError, SessionError

if TYPE_CHECKING:
    from gazeserver.rig_file import RigFile

_PATH = click.Path(path_type=Path)


@click.command()
@click.option("--rig", type=_PATH, default="rig.toml", help="The rig file.")
@click.option("--out", type=_PATH, default=".", help="Where sessions will be kept.")
@click.option("--no-tracker", is_flag=True, help="For a rig without an EyeLink.")
@click.option("--photodiode", is_flag=True, help="Run the eye-to-photon test instead.")
@click.option(
    "--patch",
    type=click.Choice(["top", "middle", "bottom"], case_sensitive=False),
    default="middle",
    help="Where at the left edge the photodiode sits.",
)
@click.option("--seconds", type=Between(1, 3600), default=60.0, help="That test's length.")
@json_option
def command(
    rig: Path,
    out: Path,
    no_tracker: bool,
    photodiode: bool,
    patch: str,
    seconds: float,
    as_json: bool,
) -> None:
    """Test the rig before a participant comes."""
    from gazeserver.eyelink.library import import_pylink
    from gazeserver.rig_file import read_rig

    if not photodiode:
        _check(read_rig(rig), out, not no_tracker, as_json)
    elif no_tracker:
        raise InputError("The photodiode test needs a tracker. Leave out --no-tracker.")
    else:
        import_pylink()
        _photodiode(read_rig(rig), patch, seconds, as_json)


def _check(rig: "RigFile", out: Path, has_tracker: bool, as_json: bool) -> None:
    from gazeserver.app.rig.checking import check_rig

    note("Testing the rig. This takes about ten seconds.")
    verdicts = check_rig(rig, out, has_tracker)
    failed = [verdict.name for verdict in verdicts if not verdict.passed]
    if as_json:
        checks = [asdict(each) | ({"mend": None} if each.passed else {}) for each in verdicts]
        print_json({"passed": not failed, "checks": checks})
    else:
        for each in verdicts:
            mark = click.style("pass", fg="green") if each.passed else click.style("FAIL", fg="red")
            click.echo(f"{mark}  {each.name}: {each.found}")
            if not each.passed:
                click.echo(f"      {each.mend}")
    if failed:
        raise SessionError(f"The rig fails on {', '.join(failed)}.")
    note("The rig passes.")


def _photodiode(rig: "RigFile", patch: str, seconds: float, as_json: bool) -> None:
    from gazeserver.app.rig.photodiode import run_photodiode_test
    from gazeserver.cli.status import status_line

    with status_line() as status:
        result = run_photodiode_test(rig, patch, seconds, [status])
    if not result["jumps"] + result["losses"]:
        raise SessionError("Gaze never jumped or was lost, so there is nothing to report.")
    if as_json:
        print_json(result)
        return
    refresh = "paced by a timer, not a monitor" if result["paced"] else "vertical sync"
    click.echo(
        "The patch turned white on {jumps} jumps and {losses} losses; {late} late.\n"
        "Camera to this PC, by SR Research's figures: {link_delay_ms:g} ms\n".format(**result)
        + "Sample to flip, measured: median {p50:.2f} ms, 99th percentile {p99:.2f}, "
        "longest {max:.2f}".format(**result["sample_to_flip_ms"])
        + f" ({refresh})\nThe rest of what the oscilloscope shows is the screen's."
    )
