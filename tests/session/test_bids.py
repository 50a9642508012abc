import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gazeserver import load
from gazeserver.session.bids.export import export
from gazeserver.session.bids.physio import Recording
from gazeserver.session.store import open_store
from protocol.clock import MS
from protocol.errors import InputError
from protocol.samples import lost_samples
from tests.scenario import gazeserver, samples_at
from tests.session.lab import AWKWARD, lab_run
from tests.session.rewriting import as_if_on_a_rig, without_samples


def validation_errors(root):
    command = [Path(sys.executable).with_name("bids-validator-deno"), "--format", "json", root]
    offline = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    result = json.loads(subprocess.run(command, capture_output=True, env=offline).stdout)
    return [issue for issue in result["issues"]["issues"] if issue["severity"] == "error"]


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def read_tsv(root, pattern, **options):
    (path,) = root.rglob(pattern)
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False, **options)


def test_sessions_of_all_kinds_add_up_to_a_valid_data_set(whole, copy, resumed, tmp_path):
    root = tmp_path / "bids"
    done = gazeserver("export", whole, "--bids", root, "--json")
    assert json.loads(done.stdout)["subject"] == "sub-SUM1scriptdocumenttitlehitscripte"
    first = files(root / json.loads(done.stdout)["subject"])
    assert len(export(load(resumed), root).written) == 12
    as_if_on_a_rig(copy)
    export(load(copy), root, subject="rig", visit="a")
    lab_run("kaanders-exp1", participant="keys", trials=1).into(tmp_path / "keys")
    without_samples(tmp_path / "keys")
    assert len(export(load(tmp_path / "keys"), root).written) == 4
    assert validation_errors(root) == []
    assert files(root).items() >= first.items() and len(read_tsv(root, "participants.tsv")) == 4
    (sidecar,) = (root / "sub-rig").rglob("*physio.json")
    assert json.loads(sidecar.read_text())["AverageCalibrationError"] == pytest.approx(0.4)
    sidecar.write_text("{}")
    assert validation_errors(root)


def test_the_events_point_at_the_right_samples(whole, tmp_path):
    session = load(whole)
    export(session, tmp_path)
    gaze = read_tsv(tmp_path, "*physio.tsv.gz", names=["ms", "x_px", "y_px", "pupil"])
    np.testing.assert_allclose(gaze.x_px, session.samples.right_x_px, rtol=1e-6)
    events = read_tsv(tmp_path, "*events.tsv")
    visits = events.query("trial_type == 'visit' and phase == 'reveal'")
    assert len(visits) > 3
    for visit in visits.itertuples():
        aoi, entry = session.aois.query("aoi == @visit.name").iloc[0], round(visit.onset * 1000)
        assert (
            np.hypot(gaze.x_px[entry] - aoi.x_px, gaze.y_px[entry] - aoi.y_px) <= aoi.width_px / 2
        )
    assert set(read_tsv(tmp_path, "*beh.tsv").remark) == {"'" + AWKWARD.replace("\t", " ")}


def test_pauses_are_filled_and_events_follow_a_drifting_clock(tmp_path):
    samples = np.delete(samples_at([(i, 0) for i in range(60_000)]), np.s_[100:400])
    samples["time_ns"] = samples["time_ns"] * 1.0001 + 5 * MS
    recording = Recording(SimpleNamespace(time_ms=lambda time_ns: time_ns / MS), samples)
    ((eye, values),) = recording.eyes()
    recording.write(tmp_path / "gaze.tsv.gz", values)
    gaze = read_tsv(tmp_path, "gaze.tsv.gz", names=["ms", "x_px", "y_px"])
    assert eye == "cyclopean" and len(gaze) == 60_000 and gaze.x_px.isna().sum() == 300
    assert (gaze.ms == gaze.x_px)[gaze.x_px.notna()].all()
    assert recording.onset_s(samples["time_ns"][-1] / MS) == pytest.approx(59.999, abs=1e-6)


def test_a_second_export_adds_only_what_is_new(crashed, tmp_path):
    export(load(crashed), root := tmp_path / "bids")
    before = files(root)
    lab_run().into(crashed, resume=True)
    done = export(load(crashed), root)
    assert len(done.already_there) == 1 and all("run-2" in name for name in done.written)
    assert files(root).items() >= before.items()
    assert list(read_tsv(root, "*run-2_beh.tsv").trial) == [4, 5, 6]


def test_a_labs_participant_table_gains_a_row(whole, tmp_path):
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "participants.tsv").write_bytes(b"participant_id\tage\r\nsub-01\t31")
    export(load(whole), tmp_path, subject="02")
    assert (tmp_path / "participants.tsv").read_bytes().endswith(b"31\r\nsub-02\tn/a\r\n")
    assert (tmp_path / "dataset_description.json").read_text() == "{}"


def test_two_ids_with_one_label_do_not_become_one_person(tmp_path):
    for name in "1.1", "11":
        lab_run(participant=name, trials=1).into(tmp_path / name)
    export(load(tmp_path / "1.1"), tmp_path / "bids")
    with pytest.raises(InputError, match=r"holds participant '1\.1'"):
        export(load(tmp_path / "11"), tmp_path / "bids")


def test_wrong_places_are_refused(crashed, tmp_path):
    session, root = load(crashed), tmp_path / "bids"
    with pytest.raises(InputError, match="neither empty nor a BIDS"):
        export(session, crashed)
    with pytest.raises(InputError, match="letters and digits"):
        export(session, root, subject="../x")
    with open_store(crashed, resume=True), pytest.raises(InputError, match="still running"):
        export(session, root)
    assert not root.exists()
    export(session, root, visit="a")
    with pytest.raises(InputError, match="--session"):
        export(session, root)


def test_samples_that_came_in_bursts_stand_in_consecutive_rows(tmp_path):
    samples = lost_samples(12)
    samples["tracker_ns"] = np.r_[0:9, 12:15] * MS
    # Where the link is quicker than its documented delay, a sample's time is that of its arrival.
    samples["time_ns"], samples["period_ns"] = samples["tracker_ns"] // (3 * MS) * 3 * MS, MS
    sitting = SimpleNamespace(time_ms=lambda time_ns: time_ns / MS)
    Recording(sitting, samples).write(tmp_path / "a.tsv.gz", np.ones((12, 2)))
    x_px = pd.read_csv(tmp_path / "a.tsv.gz", sep="\t", header=None)[1]
    assert x_px.isna().tolist() == [False] * 9 + [True] * 3 + [False] * 3
