import json

import numpy as np
import pytest

from gazeserver import load
from gazeserver.session.rows import TABLES
from protocol.errors import InputError
from tests.session.lab import edited, lab_run

KEY = ["segment", "scene"]


def test_the_ledger_follows_from_the_samples_the_aois_and_what_was_shown(resumed):
    session = load(resumed)
    samples, shown = session.samples, session.shown
    rows = session.ledger.merge(session.aois, on=[*KEY, "aoi"], suffixes=("", "_of_aoi"))
    rows = rows[rows.phase == "reveal"]
    assert len(rows) == 14 and rows.seen_ms.sum() > 1000
    for row in rows.itertuples():
        own = samples[(samples.segment == row.segment) & (samples.scene == row.scene)]
        assert set(own.trial) == {row.trial} and set(own.finished) == {row.finished}
        inside = own[np.hypot(own.x_px - row.x_px, own.y_px - row.y_px) <= row.width_px / 2]
        spans = shown.query("segment == @row.segment and scene == @row.scene and layer == @row.aoi")
        durations_ms = spans.end_ms - spans.start_ms
        seen = sum(
            inside.time_ms.between(at_ms, at_ms + for_ms).sum()
            for at_ms, for_ms in zip(spans.time_ms, durations_ms, strict=True)
        )
        assert len(inside) == row.looked_ms
        assert durations_ms.sum() == pytest.approx(row.shown_ms)
        assert seen == pytest.approx(row.seen_ms, abs=len(spans))


def test_each_change_leads_to_its_flip(whole):
    session = load(whole)
    changes = session.changes.query("visible and not superseded")
    onsets_ms = session.exposures.query("phase == 'reveal' and start_ms > 0").time_ms
    assert len(changes) > 2
    np.testing.assert_allclose(changes.time_ms + changes.latency_ms, onsets_ms)
    assert changes.to_sent_ms.isna().all()  # Virtual time measures nothing.


def test_time_runs_on_across_segments(resumed):
    session = load(resumed)
    for table in session.samples, session.phases, session.attempts, session.events, session.flips:
        assert set(table.segment) == {1, 2} and table.time_ms.is_monotonic_increasing
    broken = session.attempts[~session.attempts.finished]
    assert broken[["segment", "trial", "attempt"]].values.tolist() == [[1, 4, 1]]


def test_events_and_steps_lie_in_their_trials(resumed):
    session = load(resumed)
    markers = session.events.query("kind == 'marker' and finished")
    assert list(markers.name) == [f"card {card}" for card in session.trials.card]
    assert set(markers.phase) == {"cue"} and set(markers.start_ms) == {0}
    key = session.events.query("kind == 'key_down'").iloc[0]
    assert (key["name"], key.phase, json.loads(key.details)["down"]) == (
        "space",
        "instructions",
        True,
    )
    cues = session.steps.query("phase == 'cue'")
    assert set(cues.planned_frames) == set(cues.actual_frames) == {3}


def test_every_dot_is_on_record(tmp_path):
    lab_run("kaanders-exp2-free", trials=2).into(tmp_path)
    session = load(tmp_path)
    dots = session.stimuli.query("kind == 'dot' and phase == 'sampling'")
    counts = dots.groupby(["trial", "layer"]).size().unstack()
    assert counts.values.tolist() == session.trials[["dots_left", "dots_right"]].values.tolist()
    assert (dots.x_px < session.screen.width_px / 2).equals(dots.layer == "left")


def test_empty_tables_have_their_columns(whole, tmp_path):
    with pytest.raises(InputError):
        lab_run(edited(tmp_path, "radius_deg = 4", "radius_deg = typo")).into(tmp_path / "out")
    empty, full = load(tmp_path / "out"), load(whole)
    for name in "samples", *TABLES:
        assert getattr(empty, name).empty or name == "attempts"
        assert getattr(empty, name).dtypes.map(str).equals(getattr(full, name).dtypes.map(str))
    assert empty.trials.empty and "practice" in empty.trials


def test_a_folder_without_a_session_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no session"):
        load(tmp_path)


def test_a_step_that_an_answer_cut_short_is_not_flagged(tmp_path):
    cue = 'await rig.show(Text(rig.settings.remark, name=rig.settings.remark), 50, name="cue")'
    answered = "await rig.present(schedule=[(None, 60_000)], until_key='space')"
    lab_run(edited(tmp_path, cue, answered), trials=1).into(tmp_path / "out")
    steps = load(tmp_path / "out").steps
    assert (steps.actual_frames < steps.planned_frames).any() and not steps.flagged.any()
