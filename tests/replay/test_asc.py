import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver import read_recording
from protocol.errors import InputError
from replay.formats.scan import scan_asc
from tests.replay.damage import read
from tests.replay.files import asc_block, gaze, summary_of, write

PLAIN = "** CONVERTED FROM a.edf\n" + asc_block(1000, 80)
TWO_EYES = {"eyes": "LEFT\tRIGHT", "tail": "\t....."}


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(PLAIN.encode()),
        PLAIN.replace("\n", "\r\n"),
        "\ufeff" + PLAIN,
        PLAIN.replace("\t", " "),
        re.sub(r"(\d)\.(\d)", r"\1,\2", PLAIN),
        PLAIN.encode().replace(b"\n1040", b"\nMSG\t1039 caf\xe9 \x00\x85\r\x1b\n1040"),
        asc_block(1000, 80, tail="\t  -3.1\t   .\t127.0\tI.R"),
        asc_block(1000, 80, tail="\t... \t 4717.0\t 2908.0\t  611.2 ............."),
        asc_block(1000, 80, tail="\t."),
        asc_block(1000, 80, tail="\t.").replace("\t.\n1040", "\tI\n1040"),
        asc_block(1000, 80, end=False),
        "".join(line for line in PLAIN.splitlines(keepends=True) if line[0].isdigit()),
        "".join(asc_block(1000, 80, tail="").splitlines(keepends=True)[4:-1]),
    ],
    ids=range(13),
)
def test_every_spelling_gives_the_same_samples(tmp_path, content):
    read = read_recording(write(tmp_path, content))
    np.testing.assert_array_equal(read.time_ms, np.arange(1000, 1080))
    np.testing.assert_allclose([read.x_px, read.y_px, read.pupil], gaze(80), rtol=1e-12)
    assert read.rate_hz == 1000


@given(st.lists(st.from_regex(r"-?[0-9]{1,9}(\.[0-9]{1,5})?(e[+-]?0?[0-9])?", fullmatch=True),
                min_size=6, max_size=6))  # fmt: skip
def test_the_kernel_reads_numbers_as_python_does(fields):
    text = np.frombuffer(f"7 {' '.join(fields)}\n".encode(), np.uint8)
    values, shapes, *_ = scan_asc(text, 1, False, 0.0)
    assert values[0].tolist() == [7, *map(float, fields)]
    assert shapes[0] == 700


def test_rate_and_eyes_are_read_anew_in_each_block(tmp_path):
    content = asc_block(9000, 40, 500, "LEFT") + asc_block(1000, 60, **TWO_EYES)
    summary = summary_of(write(tmp_path, content))
    blocks = [(b["eyes"], b["rate_hz"], b["samples"]) for b in summary["block_list"]]
    assert blocks == [("L", 500, 40), ("LR", 1000, 60)]
    assert "starts before the last one ended" in summary["notes"][0]


def test_without_a_header_eyes_and_rates_come_from_the_rows(tmp_path):
    content = asc_block(1000, 700, 500, **TWO_EYES) + asc_block(9000, 700, 2000, **TWO_EYES)
    rows = "".join(line for line in content.splitlines(keepends=True) if line[0].isdigit())
    summary = summary_of(write(tmp_path, rows))
    assert (summary["eyes"], summary["rates_hz"], summary["samples"]) == ("LR", [500, 2000], 1400)
    assert summary["screen_px"] is None
    assert "no header" in summary["notes"][0]


@pytest.mark.parametrize("stride_bytes", [300, 2**20])
def test_without_a_header_a_change_of_eyes_starts_a_block(tmp_path, stride_bytes):
    content = asc_block(1000, 99) + asc_block(2000, 40, **TWO_EYES) + asc_block(3000, 50)
    content += asc_block(3050, 5, **TWO_EYES)  # Too few to tell from damage.
    rows = "".join(line for line in content.splitlines(keepends=True) if line[0].isdigit())
    samples, notes = read(write(tmp_path, rows), stride_bytes)
    assert np.flatnonzero(~np.isnan(samples["right"][:, 0])).tolist() == [*range(99, 139)]
    assert len(samples) == 189 and any("dropped" in note for note in notes)


def test_repeated_stamps_are_half_a_millisecond_apart(tmp_path):
    read = read_recording(write(tmp_path, asc_block(1000, 2000, 2000)))
    np.testing.assert_array_equal(read.time_ms, 1000 + np.arange(2000) / 2)


def test_the_stamps_overrule_a_wrong_rate(tmp_path):
    read = read_recording(write(tmp_path, asc_block(1000, 80, 250).replace("250.00", "500.00")))
    assert read.rate_hz == 250
    assert "500 Hz is declared" in read.notes[0]


