"""Gathers what the report shows, and fills in its template."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gazeserver.paradigm.outline import first_difference
from gazeserver.report import overview
from gazeserver.report.quality import WINDOW_MS, Quality
from gazeserver.report.templating import template
from gazeserver.report.trial import TrialView
from gazeserver.session import files
from gazeserver.session.history import History
from gazeserver.session.tables import Session
from protocol.errors import InputError
from protocol.serving import CLIENT_DISPLAY

_MOST_ROWS = 60


def number(value: Any, places: int = 0) -> str:
    return "–" if value is None or value != value else f"{value:,.{places}f}"


def plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if value == value else "–"
    return "–" if value is None else str(value)


def _tracker_events(history: History, kind: str) -> list[dict[str, Any]]:
    return [e | {"segment": s.number} for s in history.sittings for e in s.tracker_events(kind)]


def _trial_views(history: History, quality: Quality) -> list[TrialView]:
    views = []
    for sitting in history.sittings:
        samples = history.samples(sitting)
        time_ns = samples["time_ns"].copy()
        for attempt in sitting.attempts:
            first, last = np.searchsorted(time_ns, [attempt.start_ns, attempt.end_ns])
            quality.add(attempt, samples[first:last])
            views.append(TrialView(sitting, attempt, samples[first:last]))
    return views


def render(
    session: Session, timing: Mapping[str, Any], on_trial: Callable[[], None]
) -> Iterator[str]:
    """`timing` is the summary that `run` prints."""
    history = session.history
    rig = history.sittings[0].rig
    quality = Quality(rig.screen)
    views = _trial_views(history, quality)
    page = template(__package__, "templates", "page.html.j2", number=number, plain=plain)
    page.environment.globals["most_rows"] = _MOST_ROWS  # For the macros too.

    def counted_views() -> Iterator[TrialView]:
        for view in views:
            yield view
            on_trial()

    changes, steps = session.changes, session.steps
    kinds = "tracker", "validation", "rig_check", "warning"
    return page.generate(
        session=session,
        history=history,
        rig=rig,
        timing=timing,
        is_virtual=any(each.is_virtual for each in history.sittings),
        is_paced=any(each.rig.display.paced for each in history.sittings),
        is_on_screen=all(
            each.segment.conditions["setup"]["display"] == "window" for each in history.sittings
        ),
        is_served=rig.display.description == CLIENT_DISPLAY,
        practice=int(session.trials.practice.sum()),
        broken=[view for view in views if not view.attempt.finished],
        views=counted_views(),
        quality=quality,
        window_ms=WINDOW_MS,
        tracker={kind: _tracker_events(history, kind) for kind in kinds},
        late=changes[changes.late].astype({"trial": float}).to_dict("records"),
        changed_since=files.some_of(
            files.changed_since(history, history.sittings[-1].segment.folder)
        ),
        changed_during=files.some_of(files.changed_during(history)),
        edits=[
            (number, difference)
            for number, (was, now) in enumerate(pairwise(history.segments.values()), 2)
            if now.start.finished_trials and was.outline and now.outline
            if (difference := first_difference(was.outline, now.outline))
        ],
        steps=len(steps),
        flagged=steps[steps.flagged].astype({"trial": float}).to_dict("records"),
        ledger=overview.mean_ledger(session),
        earnings=overview.earnings(session),
        latency_chart=overview.latency_chart(session, timing["refresh_hz"]),
        loss_chart=overview.loss_chart(quality),
        staircase_charts=overview.staircase_charts(session),
        psychometric_chart=overview.psychometric_chart(session),
    )


def write_page(pieces: Iterator[str], path: Path) -> None:
    """An earlier report stays whole until the new one is."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror}). Name another file with --out."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()
