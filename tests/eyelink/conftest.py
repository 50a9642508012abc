import pytest

from tests.eyelink.lab import Lab


@pytest.fixture
def lab(tmp_path, xvfb):
    made = Lab(tmp_path)
    yield made
    if made.process and not made.has_ended():
        made.process.kill()  # Its children go when it does.
        made.process.wait()
