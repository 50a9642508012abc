"""`gazeserver analyze`: from sessions, or the authors' tables, to the study's results."""

import re
from pathlib import Path
from typing import Any, Literal

import click

from gazeserver.cli.analysing import jobs_option, require_extra
from gazeserver.cli.numbers import Between
from gazeserver.cli.output import json_option, note, print_json
from protocol.errors import InputError

HEADLINES = ("accuracy_gain", "sampling_bias", "bias_growth", "glam_gamma")


@click.command()
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH..."
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the report, tables and figures.",
)
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["behaviour", "regressions", "glam"], case_sensitive=False),
    help="Run just this part. May be repeated.",
)
@click.option(
    "--glam",
    type=click.Choice(["bayes", "ml"]),
    default="bayes",
    help="Fit GLAM by Bayesian sampling, or quickly by maximum likelihood.",
)
@click.option(
    "--exclude", multiple=True, metavar="ID,ID", help="Also leave out these participants."
)
@click.option("--keep-all", is_flag=True, help="Apply none of the study's exclusion rules.")
@click.option(
    "--top-rating",
    type=Between(1, 100),
    help="Lowest confidence that counts as the top.  [default: 100 by keys, 95 by gaze]",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For sampling and simulation.")
@jobs_option
@json_option
def command(
    paths: tuple[Path, ...],
    out: Path,
    only: tuple[str, ...],
    glam: Literal["bayes", "ml"],
    exclude: tuple[str, ...],
    keep_all: bool,
    top_rating: float | None,
    seed: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run the analyses of the built-in study (Kaanders 2022).

    Each PATH is a session folder, one of the authors' tables, or a folder of either.
    """
    require_extra()
    from gazeserver.analysis.exclusions import Screening
    from gazeserver.analysis.pipeline import Options, analyse
    from gazeserver.analysis.report import by_reason, require_writable, write_results
    from gazeserver.cli.progress import progress_bars

    names = tuple(name for name in re.split(r"\s*,\s*", ",".join(exclude).strip()) if name)
    options = Options(only, Screening(not keep_all, top_rating, names), glam, seed, jobs or -1)
    require_writable(out)
    with progress_bars() as progress:
        analysis = analyse(paths, options, progress)
    if not any(findings.has_results for findings in analysis.experiments):
        reasons = by_reason(analysis.summary()["skipped"])
        raise InputError(f"No analysis could run. {' '.join(reasons)}")
    page = write_results(analysis, out)
    summary = analysis.summary()

    for text in summary["notes"]:
        note(text)
    for reason, skipped in by_reason(summary["skipped"]).items():
        more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
        note(f"{reason} Not run: {', '.join(skipped[:3])}{more}.")
    _note_failed_fits(summary)
    if as_json:
        print_json(summary | {"report": str(page)})
    else:
        _print_headlines(summary)
        click.echo(f"Report: {page}")


def _note_failed_fits(summary: dict[str, Any]) -> None:
    failed = [name for name, model in summary["models"].items() if not model["converged"]]
    for condition in ("free", "fixed"):
        names = (summary["glam"] or {}).get(condition, {}).get("unconverged", [])
        failed += [f"GLAM of {name} ({condition})" for name in names]
    if failed:
        note(f"These fits did not converge: {', '.join(failed)}.")


def _print_headlines(summary: dict[str, Any]) -> None:
    for study, prefix in zip(summary["experiments"], ("", "exp2_"), strict=False):
        excluded = sum(len(rule["participants"]) for rule in study["exclusions"])
        click.echo(
            f"Experiment {study['experiment']}, {study['source']}: {study['participants']} "
            f"participants ({excluded} excluded), {study['trials']} trials"
        )
        for name in HEADLINES:
            if test := summary["tests"].get(prefix + name):
                click.echo(
                    f"  {test['about']}: {test['means'][0]:.4g} and {test['means'][1]:.4g}, "
                    f"t({test['df']}) = {test['t']:.2f}, p = {test['p']:.2g}"
                )
        terms = summary["models"].get(f"{prefix}change_of_mind", {}).get("terms", {})
        for name, words in (("z_bias", "sampling bias"), ("z_bias:fixed", "sampling bias × fixed")):
            if (term := terms.get(name)) and term["z"] is not None:
                click.echo(
                    f"  Change of mind on {words}: {term['estimate']:.3f}, "
                    f"z = {term['z']:.2f}, p = {term['p']:.2g}"
                )
