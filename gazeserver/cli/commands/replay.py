"""`gazeserver replay`: recordings through the loop."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gazeserver.cli.display_options import display_options
from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, note, print_json
from gazeserver.cli.recording_options import (
    faults_option,
    recording_options,
    skip_gaps_option,
    speed_option,
)
from protocol.errors import InputError

if TYPE_CHECKING:
    from gazeserver.app.playback.dwell_table import FileDwell
    from gazeserver.app.playback.replaying import Replay
    from replay.options import ReadOptions

_DURATION: dict[str, Any] = {"metavar": "MS", "type": Between(0, 60_000)}


def _is_for_a_table(files: tuple[Path, ...], out: Path | None) -> bool:
    return bool(out) or len(files) > 1


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--aois",
    "aoi_path",
    required=True,
    type=click.Path(path_type=Path),
    help="A table with name,left,top,right,bottom, or an .ias file.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write a CSV table of dwell for each file, trial and AOI.",
)
@click.option("--jobs", type=click.IntRange(1, 256), help="Files at a time.  [default: the cores]")
@speed_option
@skip_gaps_option
@faults_option
@click.option(
    "--blink-grace",
    "blink_grace_ms",
    help="How long a patch outlasts lost gaze.  [default: 150]",
    **_DURATION,
)
@click.option("--visit", "visit_ms", help="The shortest visit or exit.  [default: 50]", **_DURATION)
@partial(display_options, is_live=lambda given: not _is_for_a_table(given["files"], given["out"]))
@recording_options
@json_option
def command(
    files: tuple[Path, ...],
    out: Path | None,
    jobs: int | None,
    read_options: "ReadOptions",
    as_json: bool,
    **settings: Any,
) -> None:
    """Play a recording through the live loop.

    Each AOI shows a patch while gaze is in it. With --out or several FILES, all are played on
    virtual time and make one table of dwell.
    """
    from gazeserver.app.playback.replaying import Replay

    how = Replay(options=read_options, **{k: v for k, v in settings.items() if v is not None})
    if _is_for_a_table(files, out):
        _tabulate(files, how, out, jobs, as_json)
    else:
        _play(files[0], how, as_json)


def _play(file: Path, how: "Replay", as_json: bool) -> None:
    from gazeserver.app.driving.tally import describe_timing
    from gazeserver.app.playback.replaying import replay_prepared
    from gazeserver.cli.status import status_line

    recording, plan = how.prepare(file)  # It may show progress of its own.
    with status_line() as status:
        result = replay_prepared(recording, plan, how, [status])
    if as_json:
        print_json(result)
        return
    width = max(len(name) for name in ("AOI", *result["aois"])) + 2
    click.echo(f"{'AOI':<{width}}{'looked ms':>12}{'shown ms':>12}{'seen ms':>12}{'visits':>8}")
    for name, row in result["aois"].items():
        times = "".join(f"{row[f'{each}_ms']:>12.1f}" for each in ("looked", "shown", "seen"))
        click.echo(f"{name:<{width}}{times}{row['visits']:>8}")
    click.echo(f"Time without gaze, pauses included: {result['no_gaze_ms']:.1f} ms")
    click.echo("\n".join(describe_timing(result)))


def _tabulate(
    files: tuple[Path, ...], how: "Replay", out: Path | None, jobs: int | None, as_json: bool
) -> None:
    from gazeserver.app.playback.dwell_table import (
        check_writable,
        dwell_of_files,
        save_table,
        write_table,
    )
    from gazeserver.cli.progress import progress_bars

    if out:
        check_writable(out)
    finished: list[FileDwell] = []
    with progress_bars() as advance:

        def count(result: "FileDwell") -> None:
            finished.append(result)
            advance("Files", len(finished), len(set(files)))

        results = dwell_of_files(files, how, jobs, count)
    rows = [row for result in results for row in result.rows]
    failed = {str(result.path): result.error for result in results if result.error}
    notes = {str(result.path): result.notes for result in results if result.notes}
    if len(results) == 1 and failed:
        raise InputError(results[0].error)
    for line in [f"{file}: {text}" for file in notes for text in notes[file]] + [*failed.values()]:
        note(line)
    if out and rows:
        save_table(rows, out)
    if as_json:
        print_json({"files": len(results), "failed": failed, "notes": notes, "rows": rows})
    elif not out:
        write_table(rows, sys.stdout)
    elif rows:
        click.echo(f"{len(rows)} rows are in {out}.")
    if failed:
        raise InputError(f"{len(failed)} of {len(results)} files were left out, as said above.")
