import json

from gazeserver.app.rig.bench import grid_of_aois, restless_gaze, write_inputs
from tests.scenario import gazeserver


def test_the_benchs_gaze_is_never_lost_and_leaves_the_aois_half_the_time(tmp_path):
    aois = grid_of_aois(2)
    gaze, table = write_inputs(tmp_path, aois, restless_gaze(aois, 10))
    options = "--aois", table, "--screen=1024x768", "--fast", "--json"
    result = json.loads(gazeserver("replay", gaze, *options).stdout)
    assert result["missing"] == 0
    assert 4500 < sum(aoi["looked_ms"] for aoi in result["aois"].values()) < 5500
    assert result["changes"] > 110  # One for each stay, of 80 ms on average.
