"""The host's clock. Every `_ns` time is on it unless its name says otherwise."""

import time

# Shared by all processes of a machine and fine-grained on Windows, which `monotonic` is not.
now_ns = time.perf_counter_ns

NEVER_NS = 2**62
MS = 1_000_000
SECOND = 1_000_000_000


def ns_from_ms(duration_ms: float) -> int:
    return round(duration_ms * MS)


def wait_until(deadline_ns: int, spin_ns: int = 100_000) -> None:
    """Sleep, then spin for the last `spin_ns`, since a sleep wakes late."""
    if (sleep_ns := deadline_ns - spin_ns - now_ns()) > 0:
        time.sleep(sleep_ns / SECOND)
    while now_ns() < deadline_ns:
        pass
