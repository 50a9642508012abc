"""Two network namespaces with a cable between them and no way out. It needs root."""

import subprocess
from contextlib import ExitStack, contextmanager

NEAR_ADDRESS, FAR_ADDRESS = "192.0.2.1", "192.0.2.2"
FAR_CLOCK_AHEAD_S = 5000
OWN_CLOCK = ["unshare", "-T", "--monotonic", str(FAR_CLOCK_AHEAD_S)]
# The tracker's stand-in allows no cable. The product takes this address for another machine's.
SECOND_LOOPBACK = "127.0.0.2"


@contextmanager
def machine():
    """Yields a namespace's process, and the start of a command that runs within it."""
    command = ["unshare", "-n", "sh", "-c", "ip link set lo up && echo up && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n"
        yield holder.pid, ["nsenter", "-t", str(holder.pid), "-n"]


@contextmanager
def two_machines():
    with ExitStack() as stack:
        (_, near), (far_pid, far) = (stack.enter_context(machine()) for _ in range(2))
        for inside, command in (
            (near, f"link add cable type veth peer name cable netns {far_pid}"),
            (near, f"address add {NEAR_ADDRESS}/30 dev cable"),
            (far, f"address add {FAR_ADDRESS}/30 dev cable"),
            (near, "link set cable up"),
            (far, "link set cable up"),
        ):
            subprocess.run([*inside, "ip", *command.split()], check=True)
        yield near, [*far, *OWN_CLOCK]
