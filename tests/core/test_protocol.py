import math

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.codec import decode, encode
from protocol.display import Scene, Show, Step
from protocol.errors import ProtocolError
from protocol.geometry import Aoi, Ellipse, Polygon, Screen
from protocol.link import Link
from protocol.marks import Dots, Layer
from protocol.samples import newest
from tests.scenario import samples_at

plain = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from(["Show", "Scene", "Rect"])


def test_a_nested_message_survives_the_wire():
    scene = Scene(
        3,
        (Layer((Dots(((1.5, 2.0),), 4.0, (1, 2, 3)),), "é", ruled=True),),
        (Step(45, (0,)),),
        aois=(Aoi("a", Ellipse(1, 2, 3, 4)), Aoi("b", Polygon(((0, 0), (1, 0), (0, 1))))),
    )
    assert decode(encode(scene)) == scene


@pytest.mark.parametrize(
    "raw", [["Show", 1, "2", []], ["Show", 1], ["Nope"], ["Aoi", "a", ["Close", 1]], {}, 7]
)
def test_a_message_of_the_wrong_shape_is_refused(raw):
    with pytest.raises(ProtocolError):
        decode(msgpack.packb(raw))


@given(st.binary(max_size=40) | st.recursive(plain, st.lists).map(msgpack.packb))
def test_any_bytes_give_a_message_or_a_protocol_error(data):
    try:
        decoded = decode(data)
    except ProtocolError:
        return
    assert decode(encode(decoded)) == decoded


def test_a_burst_sent_before_the_peer_reads_arrives_whole_and_in_order():
    host, guest = Link(), Link()
    guest.join(host.invite())
    assert host.accept(10)
    for seq in range(20_000):
        host.send(Show(1, seq, (seq % 2,)))
    assert [guest.receive(10_000).seq for _ in range(20_000)] == list(range(20_000))
    guest.close()
    host.close()


def test_degrees_are_exact_far_from_the_centre():
    screen = Screen(2000, 1000, 100.0, 50.0)
    assert screen.point_px(45, 0) == pytest.approx((2000, 500))
    assert screen.point_px(0, math.degrees(math.atan(0.5))) == pytest.approx((1000, 0))
    assert screen.size_px(90) == pytest.approx(2000)


@given(st.floats(-80, 80), st.floats(-80, 80))
def test_degrees_and_pixels_convert_both_ways(x_deg, y_deg):
    screen = Screen.nominal(1920, 1080)
    assert screen.point_deg(*screen.point_px(x_deg, y_deg)) == pytest.approx(
        (x_deg, y_deg), abs=1e-9
    )


def test_newest_follows_the_sample_layout():
    assert newest(samples_at([(1, 2), (3, 4)])) == (1_000_000, 3, 4)
