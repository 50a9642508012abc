"""Writes an analysis to a folder: tidy tables, figures, the numbers as JSON, and one HTML page."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from gazeserver.analysis.figures.gallery import draw_figures, economic_figure
from gazeserver.analysis.findings import Findings
from gazeserver.analysis.pipeline import Analysis
from gazeserver.report.templating import template
from gazeserver.session.sheet import cell
from protocol.errors import InputError


def require_writable(folder: Path) -> None:
    """Fails now rather than after the fits."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write into {existing}. Choose another --out.")


def write_results(analysis: Analysis, folder: Path) -> Path:
    """Returns the page's path. Files of the same names are replaced; no others are touched."""
    files: dict[str, str] = {}
    for findings in analysis.experiments:
        prefix = f"exp{findings.study.experiment}_"
        if not findings.study.trials.empty:
            draw_figures(findings, analysis.options.sections)
        files |= {f"figures/{prefix}{name}.svg": it.svg for name, it in findings.figures.items()}
        files |= {f"tables/{prefix}{name}.csv": _csv(table) for name, table in _tables(findings)}
    economic = economic_figure() if "behaviour" in analysis.options.sections else None
    if economic:
        files["figures/economic_model.svg"] = economic.svg
    files["results.json"] = json.dumps(analysis.summary(), indent=1)

    page = template(__package__, ".", "report.html.j2", base64=_base64, number=number, p=p_value)
    files["report.html"] = page.render(
        analysis=analysis,
        economic=economic,
        by_reason=by_reason,
        files=sorted(files),
        versions={name: version(name) for name in ("gazeserver", "glmm", "emcee")},
    )
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. If it is open in a "
            "spreadsheet, close it; otherwise choose another --out."
        ) from None
    return folder / "report.html"


def by_reason(skipped: Mapping[str, str]) -> dict[str, list[str]]:
    """What was skipped, grouped so that each reason is given once."""
    return {why: [name for name in skipped if skipped[name] == why] for why in skipped.values()}


def number(value: float | None, style: str = ".2f") -> str:
    return "–" if value is None or pd.isna(value) else format(value, style).replace("-", "−")


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, ".3f")


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()


def _tables(findings: Findings) -> Iterator[tuple[str, pd.DataFrame]]:
    yield from findings.tables.items()
    models = findings.models.items()
    records = {
        "exclusions": [
            asdict(rule) | {"participants": " ".join(rule.participants)}
            for rule in findings.exclusions
        ],
        "tests": [
            {"test": name, "about": test.about, "t": test.t, "df": test.df, "p": test.p}
            | {"first_mean": test.means[0], "second_mean": test.means[1]}
            for name, test in findings.tests.items()
        ],
        "models": [
            {"model": name, "formula": model.recipe.formula}
            | {key: getattr(model, key) for key in ("trials", "converged", "singular", "bic")}
            for name, model in models
        ],
        "coefficients": [
            {"model": name, "term": term, **asdict(values), "df": model.df}
            for name, model in models
            for term, values in model.terms.items()
        ],
    }
    yield from ((name, pd.DataFrame(rows)) for name, rows in records.items() if rows)


def _csv(table: pd.DataFrame) -> str:
    names = {name: table[name].map(cell) for name in table.columns if "participant" in name}
    return table.assign(**names).to_csv(index=False, float_format="%.10g", lineterminator="\n")