def test_coordinates_from_the_centre_become_pixels_from_the_top_left(tmp_path):
    content = asc_block(1000, 5).replace("0.00 0.00 1023.00 767.00", "-640 512 640 -512")
    read = read_recording(write(tmp_path, content))
    assert (read.screen_px, read.x_px[0]) == ((1280, 1024), 740.5)
    assert read.y_px[0] == pytest.approx(11.7)


def test_messages_and_events_are_kept_and_offsets_applied(tmp_path):
    extra = "MSG\t1010 4 STIM_ON\nMSG\t1011 12\nEFIX R   1000\t1009\t10\t  5.5\t  6.5\t 900\n"
    read = read_recording(write(tmp_path, PLAIN.replace("1012\t", extra + "1012\t", 1)))
    assert read.messages[1:] == [(1006, "4 STIM_ON"), (1011, "12")]
    assert read.events == [("fixation", "R", 1000, 1009, (5.5, 6.5, 900))]


@pytest.mark.parametrize("href", [("", ""), ("-71 88 900", "-71 88 . . 2.1e+06 400")])
@pytest.mark.parametrize("resolution", ["", "35.2 35.1"])
def test_events_give_gaze_whatever_other_columns_they_have(tmp_path, href, resolution):
    extra = f"EFIX R 1000 1009 10 {href[0]} 5.5 6.5 900 {resolution}\n"
    extra += f"ESACC R 1010 1011 2 {href[1]} 5.5 6.5 7.5 8.5 1.20 300 {resolution}\n"
    read = read_recording(write(tmp_path, PLAIN.replace("1012\t", extra + "1012\t", 1)))
    assert [event.values for event in read.events] == [(5.5, 6.5, 900), (5.5, 6.5, 7.5, 8.5)]


@pytest.mark.parametrize("mark", [".", "NaN", "-1.0", "0.0", "0.0001"])
def test_the_marks_that_labs_give_edf2asc_for_a_loss_are_no_gaze(tmp_path, mark):
    content = PLAIN.replace("110.5\t  510.3\t 1010.0", f"{mark}\t{mark}\t0.0")
    assert np.flatnonzero(np.isnan(read_recording(write(tmp_path, content)).x_px)).tolist() == [10]


def test_gaze_on_the_corner_is_valid_where_a_pupil_was_measured(tmp_path):
    read = read_recording(write(tmp_path, PLAIN.replace("110.5\t  510.3", "0.0\t0.0")))
    assert (read.x_px[10], read.y_px[10]) == (0, 0)


def test_a_central_origin_is_no_mark_of_loss(tmp_path):
    content = PLAIN.replace("0.00 0.00 1023.00 767.00", "-640 512 640 -512")
    read = read_recording(
        write(tmp_path, content.replace("110.5\t  510.3\t 1010.0", "0.0\t0.0\t0.0"))
    )
    assert (read.x_px[10], read.y_px[10]) == (640, 512)


def test_a_trialid_sent_within_a_block_does_not_label_the_next(tmp_path):
    late = asc_block(1000, 80).replace("1050\t", "MSG 1050 TRIALID a\n1050\t", 1)
    content = late + asc_block(2000, 80) + "MSG 2990 TRIALID c\n" + asc_block(3000, 80)
    labels = [block["label"] for block in summary_of(write(tmp_path, content))["block_list"]]
    assert labels == ["", "", "c"]


def test_blocks_and_spans_can_be_picked(tmp_path):
    # The messages stand far from their samples, as late ones do.
    marks = "MSG 1010 show 1\nMSG 1020 hide\nMSG 2005 show 12\nMSG 3003 hide\n"
    path = write(tmp_path, "".join(asc_block(start, 30) for start in (1000, 2000, 3000)) + marks)
    assert set(read_recording(path, blocks=(1, 3)).block) == {1, 3}
    spans = read_recording(path, from_message="SHOW", to_message="hide")
    assert spans.time_ms.tolist() == [*range(1010, 1020), *range(2005, 2030), *range(3000, 3003)]
    assert spans.trial.tolist() == [1] * 10 + [2] * 28
    assert len(read_recording(path, from_message="show 1", to_message="hide")) == 10
    assert len(read_recording(path, from_message="show")) == 20 + 30 + 30
    assert len(read_recording(path, to_message="hide")) == 20


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", {}, "not a gaze recording"),
        ("Dear reader,\nthis is prose.\n", {}, "not a gaze recording"),
        (PLAIN.replace("SAMPLES\tGAZE", "SAMPLES\tPUPIL"), {}, "line 5.*raw camera.*-sg"),
        (PLAIN, {"eye": "left"}, "holds the right eye"),
        (PLAIN, {"blocks": (2,)}, "no block 2"),
        (PLAIN, {"from_message": "nothing"}, "no message with the words 'nothing'"),
    ],
    ids=range(7),
)
def test_wrong_input_names_its_cause(tmp_path, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read_recording(write(tmp_path, content), **options)
