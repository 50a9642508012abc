import shutil
import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.errors import InputError
from protocol.marks import Lettering
from renderer.sprites import WHITE, rasterize
from renderer.text import measure_words


def lettering(text, width_px=600, **fields):
    return Lettering(text, (320, 240), 20, WHITE, width_px, **fields)


def measure(text, folder=".", **fields):
    return measure_words(lettering(text, **fields), str(folder))


def from_the_left(text):
    words = measure(text)
    return [
        word for _, word in sorted(zip([b.left for b in words.boxes], words.words, strict=True))
    ]


@given(
    st.lists(st.text("abcdefghWij.,\U0001d49c", min_size=1, max_size=8), min_size=1, max_size=30),
    st.sampled_from(["left", "center", "right"]),
)
def test_wrapped_words_keep_their_order_and_stay_in_the_block(words, align):
    measured = measure(" ".join(words), width_px=200, align=align)
    assert measured.words == tuple(words)
    assert all(box.left > 219.9 and box.right < 420.1 for box in measured.boxes)
    assert (measured.boxes[0].top + measured.boxes[-1].bottom) / 2 == pytest.approx(240)
    for before, after in pairwise(measured.boxes):
        assert after.left > before.right or after.top == pytest.approx(before.bottom)


@pytest.mark.parametrize("text", ["Hello wide world", "שלום עולם", "क्षत्रिय की", "我们喜欢阅读"])
def test_the_ink_lies_in_the_boxes_of_its_words(text):
    left, top, pixels, *_ = rasterize(lettering(text), (640, 480), 1.0, ".")
    ys, xs = (pixels > 64).nonzero()
    x, y = left + xs + 0.5, top + ys + 0.5
    inside = [
        (x > box.left - 1) & (x < box.right + 1) & (y > box.top) & (y < box.bottom)
        for box in measure(text).boxes
    ]
    assert all(each.sum() > 30 for each in inside)
    assert sum(inside).all()


def test_mixed_directions_follow_the_unicode_algorithm():
    assert from_the_left("see אחד שתיים here") == ["see", "שתיים", "אחד", "here"]
    assert from_the_left("אחד one two שתיים") == ["שתיים", "one", "two", "אחד"]
    assert measure("אחד שתיים").words == ("אחד", "שתיים")


@pytest.mark.parametrize(("joined", "apart"), [("سسس", "س\u200cس\u200cس"), ("क्ष", "क्\u200cष")])
def test_letters_join(joined, apart):
    assert measure(joined).boxes[0].width < 0.9 * sum(box.width for box in measure(apart).boxes)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我们喜欢阅读。", ("我们", "喜欢", "阅读。")),
        ("สวัสดีครับ", ("สวัสดี", "ครับ")),
        ("It's well-known,\tand/or (not).", ("It's", "well-known,", "and/or", "(not).")),
        ("one\r\n\r\ntwo", ("one", "two")),
        (
            "😀😀 well 😀 done, שלום 我们喜欢",
            ("😀", "😀", "well", "😀", "done,", "שלום", "我们", "喜欢"),
        ),
        ("", ()),
        (" \n ", ()),
    ],
)
def test_words_are_those_that_a_reader_sees(text, words):
    assert measure(text).words == words
    assert rasterize(lettering(text), (640, 480), 1.0, ".").pixels.any() == bool(words)


def test_a_monospaced_font_keeps_every_letter_in_its_cell():
    real, masked = (measure(text, font="dejavu sans mono") for text in ("office fly", "xxxxxx xxx"))
    assert real.boxes == masked.boxes


@pytest.mark.parametrize("letter", ["m", "\U0001d49c"])
def test_a_word_wider_than_the_block_is_broken(letter):
    measured = measure(letter * 30, width_px=100)
    assert "".join(measured.words) == letter * 30
    assert max(box.width for box in measured.boxes) <= 100


@pytest.mark.parametrize(("text", "width_px"), [("word " * 80, 6000), ("word\n" * 200, 600)])
def test_a_text_of_many_screens_stays_whole_for_scrolling(text, width_px):
    one, whole = (
        rasterize(lettering(each, width_px), (640, 480), 1.0, ".").pixels.sum(dtype=float)
        for each in ("word", text)
    )
    assert whole == pytest.approx(one * text.count("word"), rel=0.01)


def test_a_font_file_is_found_beside_the_paradigm(tmp_path):
    shutil.copy("/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf", tmp_path / "mine.ttf")
    assert measure("ill", tmp_path, font="mine.ttf") == measure("ill", font="DejaVu Sans Mono")


@pytest.mark.parametrize(
    ("text", "font", "reason"),
    [
        ("a", "DejaVu Snas", "'DejaVu Snas' is not installed.*DejaVu Sans"),
        ("a", "gone.ttf", r"gone\.ttf is missing"),
        ("a\U0010fffd", "", r"No installed font has .*U\+10FFFD"),
    ],
)
def test_what_cannot_be_drawn_is_an_error_and_never_an_empty_box(text, font, reason):
    with pytest.raises(InputError, match=reason):
        measure(text, font=font)


def test_measuring_needs_no_opengl():
    code = "import sys, renderer.text, renderer.__main__; sys.exit('pyglet' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
