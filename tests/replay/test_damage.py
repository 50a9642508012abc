import gzip
from collections import Counter

import pytest

from protocol.errors import InputError
from tests.replay.damage import damaged, judge, read
from tests.replay.files import asc_block, summary_of, table, write

SOURCES = {
    "one eye with an input column": asc_block(1000, 60, tail="\t127.0\t...") + asc_block(3000, 60),
    "two eyes at 2000 Hz": asc_block(1000, 120, 2000, "LEFT\tRIGHT", "\t....."),
    "no status": asc_block(1000, 120, 250, tail=""),
    "table": table(120, "time_ms,x,y,pupil,label", "{t},{x},{y},{p},fix"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_random_damage_is_reported_or_refused_and_never_shifts_columns(tmp_path, source):
    data = SOURCES[source].encode()
    clean = read(write(tmp_path, data))
    outcomes = Counter(judge(write(tmp_path, damaged(data, seed)), *clean) for seed in range(100))
    assert outcomes["reported"] > 40


def test_a_lost_field_drops_its_row_and_names_the_line(tmp_path):
    lines = asc_block(1000, 50, tail="\t127.0\t...").splitlines(keepends=True)
    lines[14] = "1010\t510.3\t1010.0\t127.0\t...\n"
    summary = summary_of(write(tmp_path, "".join(lines)))
    assert (summary["samples"], summary["dropped_rows"], summary["gaps"]) == (49, 1, 1)
    assert "(line 15)" in summary["notes"][0]


def test_a_stamp_far_ahead_costs_one_row_not_the_rest(tmp_path):
    summary = summary_of(write(tmp_path, asc_block(1000, 50).replace("\n1010\t", "\n91010\t")))
    assert (summary["samples"], summary["last_ms"], summary["blocks"]) == (49, 1049, 1)


def test_a_cut_gzip_file_gives_its_start_and_says_so(tmp_path):
    data = gzip.compress(asc_block(1000, 5000).encode())
    summary = summary_of(write(tmp_path, data[: len(data) // 2]))
    assert 1000 < summary["samples"] < 5000
    assert any("gzip file is cut short" in note for note in summary["notes"])


def test_a_gzip_file_with_a_wrong_checksum_is_refused(tmp_path):
    data = gzip.compress(asc_block(1000, 500).encode())
    with pytest.raises(InputError, match="damaged gzip"):
        summary_of(write(tmp_path, data[:-8] + bytes(8)))


def test_a_cut_edf_file_is_reported_or_refused(shared, tmp_path):
    data = (shared / "recordings/edf/eyelinkreader-10-blocks.edf").read_bytes()
    with pytest.raises(InputError, match=r"damaged|no samples"):
        summary_of(write(tmp_path, data[:300]))
    try:
        assert summary_of(write(tmp_path, data[:100_000]))["notes"]
    except InputError as error:
        assert "damaged" in str(error)
