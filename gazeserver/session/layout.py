"""Format 1 of a session: the files of its folder, and what its journal holds."""

from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, ConfigDict

from gazeserver.paradigm.outline import Outline
from gazeserver.paradigm.progress import Checkpoint, SessionPlan

FORMAT = 1
JOURNAL = "session.sqlite"
TRIALS = "trials.csv"
ATTEMPTS = "attempts.csv"
LOCK = ".lock"
BROKE_OFF = "The session broke off."  # Why an attempt ended, if the journal just stops.

SCHEMA = """
CREATE TABLE description (json TEXT NOT NULL);
-- One for each start of the program: the first, and each resumption.
CREATE TABLE segments (segment INTEGER PRIMARY KEY, json TEXT NOT NULL);
-- Zstandard frames, each of whole samples in the protocol's layout.
CREATE TABLE samples (id INTEGER PRIMARY KEY, segment INTEGER NOT NULL, data BLOB NOT NULL);
-- The engine's other inputs and all its outputs, in order, in their wire form.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    segment INTEGER NOT NULL,
    after_samples INTEGER NOT NULL,
    is_input INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data BLOB NOT NULL
);
"""


class Description(BaseModel):
    """What must stay the same when a session is resumed."""

    model_config = ConfigDict(frozen=True)

    plan: SessionPlan
    gaze: str  # eyelink, mouse, sim, none or file.
    rig: dict[str, Any]  # The rig file's values.

    @property
    def paradigm_name(self) -> str:
        """Without its folder, which may have moved. This kind of path splits at either slash."""
        return PureWindowsPath(self.plan.paradigm).name


class Segment(BaseModel):
    model_config = ConfigDict(frozen=True)

    started: str  # Local time with its offset, ISO 8601.
    clock_ns: int | None  # The host's clock at that moment. None on virtual time.
    start: Checkpoint
    settings: dict[str, Any]  # The plan's, and any that a mended paradigm has gained.
    source: dict[str, str]  # The paradigm's files, by name. Never run.
    versions: dict[str, str]
    conditions: dict[str, Any]  # The display, virtual time, the gaze source's options and so on.
    outline: Outline | None = None  # The blocks and their plans. Early sessions lack it.

    @property
    def folder(self) -> Path:
        """Where the paradigm lay."""
        return Path(self.conditions["setup"]["folder"])
