"""The loop's latency while `serve` refuses bad input as fast as one process can send it.

python -m tests.benchmarks.client_refusals
"""

import multiprocessing
import os
import socket
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import msgpack
import numpy as np
import zmq

from gazeserver.client import Listener
from gazeserver.session.journal import open_journal
from protocol.clock import MS, SECOND, now_ns
from protocol.records import Sent
from tests.clients.server import WEB_REQUEST, Bare, Server

ROUNDS, SPELL_NS = 4, SECOND
ALLOWED_MS = 0.5  # Added to the 99th percentile with nobody else there.
FLOODS = {
    "malformed": b"\xc1" * 100,
    "oversized": b"x" * 3_000_000,
    "flood": msgpack.packb(["Ping"]),
    "other version": msgpack.packb(["Hello", 2]),
    "listener steering": msgpack.packb(["Goodbye"]),
}
PLACES_PX = cycle([(50, 50), (150, 50)])
KINDS = "nobody", *FLOODS, "no key", "web page"
NO_KEY_GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x01NULL").ljust(64, b"\0")


def send_bad_input(port, key_file, orders):
    """For each kind and deadline that it is given; answers with the number of tries."""
    for kind, until_ns in iter(orders.recv, None):
        tries = 0
        with Bare(port, key_file, connect=False) as peer:
            peer.socket.sndhwm, peer.socket.sndtimeo = 8, 50
            peer.socket.reconnect_ivl = 1  # An oversized message cuts the connection.
            peer.connect()
            peer.ask("Hello", 1)
            while now_ns() < until_ns and kind != "nobody":
                with suppress(zmq.Again, OSError):
                    if kind in FLOODS:
                        peer.socket.send(FLOODS[kind])
                    else:
                        with socket.create_connection(("127.0.0.1", port), 1) as stranger:
                            stranger.sendall(WEB_REQUEST if kind == "web page" else NO_KEY_GREETING)
                            with suppress(ConnectionResetError):
                                stranger.makefile("rb").read()
                    tries += 1
        orders.send(tries)


def switch_for_a_spell(client, until_ns, switches):
    """Moves gaze in and out. Notes each switch's seq, its sample's time and when it arrived."""
    while now_ns() < until_ns:
        client.send("Pointer", next(PLACES_PX), 0)
        _, seq, _, sample_ns = client.receive()
        switches.append((seq, sample_ns, now_ns()))
        time.sleep(0.002)


def main(folder):
    os.environ["GAZESERVER_KEYS"] = str(keys := folder / "keys")
    server = Server(folder / "session", "serve", "--gaze", "mouse")
    switches, tries = defaultdict(list), defaultdict(int)
    context = multiprocessing.get_context("spawn")
    orders, theirs = context.Pipe()
    arguments = server.port + 3, keys / "listen.key", theirs
    try:
        Listener(**server.where).close()
        context.Process(target=send_bad_input, args=arguments, daemon=True).start()
        orders.send(("nobody", 0))
        orders.recv()
        with Bare(server.port, keys / "steer.key") as client:
            client.ask("Hello", 1)
            client.ask("Claim")
            client.socket.rcvtimeo = 5_000
            client.ask("StartPhase", "p", [["Aoi", "a", ["Rect", 0, 0, 100, 100]]], [["Rule", "a"]])
            for kind in KINDS * ROUNDS:
                orders.send((kind, until_ns := now_ns() + SPELL_NS))
                switch_for_a_spell(client, until_ns, switches[kind])
                tries[kind] += orders.recv()
                time.sleep(0.3)
            client.ask("Goodbye")
        orders.send(None)
        assert server.ending()[0] == 0
    finally:
        server.stop()
    with open_journal(server.folder) as journal:
        sent_ns = {sent.seq: sent.time_ns for _, sent in journal.messages(Sent)}

    print("| sent by another process | a second | sample → decision, ms | sample → client, ms | |")
    print("|---|---|---|---|---|")
    misses, limit_ms = 0, None
    for kind in KINDS:
        seqs, sample_ns, arrived_ns = np.array(switches[kind]).T
        decided, arrived = (
            np.percentile((times_ns - sample_ns) / MS, [50, 99])
            for times_ns in (np.array([sent_ns[seq] for seq in seqs]), arrived_ns)
        )
        limit_ms = limit_ms or decided[1] + ALLOWED_MS
        misses += (missed := decided[1] > limit_ms)
        cells = " | ".join("{:.2f} / {:.2f}".format(*each) for each in (decided, arrived))
        print(f"| {kind} | {tries[kind] // ROUNDS} | {cells} | {'MISS' if missed else 'ok'} |")
    print(f"\np50 / p99. Target: the decision's p99 at most {limit_ms:.2f} ms.")
    return misses


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(bool(main(Path(temporary))))
