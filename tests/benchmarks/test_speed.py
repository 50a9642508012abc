"""pytest-benchmark suites, for comparing two commits: pytest tests/benchmarks/test_speed.py"""

import pytest

from gazeserver import Rectangle
from gazeserver.app.rig.bench import kernel_runs
from protocol.codec import decode, encode
from protocol.display import Show
from tests.scenario import looking, play


@pytest.mark.parametrize("kernel", ["rules_one_by_one", "ledger_in_bulk"])
@pytest.mark.parametrize("aois", [2, 100, 1000])
def test_ten_seconds_of_samples(benchmark, aois, kernel):
    assert benchmark(kernel_runs(aois)[kernel]) == 10_000


def test_a_change_onto_the_wire_and_back(benchmark):
    change = Show(1, 2, (3,))
    assert benchmark(lambda: decode(encode(change))) == change


def test_a_minute_of_free_sampling_on_virtual_time(benchmark):
    patches = [Rectangle((x, 0), 6, 6) for x in (-10, 10)]
    gaze = looking(*[((-10, 0), 300), ((10, 0), 300)] * 101)
    journal = benchmark(play, lambda rig: rig.reveal_on_gaze(patches, 60_000), gaze)
    assert journal.result.switches == 200
