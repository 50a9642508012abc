from distributed import LocalCluster
from pytest import approx

SMALL = ("power", "--experiment", 1, "--trials", 12, "--studies", 2, "--sim-bias-sd", 0)


def row(result, effect, participants):
    wanted = effect, participants
    return next(it for it in result["power"] if (it["effect"], it["participants"]) == wanted)


def test_a_dask_cluster_gives_the_same_power_as_one_process(cli):
    options = (*SMALL, "--participants", 2, "--participants", 4, "--sim-bias", 1)
    status, alone, err = cli(*options, "--jobs", 1)
    assert (status, "Participants: 8 of 8" in err) == (0, True)
    assert row(alone, "sampling_bias", 4)["power"] == 1
    assert row(alone, "sampling_bias", 4)["interval"] == approx([0.342, 1], abs=0.001)
    assert row(alone, "bias_prevents_change", 2)["untested"] == 2

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        assert cli(*options, "--dask", cluster.scheduler_address)[:2] == (0, alone)
        assert cluster.scheduler.n_tasks > 0


def test_an_effect_in_the_other_direction_is_not_counted_as_found(cli):
    _, result, _ = cli(*SMALL, "--participants", 4, "--sim-bias", -1, "--jobs", 1)
    bias = row(result, "sampling_bias", 4)
    assert (bias["found"], bias["opposite"]) == (0, 2)


def test_a_wrong_setting_is_refused_before_any_simulation(cli):
    status, _, err = cli("power", "--set", "smapling_ms=5000")
    assert (status, err.count("\n")) == (2, 1)
    assert "smapling_ms" in err
