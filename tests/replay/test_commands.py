"""`inspect`, `replay` and `run --gaze FILE`, as users call them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gazeserver
from gazeserver.cli.main import gazeserver as group
from protocol.errors import InputError, SessionError
from tests.replay.files import asc_block, write

PATCHES = Path(__file__).parents[2] / "examples/two-patches.csv"
# Of each 300 made-up samples, the first 100 have x from 100.5 to 199.5.
AOIS = "name,left,top,right,bottom\n=near,100,0,200,768\nfar,900,0,1000,768\n"


def call(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False).stdout


def call_json(*arguments):
    return json.loads(call(*arguments, "--json"))


@pytest.fixture
def files(tmp_path):
    content = "MSG 990 TRIALID first\n" + asc_block(1000, 600) + asc_block(9000, 300)
    return write(tmp_path, content, "a.asc"), write(tmp_path, AOIS, "aois.csv")


def test_inspect_prints_the_facts_and_keeps_messages_from_the_terminal(tmp_path):
    path = write(tmp_path, asc_block(1000, 500, end=False) + "MSG 1499 \x1b[2Jwipe\n")
    text = call("inspect", path, "--messages")
    for fact in "500 (0.5 s)", "1000 Hz", "right", "1024x768", "wipe", "has no END":
        assert fact in text
    assert "\x1b" not in text
    assert call_json("inspect", path, "--screen", "800X600")["screen_px"] == [800, 600]


@pytest.mark.parametrize("options", [[], ["--speed", "3"], ["--skip-gaps"], ["--block", "1-2"]])
def test_looked_time_is_the_recordings_at_any_speed(files, options):
    result = call_json("replay", files[0], "--aois", files[1], "--fast", *options)
    assert (result["samples"], result["dropped"]) == (900, 0)
    assert (result["aois"]["=near"]["looked_ms"], result["aois"]["=near"]["visits"]) == (300, 3)
    assert (result["no_gaze_ms"] < 100) == ("--skip-gaps" in options)


def test_on_virtual_time_a_slow_link_delays_the_patch_and_loses_no_sample(files):
    options = "--aois", files[1], "--fast", "--block", "1", "--faults", "bursts=250"
    result = call_json("replay", files[0], *options)
    assert (result["samples"], result["dropped"], result["notes"]) == (600, 0, [])
    # Each look is over, or nearly, when its samples arrive.
    assert result["aois"]["=near"]["looked_ms"] == 200
    assert result["aois"]["=near"]["seen_ms"] < 100


def test_stalls_on_virtual_time_repeat_with_the_seed_and_verify(tmp_path):
    run = "run", "kaanders-exp2-free", "--participant", "p", "--trials", "2", "--seed", "1"
    for name in "ab":
        call(*run, "--gaze", "sim", "--fast", "--faults", "stalls=60x200", "--out", tmp_path / name)
    first, second = (gazeserver.load(tmp_path / name).samples for name in "ab")
    assert first.equals(second)
    assert 200 < first["to_received_ms"].max() <= 300
    call("verify", tmp_path / "a")


def test_live_replay_counts_dropped_samples_and_reports_damage(files):
    write(files[0].parent, files[0].read_text().replace("\n9010\t", "\n9010\t?"), "a.asc")
    options = "--display", "virtual", "--speed", "2", "--skip-gaps", "--faults", "dropouts=300x20"
    result = call_json("replay", files[0], "--aois", files[1], *options)
    assert result["dropped"] == 899 - result["samples"] > 0
    assert "were dropped (line 621)" in result["notes"][0]


def test_many_files_make_one_table_and_a_bad_one_stops_no_other(files, tmp_path):
    bad, other = write(tmp_path, "", "bad.asc"), write(tmp_path, asc_block(50, 150), "b.asc")
    out = tmp_path / "dwell.csv"
    program = Path(sys.executable).with_name("gazeserver")
    done = subprocess.run(
        [program, "replay", files[0], bad, other, "--aois", files[1], "--out", out, "--jobs", "2"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "bad.asc is empty" in done.stderr and "1 of 3 files" in done.stderr
    with out.open() as file:
        rows = [row for row in csv.DictReader(file) if row["aoi"] == "'=near"]
    assert [(Path(r["file"]).name, r["trial"], r["label"], r["looked_ms"]) for r in rows] == [
        ("a.asc", "1", "first", "200.0"),
        ("a.asc", "2", "", "100.0"),
        ("b.asc", "1", "", "100.0"),
    ]


def test_the_table_never_replaces_a_recording(files):
    before = files[0].read_bytes()
    with pytest.raises(InputError, match="not a table of dwell"):
        call("replay", files[0], "--aois", files[1], "--out", files[0])
    assert files[0].read_bytes() == before


def test_dwell_by_trial_equals_a_plain_count(shared, tmp_path):
    path, looked = shared / "recordings/asc/eyelinkparser-data1.asc", []
    for block in path.read_text(errors="replace").split("\nSTART")[1:]:
        rows = [line.split()[1:3] for line in block.splitlines() if line[:1].isdigit()]
        x, y = np.array([row for row in rows if row[0] != "."], float).T
        looked += [((x >= at) & (x < at + 260) & (y >= 254) & (y < 514)).sum() for at in (92, 672)]
    rows = call_json("replay", path, "--aois", PATCHES, "--out", tmp_path / "dwell.csv")["rows"]
    assert [row["looked_ms"] for row in rows] == looked


def test_a_session_is_a_recording(tmp_path):
    folder = tmp_path / "session"
    run = "run", "kaanders-exp2-free", "--participant", "p", "--trials", "2", "--seed", "1"
    ran = call_json(*run, "--gaze", "sim", "--fast", "--out", folder)
    summary = call_json("inspect", folder)
    assert (summary["samples"], summary["missing"]) == (ran["samples"], ran["missing"])
    assert [block["label"] for block in summary["block_list"]][-1] == "2"
    stored = gazeserver.load(folder)
    np.testing.assert_array_equal(gazeserver.read_recording(folder).x_px, stored.samples["x_px"])

    whole = write(tmp_path, "name,left,top,right,bottom\nall,0,0,1024,576\n")
    span = "--from", "sampling start", "--to", "sampling end"
    rows = call_json("replay", folder, "--aois", whole, *span, "--out", tmp_path / "d.csv")["rows"]
    sampling_ms = stored.phases.query("phase == 'sampling'")["duration_ms"]
    np.testing.assert_allclose([row["samples"] for row in rows], sampling_ms, atol=1)


def test_a_paradigm_says_when_its_recording_runs_out(files, tmp_path):
    run = "run", "kaanders-exp2-free", "--participant", "p", "--fast", "--out", tmp_path / "out"
    with pytest.raises(SessionError, match="recording ran out"):
        call(*run, "--gaze", files[0])
