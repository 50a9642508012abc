import subprocess
import sys
from pathlib import Path

from tests.eyelink.isolation import isolated


def test_the_driver_in_a_network_of_its_own(shared, tmp_path):
    cases = Path(__file__).with_name("driver_cases.py")
    options = "-q", "--timeout=40", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/cases"
    command = isolated(sys.executable, "-m", "pytest", *options, str(cases))
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
