"""A segment's events, and the sidecar that explains them."""

from typing import Any

import pandas as pd

from gazeserver.session.bids.physio import Recording
from gazeserver.session.history import Sitting
from gazeserver.session.tables import Session

_KINDS = {
    "trial": "An attempt at a trial.",
    "phase": "A phase, from its first to its closing flip.",
    "shown": "The layer in `name` was on screen, by the reported flips.",
    "visit": "Gaze stayed in the area of interest in `name`.",
    "saccade": "A saccade, as detected during the session.",
    "key_down": "The key in `name` went down.",
    "key_up": "The key in `name` went up.",
    "marker": "The paradigm's marker in `name`, dated to its flip.",
}
_COLUMNS = {
    "onset": {"Description": "From the first gaze sample, or else the run's start.", "Units": "s"},
    "duration": {"Description": "n/a where the run broke off before the end.", "Units": "s"},
    "trial_type": {"Description": "The kind of event.", "Levels": _KINDS},
    "trial": {"Description": "The trial's number, as in the _beh.tsv file."},
    "attempt": {"Description": "Counts the tries at this trial number."},
    "finished": {"Description": "1 if the attempt ran to its end, and so is in the _beh.tsv file."},
    "phase": {"Description": "The phase in which the event lies."},
    "name": {"Description": "The layer, area of interest, key or marker."},
}


def events(session: Session, sitting: Sitting, recording: Recording) -> pd.DataFrame:
    def stretches(table: pd.DataFrame, kind: str) -> pd.DataFrame:
        return table.assign(kind=kind, duration_ms=table.end_ms - table.start_ms)

    table = pd.concat(
        [
            session.attempts.assign(kind="trial"),
            session.phases.assign(kind="phase"),
            stretches(session.shown, "shown").rename(columns={"layer": "name"}),
            stretches(session.visits, "visit").rename(columns={"aoi": "name"}),
            stretches(session.saccades, "saccade"),
            session.events[session.events.kind.isin(_KINDS)].assign(duration_ms=0.0),
        ]
    )
    table = table[table.segment == sitting.number].sort_values("time_ms", kind="stable")
    return table.assign(
        onset=recording.onset_s(table.time_ms.to_numpy()).round(6),
        duration=(table.duration_ms / 1000).round(6),
        trial_type=table.kind,
    )[list(_COLUMNS)]


def events_sidecar(session: Session, sitting: Sitting) -> dict[str, Any]:
    screen, display = sitting.rig.screen, sitting.rig.display
    presentation = {
        "ScreenDistance": round(screen.distance_cm / 100, 5),
        "ScreenSize": [round(screen.width_cm / 100, 5), round(screen.height_cm / 100, 5)],
        "ScreenResolution": [screen.width_px, screen.height_px],
        "ScreenOrigin": ["top", "left"],
        "ScreenRefreshRate": round(display.refresh_hz, 3),
        "OperatingSystem": sitting.segment.versions["system"],
        "SoftwareName": "gazeserver",
        "SoftwareVersion": sitting.segment.versions["gazeserver"],
    }
    return _COLUMNS | {
        "StimulusPresentation": presentation,
        "ScreenMeasured": bool(session.description.rig),
        "RefreshPaced": display.paced,
        "VirtualTime": sitting.is_virtual,
    }
