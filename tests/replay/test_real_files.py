"""Public recordings from many labs, against counts made without this code."""

import csv

import numpy as np
import pytest

from gazeserver import read_recording
from protocol.errors import InputError
from replay.formats import edf
from replay.recording import open_recording
from tests.replay.files import summary_of

REFUSED = {"asc/mne-href.asc": "HREF.*edf2asc -sg", "asc/uzh-events-only.asc": "no samples.*-ns"}
# The manifest counts a stray row that is dropped here, and gives stamps as written.
MENDED = {
    "edf/uzh-no-end.edf": {"samples": 178860, "dropped_rows": 1},
    "labelled/lund-UL31_video_triple_jump.tsv": {
        "samples": 2820,
        "missing": 171,
        "dropped_rows": 1,
        "last_ms": 6310031.601,
    },
    "asc/cili-mono2000.asc": {"last_ms": 8269282.5},
}


@pytest.mark.parametrize("folder", ["asc", "edf", "bids", "tables", "labelled"])
def test_every_file_gives_the_counts_of_the_manifest(shared, folder):
    with (shared / "recordings/MANIFEST.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["samples"]]
    rows = [row for row in rows if row["file"].startswith(folder)]
    assert len(rows) >= 3
    for row in rows:
        path = shared / "recordings" / row["file"]
        if row["file"] in REFUSED:
            with pytest.raises(InputError, match=REFUSED[row["file"]]):
                open_recording(path)
            continue
        counts = ("samples", "missing", "blocks", "rate_hz", "first_ms", "last_ms")
        expected = {name: float(row[name]) for name in counts} | {"dropped_rows": 0}
        expected["eyes"] = None if row["eyes"] == "n/a" else row["eyes"]
        if row["screen_px"] != "n/a" and folder != "labelled":  # Those files do not hold it.
            expected["screen_px"] = tuple(map(int, row["screen_px"].split("x")))
        expected |= MENDED.get(row["file"], {})
        summary = summary_of(path)
        assert {name: summary[name] for name in expected} == expected, row["file"]


def test_the_edf_and_the_asc_of_one_recording_agree(shared):
    binary = read_recording(shared / "recordings/edf/syelink-right.edf")
    text = read_recording(shared / "recordings/asc/syelink-right.asc")
    for name in ("time_ms", "x_px", "y_px", "pupil", "block"):
        np.testing.assert_array_equal(getattr(binary, name), getattr(text, name))
    assert [m.time_ms for m in binary.messages] == [m.time_ms for m in text.messages]
    assert [event[:4] for event in binary.events] == [event[:4] for event in text.events]
    positions = [[v for e in each.events for v in e.values[:2]] for each in (binary, text)]
    np.testing.assert_allclose(*positions, atol=0.06)


def test_positions_equal_a_plain_reading_of_the_text(shared):
    path = shared / "recordings/asc/pymovements-binocular.asc"
    rows = [line.split()[:7] for line in path.read_text().splitlines() if line[:1].isdigit()]
    plain = np.array([[np.nan if cell == "." else float(cell) for cell in row] for row in rows])
    np.testing.assert_array_equal(read_recording(path, eye="left").x_px, plain[:, 1])
    np.testing.assert_array_equal(read_recording(path, eye="right").y_px, plain[:, 5])
    mean = np.ma.masked_invalid(plain[:, [1, 4]]).mean(axis=1).filled(np.nan)
    np.testing.assert_array_equal(read_recording(path).x_px, mean)


def test_a_bids_folder_joins_the_eyes_as_in_the_source(shared):
    joined = read_recording(shared / "recordings/bids/binocular-converted")
    source = read_recording(shared / "recordings/asc/pymovements-binocular.asc")
    for name in ("time_ms", "x_px", "y_px", "left", "right"):
        np.testing.assert_array_equal(getattr(joined, name), getattr(source, name))
    assert joined.messages == [(1408866.0, "start_trial")]


def test_without_a_library_an_edf_file_says_what_to_install(shared, monkeypatch):
    monkeypatch.setattr(edf, "find_library", lambda name: None)
    monkeypatch.setattr(edf, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install eyelinkio.*edf2asc"):
        open_recording(shared / "recordings/edf/syelink-right.edf")
