"""No tracker or monitor is at hand, so a simulated session is relabelled to look as if one were."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

from protocol.codec import decode, encode
from protocol.tracker import TrackerEvent

_EVENTS = [
    TrackerEvent("tracker", 0, {"model": "EyeLink 1000 Plus", "version": "5.15", "link_filter": 1}),
    TrackerEvent("validation", 0, {"mean_deg": 0.5, "max_deg": 0.9, "eye": "right"}),
    TrackerEvent("validation", 0, {"mean_deg": 0.3, "max_deg": 0.6, "eye": "right"}),
]


def as_if_on_a_rig(folder):
    with closing(sqlite3.connect(folder / "session.sqlite")) as database, database:

        def rewrite_first(kind, change, suits=lambda _: True):
            rows = database.execute("SELECT id, data FROM entries WHERE kind = ?", [kind])
            at, old = next(
                (at, decode(data)) for at, data in rows.fetchall() if suits(decode(data))
            )
            database.execute("UPDATE entries SET data = ? WHERE id = ?", [encode(change(old)), at])

        rig = json.dumps({"screen": {"distance_cm": 57}})
        database.execute(
            "UPDATE description SET json = json_set(json, '$.gaze', 'eyelink', '$.rig', json(?))",
            [rig],
        )
        database.execute(
            "UPDATE segments SET json = "
            "json_set(json, '$.clock_ns', 0, '$.conditions.setup.display', 'window')"
        )
        rewrite_first(
            "Started",
            lambda old: replace(
                old,
                display=replace(old.display, paced=False),
                screen=replace(old.screen, distance_cm=57),
            ),
        )
        rewrite_first("Change", lambda old: replace(old, late=True), lambda old: old.flip_ns)
        database.executemany(
            "INSERT INTO entries VALUES (NULL, 1, 0, 1, 'TrackerEvent', ?)",
            [[encode(event)] for event in _EVENTS],
        )


def without_samples(folder):
    with closing(sqlite3.connect(folder / "session.sqlite")) as database, database:
        database.execute("UPDATE description SET json = json_set(json, '$.gaze', 'none')")
        database.execute("DELETE FROM samples")
