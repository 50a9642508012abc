"""A live replay takes short cuts to its first sample. They must change nothing."""

import gzip
import random
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from protocol.clock import MS, NEVER_NS, SECOND
from protocol.errors import InputError
from replay import recording
from replay.flaws import Flaws
from replay.formats import edf
from replay.options import ReadOptions
from replay.parts import Flaw, Message, Stride
from replay.recording import open_recording
from replay.timeline import Piece
from tests.replay.files import EDF_END, EDF_START, asc_block, edf_block, summary_of, table, write
from tests.replay.test_tables import bids_file


@pytest.fixture
def all_long(monkeypatch):
    """Small files are treated as long ones are, with many bookmarks."""
    monkeypatch.setattr(recording, "_LONG_TEXT_BYTES", 0)
    monkeypatch.setattr(recording, "_LONG_PACKED_BYTES", 0)
    monkeypatch.setattr(
        Stride.__init__, "__defaults__", (40_000, *Stride.__init__.__defaults__[1:])
    )
    monkeypatch.setattr(edf, "_HEAD_BYTES", 1_000_000)


def rows_and_notes(items):
    rows, messages, flaws = [], [], Flaws()
    for item in items:
        if isinstance(item, Piece):
            columns = (item.samples[name].tolist() for name in ("tracker_ns", "x_px"))
            rows += [
                (t, str(x), item.block.number, item.trial) for t, x in zip(*columns, strict=True)
            ]
        elif isinstance(item, Message):
            messages.append(item)
        elif isinstance(item, Flaw):
            flaws.add(item)
    return rows, messages, flaws.notes()


def plainly_chosen(rows, messages, options):
    """Row by row, from all the rows and messages of the file."""
    if options.blocks:
        rows = [row for row in rows if row[2] in options.blocks]
    if not (options.from_message or options.to_message):
        return rows
    spans = [] if options.from_message else [[-NEVER_NS, NEVER_NS]]
    for time_ns, text in sorted(messages, key=lambda message: message.time_ns):
        opens = options.from_message in text.split()
        if spans and spans[-1][1] == NEVER_NS and (opens or options.to_message in text.split()):
            spans[-1][1] = time_ns
        if opens:
            spans.append([time_ns, NEVER_NS])
    numbered = list(enumerate(spans, 1))
    return [(*row[:3], n) for row in rows for n, (start, end) in numbered if start <= row[0] < end]


def assert_no_difference(path, options):
    rows, messages, notes = rows_and_notes(open_recording(path).items(Stride()))
    words = {None, *(word for message in messages for word in message.text.split())}
    if not {options.from_message, options.to_message} <= words:
        with pytest.raises(InputError, match="no message with the words"):
            open_recording(path, options)
    elif not (expected := plainly_chosen(rows, messages, options)):
        with pytest.raises(InputError, match=r"holds no samples|no block"):
            open_recording(path, options)
    else:
        opened = open_recording(path, options)
        live = rows_and_notes(opened.items(Stride(3000, is_live=True)))
        whole = rows_and_notes(opened.items(Stride()))
        assert live[0] == whole[0] == expected
        assert opened.rate_hz == SECOND / next(opened.pieces()).block.period_ns
        if max(options.blocks, default=rows[-1][2]) == rows[-1][2]:  # Else reading stops early.
            assert live[2] == whole[2] == notes


def troubled_asc(rng, start_ms):
    """Blocks with events, late messages, lost gaze, damage, and a clock that steps back."""
    lines = []
    for _ in range(5):
        rate_hz = rng.choice([250, 250, 500, 2000])
        count = rng.choice([0, 40, 1500, 3000])
        block = asc_block(start_ms, count, rate_hz, end=rng.random() < 0.8).splitlines()
        for _ in range(8 if count else 0):
            at = rng.randrange(4, count)
            if not (stamp := re.match(r"\d*", block[at])[0]):
                continue
            offset, word = rng.choice(["", "40 ", "-900 ", "3000 "]), rng.choice(["on", "off", "x"])
            block[at : at + 1] = rng.choice(
                [
                    [block[at], f"MSG\t{stamp} {offset}{word}"],
                    [block[at], f"MSG\t{stamp} {offset}{word} {rng.choice(['rare', 'on off'])}"],
                    [f"SFIX R   {stamp}", block[at]],
                    [f"{stamp}\t   .\t   .\t    0.0\t..."],
                    [block[at][:-9]],
                    [block[at][:15], block[at][16:]],
                    [f"{int(stamp) + 500}{block[at][len(stamp) :]}"],
                    [block[at], block[at]],
                    [*block[max(4, at - 9) : at + 1]],
                ]
            )
        lines += [line for line in block if line[:1].isdigit()] if rng.random() < 0.1 else block
        start_ms += count * 1000 // rate_hz + rng.choice([2000, 20_000])
    return "\n".join([*lines, *asc_block(start_ms, 9).splitlines()]) + rng.choice(["\n", ""])


@settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 2**32),
    start_ms=st.sampled_from([5000, 9_980_000, 4_000_000_000]),
    saved=st.sampled_from([bytes, gzip.compress, lambda data: b"\xef\xbb\xbf" + data]),
    blocks=st.sampled_from([(), (), (3,), (2, 4), (4, 99)]),
    from_message=st.sampled_from([None, "on", "rare"]),
    to_message=st.sampled_from([None, "off"]),
)
def test_any_part_of_an_asc_file_equals_a_plain_choice(
    all_long, tmp_path, seed, start_ms, saved, blocks, from_message, to_message
):
    path = write(tmp_path, saved(troubled_asc(random.Random(seed), start_ms).encode()))
    count = summary_of(path)["blocks"]
    blocks = tuple(min(number, count) for number in blocks)
    options = ReadOptions(blocks=blocks, from_message=from_message, to_message=to_message)
    assert_no_difference(path, options)


def test_a_late_trial_of_a_table(all_long, tmp_path):
    rows = table(9000, "", "{t},{x},{y}").splitlines()
    content = "".join(f"{row},{index // 2000}\n" for index, row in enumerate(rows))
    path = write(tmp_path, "time,x,y,trial\n" + content.replace("\n5100,", "\n5100,?"))
    assert_no_difference(path, ReadOptions(blocks=(4,)))
    assert_no_difference(path, ReadOptions(from_message="none"))


def test_a_late_span_of_two_bids_eyes(all_long, tmp_path):
    bids_file(tmp_path, "left", table(20_000, "", "{t}\t{x}\t{y}"))
    bids_file(tmp_path, "right", table(19_000, "", "{t}\t{y}\t{p}"))
    events = "onset\tduration\ttrial_type\n35\t0\ton\n39\t0\toff\n"
    write(tmp_path, events, "sub-1/beh/sub-1_task-a_events.tsv")
    assert_no_difference(tmp_path, ReadOptions(from_message="on", to_message="off"))


@pytest.mark.parametrize(
    "options", [ReadOptions(blocks=(3,)), ReadOptions(from_message="on", to_message="off")]
)
def test_an_edf_file_goes_on_from_its_head_without_a_seam(all_long, tmp_path, options):
    marks = [(13_000, "on"), (14_000, "40 off"), (16_000, "on")]
    blocks = (edf_block(start_ms, 17_000, marks) for start_ms in (100_000, 120_000, 140_000))
    assert_no_difference(write(tmp_path, b"".join([EDF_START, *blocks, EDF_END])), options)


def test_the_head_of_a_real_edf_file_gives_the_same_rows(all_long, shared):
    opened = open_recording(shared / "recordings/edf/syelink-right.edf")
    live, whole = (rows_and_notes(opened.items(Stride(is_live=flag))) for flag in (True, False))
    assert live == whole


def test_a_message_beyond_the_look_ahead_is_reported(all_long, tmp_path):
    content = "MSG 1000 on\nMSG 1010 off\n" + asc_block(1000, 9000, 250) + "MSG 2000 on\n"
    opened = open_recording(
        write(tmp_path, content), ReadOptions(from_message="on", to_message="off")
    )
    assert "far behind" in rows_and_notes(opened.items(Stride(is_live=True)))[2][0]
    np.testing.assert_array_equal(opened.arrays().time_ms[:4] * MS, [1e9, 1004e6, 1008e6, 2e9])
