"""For a program that draws its own screen while `gazeserver serve` runs. See docs/clients.md.

It needs only pyzmq, msgpack, numpy and lazy-loader, and runs on Python 3.10 too.
"""

from gazeserver.client.connection import Disconnected, Refusal
from gazeserver.client.listener import Listener, Sample
from gazeserver.client.steering import Client, Event, Ledger
from protocol.serving import Rule, Trigger

__all__ = [
    "Client",
    "Disconnected",
    "Event",
    "Ledger",
    "Listener",
    "Refusal",
    "Rule",
    "Sample",
    "Trigger",
]
