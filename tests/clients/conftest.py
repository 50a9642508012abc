import pytest

from tests.clients.server import Server


@pytest.fixture
def serve(tmp_path):
    """Starts `gazeserver serve` into tmp_path / "session", on ports of its own."""
    servers = []

    def start(*options, gaze="mouse", **how):
        servers.append(Server(tmp_path / "session", "serve", "--gaze", gaze, *options, **how))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
