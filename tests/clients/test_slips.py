import pytest

import gazeserver
from gazeserver.client import Client, Disconnected, Refusal, Rule, Trigger
from protocol.door import connect
from protocol.errors import InputError


def test_slips_are_named_where_they_are_made_and_no_marker_is_lost(serve):
    server = serve()
    with Client(**server.where) as client:
        spot = client.circle((300, 300), 100)
        for shape, rule, cause in [
            (client.polygon([]), Rule("a"), "3 to 1000 corners"),
            ((0, 0, 10, 10), Rule("a"), "wrong type"),
            (spot, Rule("a", sticky=1), "Rule.sticky: expected bool, not int"),
            (spot, Trigger("a", "enter"), "Trigger.event: expected 'crossing' or"),
            (spot, Trigger("a", "crossing", heading="right"), "is a vector"),
        ]:
            with pytest.raises(Refusal, match=cause):
                client.start_phase("look", {"a": shape}, [rule])
        client.start_phase(
            "look", {"a": spot, "keys": client.circle((500, 900), 50)}, [Rule("keys")]
        )
        client.end_phase()
        with pytest.raises(Refusal, match="expected str, not int"):
            client.mark(5)
        client.mark("the end", 9)
    for late in client.gaze, lambda: client.point((1, 1)), lambda: client.mark("x", now=True):
        with pytest.raises(Disconnected, match="closed"):
            late()
    assert server.ending()[0] == 0
    assert list(gazeserver.load(server.folder).events.query("kind == 'marker'").name) == ["the end"]


@pytest.mark.parametrize("host", [25810, "25810", "127.0.0.1:25810"])
def test_a_port_given_as_the_host_is_refused_before_any_connection(host):
    with pytest.raises(InputError, match="the port apart"):
        connect(None, host, 1)
