"""The kernels against plain references, in exact arithmetic."""

import math
from fractions import Fraction
from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from gazeserver.kernels.dwell import DwellCounter
from gazeserver.kernels.rule import Rule
from gazeserver.kernels.rules import LOST, Watch
from protocol.clock import MS, NEVER_NS
from protocol.geometry import Aoi, Ellipse, Polygon, Rect
from tests.scenario import BLINK, SCREEN, samples_at

# A small grid of whole numbers puts many samples exactly on an edge.
place, size = st.integers(0, 12), st.integers(1, 8)
points = st.tuples(place, place)
shapes = st.one_of(
    st.builds(lambda x, y, w, h: Rect(x, y, x + w, y + h), place, place, size, size),
    st.builds(Ellipse, place, place, size, size),
    st.lists(points, min_size=3, max_size=7).map(lambda corners: Polygon(tuple(corners))),
)
aoi_sets = st.lists(shapes, min_size=1, max_size=30).map(
    lambda some: tuple(Aoi(str(i), shape) for i, shape in enumerate(some))
)
paths = st.lists(
    st.tuples(points | st.just(BLINK), st.integers(1, 9)), min_size=1, max_size=40
).map(lambda stays: [at for at, count in stays for _ in range(count)])


def is_inside(shape, at):
    x, y = at
    if math.isnan(x):
        return False
    if isinstance(shape, Rect):
        return shape.left <= x < shape.right and shape.top <= y < shape.bottom
    if isinstance(shape, Ellipse):
        across, down = Fraction(x - shape.x, shape.radius_x), Fraction(y - shape.y, shape.radius_y)
        return across**2 + down**2 <= 1
    edges = zip(shape.corners, shape.corners[1:] + shape.corners[:1], strict=True)
    crossed = [
        x < x1 + Fraction((y - y1) * (x2 - x1), y2 - y1)
        for (x1, y1), (x2, y2) in edges
        if (y1 > y) != (y2 > y)
    ]
    return sum(crossed) % 2 == 1


def visits_reference(shape, path, grace, least):
    """Stays, as first and last sample, split by long exits and by long losses."""
    stays, away, is_broken, at = [], 0, True, 0
    for state, run in groupby(path, lambda p: None if math.isnan(p[0]) else is_inside(shape, p)):
        length = len(list(run))
        if state:
            stays += [[at, at]] if is_broken else []
            stays[-1][1], away, is_broken = at + length, 0, False
        elif state is None:
            is_broken |= length > grace
        else:
            away += length
            is_broken |= away >= least
        at += length
    return [(start * MS, end * MS) for start, end in stays if end - start >= least]


@settings(max_examples=200)
@given(aoi_sets, paths, st.integers(0, 200), st.integers(0, 200), st.integers(1, 50))
def test_the_ledger_equals_a_plain_count_however_it_is_batched(aois, path, on, length, batch):
    counter = DwellCounter(aois, SCREEN, 0, grace_ns=4 * MS, visit_ns=5 * MS)
    samples, toggles = samples_at(path), [(on * MS, 0, True), ((on + length) * MS, 0, False)]
    for start in range(0, len(samples), batch):
        counter.count(samples[start : start + batch], toggles, NEVER_NS)

    looked = [sum(is_inside(aoi.shape, at) for at in path) * MS for aoi in aois]
    assert counter.tallies["looked_ns"].tolist() == looked
    seen = sum(is_inside(aois[0].shape, at) for at in path[on : on + length]) * MS
    assert counter.tallies["seen_ns"].tolist() == [seen] + [0] * (len(aois) - 1)
    assert counter.totals["no_gaze_ns"] == path.count(BLINK) * MS
    for index, aoi in enumerate(aois):
        found = [(start, end) for start, end, where in counter.visits() if where == index]
        assert found == visits_reference(aoi.shape, path, grace=4, least=5)


@settings(max_examples=200)
@given(aoi_sets, paths, st.integers(0, 6), st.booleans())
def test_rules_switch_on_the_same_samples_as_a_plain_loop(aois, path, dwell_ms, summed):
    grace = 4
    watch = Watch([Rule(aoi, dwell_ms=dwell_ms, summed=summed) for aoi in aois], grace * MS, SCREEN)
    samples, on = samples_at(path), set()
    dwelt, expected, lost = [0] * len(aois), set(), 0
    for i, at in enumerate(path):
        used = 0
        while not used:
            stop, used, switched, _, _ = watch.scan(samples[i : i + 1], NEVER_NS)
            for index in watch.switched[: watch.give_up() if stop == LOST else switched]:
                on ^= {max(index, ~index)}

        lost = lost + 1 if at is BLINK else 0
        if not 0 < lost <= grace:
            inside = [is_inside(aoi.shape, at) for aoi in aois]
            dwelt = [ms + 1 if hit else ms * summed for ms, hit in zip(dwelt, inside, strict=True)]
            expected = {k for k, hit in enumerate(inside) if hit and dwelt[k] >= dwell_ms}
        assert on == expected


def test_more_visits_than_the_kernel_hands_back_at_once_are_all_found():
    counter = DwellCounter((Aoi("a", Rect(0, 0, 1, 1)),), SCREEN, 0, 0, MS)
    counter.count(samples_at([(0, 0), (5, 5)] * 1000), [], NEVER_NS)
    assert len(counter.visits()) == 1000
