"""A private X server, for tests and benchmarks."""

import subprocess
from contextlib import contextmanager


@contextmanager
def private_x_server(*options):
    """Yields the name for DISPLAY, and the server's process id."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-noreset", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f":{int(server.stdout.readline())}", server.pid
        finally:
            server.terminate()
