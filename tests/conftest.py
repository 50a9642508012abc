import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.x_server import private_x_server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("The public recordings and study data are not in ../shared.")
    return folder


@pytest.fixture(autouse=True)
def keys(tmp_path_factory, monkeypatch):
    """Keeps a session's keys out of the home folder."""
    folder = tmp_path_factory.mktemp("home") / "keys"
    monkeypatch.setenv("GAZESERVER_KEYS", str(folder))
    return folder


@pytest.fixture
def xvfb(monkeypatch):
    """A private X server, named by DISPLAY for this test and its child processes."""
    with private_x_server() as (display, _):
        monkeypatch.setenv("DISPLAY", display)
        yield display


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, lest missing data pass for a green run."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report
