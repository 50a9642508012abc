import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from protocol.errors import InputError
from protocol.geometry import Ellipse, Polygon, Rect
from protocol.marks import Dots, Figure, Picture, Stroke
from renderer.sprites import WHITE, rasterize

PLACES = st.floats(-50, 500)
SIZES = st.floats(3, 80)


def sprite(mark, scale=1.0, folder="."):
    return rasterize(mark, (640, 480), scale, str(folder))


def area_and_center(mark, scale=1.0):
    left, top, pixels, *_ = sprite(mark, scale)
    ys, xs = np.indices(pixels.shape) + 0.5
    x, y = (np.average(each, weights=pixels) for each in (xs, ys))
    return pixels.sum() / 255, (left + x, top + y)


@given(PLACES, PLACES, SIZES, SIZES, st.sampled_from([1.0, 0.5]))
def test_an_ellipse_has_its_area_and_its_center(x, y, radius_x, radius_y, scale):
    area, center = area_and_center(Figure(Ellipse(x, y, radius_x, radius_y), WHITE), scale)
    assert area == pytest.approx(math.pi * radius_x * radius_y * scale**2, rel=0.005)
    assert center == pytest.approx((x * scale, y * scale), abs=0.03)


@pytest.mark.parametrize(
    ("mark", "area"),
    [
        (Figure(Rect(10.25, 10.5, 30, 20), WHITE), 19.75 * 9.5),
        (Figure(Rect(10, 10, 50, 30), WHITE, 3), 43 * 23 - 37 * 17),
        (Figure(Rect(10, 10, 50, 12), WHITE, 4), 44 * 6),
        (Figure(Ellipse(50, 50, 20, 20), WHITE, 2), 2 * math.pi * 20 * 2),
        (Figure(Ellipse(50, 50, 40, 20), WHITE, 2), 193.77 * 2),
        (Figure(Polygon(((0, 0), (40, 0), (0, 30))), WHITE), 600),
        (Figure(Polygon(((0, 0), (40, 0), (40, 40), (0, 40))), WHITE, 4), 640 - 16 + 4 * math.pi),
        (Stroke(((0, 0), (30, 40), (30, 40)), WHITE, 2), 100),
        (Stroke(((0, 10), (40, 10), (0, 10)), WHITE, 4), 160 + 2 * math.pi),
        (Dots(((10, 10), (10, 10), (30.3, 10.7)), 6, WHITE), 2 * math.pi * 9),
    ],
)
def test_marks_cover_their_area(mark, area):
    assert area_and_center(mark)[0] == pytest.approx(area, rel=0.003)


def test_a_polygon_is_filled_by_the_even_odd_rule_as_its_aoi_is():
    star = Polygon(((40, 0), (70, 80), (0, 30), (80, 30), (10, 80)))
    left, top, pixels, *_ = sprite(Figure(star, WHITE))
    assert (pixels[45 - top, 40 - left], pixels[20 - top, 40 - left]) == (0, 255)


@pytest.mark.parametrize(
    "mark",
    [
        Dots((), 5, WHITE),
        Dots(((5, 5),), 0, WHITE),
        Stroke((), WHITE, 2),
        Stroke(((5, 5),), WHITE, 2),
        Figure(Rect(5, 5, 5, 5), WHITE),
    ],
)
def test_a_mark_with_nothing_in_it_is_clear(mark):
    assert not sprite(mark).pixels.any()


def test_a_vast_mark_is_cut_to_what_could_come_on_screen():
    left, top, pixels, *_ = sprite(Figure(Rect(-1e6, -1e6, 1e6, 1e6), WHITE))
    assert pixels.size < 7 * 640 * 480
    assert pixels[-480 - top : 480 - top, -640 - left : 640 - left].min() == 255


@pytest.mark.parametrize(
    ("image", "rgba"),
    [
        (Image.new("I;16", (4, 4), 0x8000), (128, 128, 128, 255)),
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), (128, 0, 0, 128)),
        (Image.new("RGB", (4, 4), (0, 51, 255)).convert("P"), (0, 51, 255, 255)),
    ],
)
def test_an_image_keeps_its_levels(tmp_path, image, rgba):
    image.save(tmp_path / "a.png")
    assert tuple(sprite(Picture("a.png", Rect(0, 0, 4, 4)), folder=tmp_path).pixels[2, 2]) == rgba


def test_deep_grey_levels_are_scaled_or_refused_but_never_clipped(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 4 4 1023 " + b"\x02\x00" * 16)
    pixels = sprite(Picture("a.pgm", Rect(0, 0, 4, 4)), folder=tmp_path).pixels
    assert tuple(pixels[2, 2]) == (128, 128, 128, 255)
    for mode, level in ("F", 0.5), ("I", 1000):
        Image.new(mode, (4, 4), level).save(tmp_path / "a.tif")
        with pytest.raises(InputError, match="32-bit levels"):
            sprite(Picture("a.tif", Rect(0, 0, 4, 4)), folder=tmp_path)


def test_deep_grey_means_what_its_file_says(tmp_path):
    def shown(name):
        return tuple(sprite(Picture(name, Rect(0, 0, 4, 4)), folder=tmp_path).pixels[2, 2])

    dark = Image.new("I;16", (4, 4), 0x2020)
    dark.save(tmp_path / "clear.png", transparency=0x2020)
    dark.save(tmp_path / "opaque.png", transparency=0x2021)
    dark.save(tmp_path / "inverted.tif", tiffinfo={262: 0})
    dark.save(tmp_path / "16.tif")
    bits = b"\x02\x01\x03\x00\x01\x00\x00\x00"  # The tag's head. Pillow writes no 12-bit file.
    twelve = (tmp_path / "16.tif").read_bytes().replace(bits + b"\x10", bits + b"\x0c")
    (tmp_path / "12.tif").write_bytes(twelve[:-32] + b"\x80\x08\x00" * 11)
    assert shown("clear.png") == (0, 0, 0, 0)
    assert shown("opaque.png") == shown("16.tif") == (32, 32, 32, 255)
    assert shown("inverted.tif") == (223, 223, 223, 255)
    assert shown("12.tif") == (128, 128, 128, 255)


def test_a_png_that_was_copied_only_in_part_is_named(tmp_path):
    Image.new("RGB", (200, 200)).save(path := tmp_path / "a.png", compress_level=0)
    whole = path.read_bytes()
    path.write_bytes(whole[:1000].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match=r"a\.png cannot be read"):
        sprite(Picture("a.png", Rect(0, 0, 4, 4)), folder=tmp_path)


def test_a_photograph_is_turned_upright_and_keeps_its_proportions(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # The camera was held on its side.
    Image.new("RGB", (40, 20), "white").save(tmp_path / "a.jpg", exif=exif)
    left, top, pixels, *_ = sprite(Picture("a.jpg", Rect(0, 0, 100, 100)), folder=tmp_path)
    ys, xs = pixels[..., 3].nonzero()
    assert (left + xs.min(), left + xs.max(), top + ys.min(), top + ys.max()) == (25, 74, 0, 99)


@pytest.mark.parametrize("content", [None, b"", b"not an image", b"\x89PNG\r\n\x1a\n"])
def test_an_unreadable_image_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.png cannot be read"):
        sprite(Picture("a.png", Rect(0, 0, 4, 4)), folder=tmp_path)
