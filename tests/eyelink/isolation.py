"""pylink runs only in a network namespace of its own, where no tracker could be reached."""

import os
from pathlib import Path


def is_isolated():
    """Without a route, nothing leaves loopback."""
    return len(Path("/proc/net/route").read_text().strip().splitlines()) <= 1


def isolated(*command):
    flags = "-n" if os.getuid() == 0 else "-rn"
    return ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]
