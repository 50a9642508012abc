import numpy as np
import pytest

from protocol.clock import MS, NEVER_NS, SECOND
from protocol.errors import InputError
from protocol.tracker import Adjust, GazeEnded, Record, SamplesLost
from replay.faults import FaultySource, parse_faults
from replay.feed import Feed
from replay.recording import open_recording
from tests.replay.files import asc_block, write

START_NS = 7 * SECOND


@pytest.fixture(scope="module")
def minute(tmp_path_factory):
    return open_recording(write(tmp_path_factory.mktemp("feed"), asc_block(1000, 15_000, 250)))


def play(source, in_bulk=False):
    """Reads whenever the source asks to be read."""
    source.observe(Record(on=True), START_NS)
    parts, events, now_ns = [], [], START_NS
    while (due_ns := source.next_read_ns()) < NEVER_NS:
        now_ns = NEVER_NS if in_bulk else max(now_ns, due_ns)
        parts.append(source.read(now_ns).tobytes())
        events += source.take_events()
    return np.frombuffer(b"".join(parts), source.read(now_ns).dtype), events


def test_samples_come_when_due_and_never_before_the_start(tmp_path):
    feed = Feed(open_recording(write(tmp_path, asc_block(1000, 10))))
    assert (feed.next_read_ns(), len(feed.read(START_NS))) == (NEVER_NS, 0)
    feed.observe(Record(on=True), START_NS)
    assert len(feed.read(START_NS + MS - 1)) == 1
    feed.observe(Record(on=False), START_NS + MS)
    feed.observe(Record(on=True), START_NS + 2 * MS)
    late = feed.read(START_NS + 3 * MS + 5)
    assert (late["time_ns"] - START_NS).tolist() == [MS, 2 * MS, 3 * MS]
    assert set(late["received_ns"]) == {START_NS + 3 * MS + 5}
    assert (feed.samples_due, feed.next_read_ns()) == (4, START_NS + 4 * MS)


@pytest.mark.parametrize("in_bulk", [False, True])
@pytest.mark.parametrize(
    ("speed", "skip_gaps", "due_ms", "end_ms"),
    [
        (1, False, [0, 2, 500, 501, 502, 506], 510),
        (1, True, [0, 2, 4, 5, 6, 10], 14),
        (2, True, [0, 1, 2, 2.5, 3, 5], 7),
    ],
)
def test_gaps_speed_and_a_clock_that_runs_back(tmp_path, in_bulk, speed, skip_gaps, due_ms, end_ms):
    content = asc_block(1000, 2, 500) + asc_block(1500, 2) + asc_block(20, 2, 250)
    samples, events = play(
        Feed(open_recording(write(tmp_path, content)), speed, skip_gaps), in_bulk
    )
    assert ((samples["time_ns"] - START_NS) / MS).tolist() == due_ms
    assert (samples["period_ns"] * speed / MS).tolist() == [2, 2, 1, 1, 4, 4]
    assert events[-1] == GazeEnded(START_NS + end_ms * MS)


def test_small_steps_and_bulk_give_the_same_samples(minute):
    paced, bulk = play(Feed(minute))[0], play(Feed(minute), in_bulk=True)[0]
    assert len(paced) == 15_000
    assert paced.tobytes() == bulk.tobytes()


def spoiled(recording, text, in_bulk=True):
    return play(FaultySource(Feed(recording), parse_faults(text)), in_bulk)


def test_faults_follow_the_seed_and_not_the_batching(minute):
    text = "blinks=20,dropouts=10,noise=2,drift=9,stalls=10,bursts=50"
    bulk, paced = spoiled(minute, text)[0], spoiled(minute, text, in_bulk=False)[0]
    for name in ("time_ns", "x_px", "y_px", "right"):
        np.testing.assert_array_equal(bulk[name], paced[name])
    assert spoiled(minute, text + ",seed=1")[0].tobytes() != bulk.tobytes()


def test_each_fault_has_the_size_asked_for(minute):
    clean = spoiled(minute, "seed=0")[0]
    assert np.isnan(spoiled(minute, "blinks=200x60")[0]["x_px"]).mean() == pytest.approx(0.2, 0.2)
    assert (spoiled(minute, "noise=3")[0]["y_px"] - clean["y_px"]).std() == pytest.approx(3, 0.03)
    drifted = spoiled(minute, "drift=40")[0]
    moved_px = np.hypot(drifted["x_px"] - clean["x_px"], drifted["y_px"] - clean["y_px"])
    np.testing.assert_allclose(moved_px[[0, 7500]], [0, 20])
    thinned, events = spoiled(minute, "dropouts=30")
    assert sum(e.count for e in events if isinstance(e, SamplesLost)) == 15_000 - len(thinned) > 0
    assert max(e.count for e in events if isinstance(e, SamplesLost)) < 40  # One for each episode.


@pytest.mark.parametrize(
    ("text", "longest_ms"), [("bursts=1000", (996, 1000)), ("stalls=20x200", (200, 300))]
)
def test_bursts_and_stalls_delay_samples_but_lose_none(minute, text, longest_ms):
    samples = spoiled(minute, text, in_bulk=False)[0]
    assert len(samples) == 15_000
    np.testing.assert_array_equal(spoiled(minute, text)[0]["received_ns"], samples["received_ns"])
    assert (
        longest_ms[0] <= (samples["received_ns"] - samples["time_ns"]).max() / MS <= longest_ms[1]
    )


def test_a_calibration_undoes_the_drift(minute):
    source = FaultySource(Feed(minute), parse_faults("drift=6000"))
    source.observe(Record(on=True), START_NS)
    source.read(START_NS + 96 * MS)
    source.observe(Adjust("calibrate"), START_NS + 100 * MS)
    assert source.read(START_NS + 100 * MS)["x_px"].tolist() == [125.5]


@pytest.mark.parametrize(
    "text", ["winks=3", "blinks", "noise=-1", "noise=nan", "blinks=900", "seed=x"]
)
def test_wrong_faults_are_refused(text):
    with pytest.raises(InputError, match="--faults"):
        parse_faults(text)
