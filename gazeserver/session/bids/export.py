"""Finds a session's place in a data set, and puts its files there. It never replaces one."""

import csv
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gazeserver.session.bids.events import events, events_sidecar
from gazeserver.session.bids.physio import Recording
from gazeserver.session.history import Sitting
from gazeserver.session.sheet import cell
from gazeserver.session.store import is_being_written
from gazeserver.session.tables import Session
from protocol.errors import InputError

BIDS_VERSION = "1.11.1"
_DESCRIPTION = "dataset_description.json"
_ORIGIN = "Gazeserver"  # The key, in each _beh.json, of where the run came from.
_README = """\
Sessions exported by gazeserver. Each run is one stretch of a session: a session that was resumed
has several. _beh.tsv has one row for each finished trial. _events.tsv says what was on screen, and
what the participant did. _physio.tsv.gz holds the gaze samples, if gaze was recorded.
"""


@dataclass
class Exported:
    subject: str
    written: list[str] = field(default_factory=list)  # Paths within the data set.
    already_there: list[str] = field(default_factory=list)


def label(given: str | None, fallback: str, option: str) -> str:
    """BIDS labels hold only plain letters and digits."""
    if given is not None and not re.fullmatch("[A-Za-z0-9]{1,60}", given):
        raise InputError(f"{option} takes up to 60 plain letters and digits, not {given!r}.")
    made = given or re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", fallback))
    if not 0 < len(made) <= 60:
        raise InputError(f"No BIDS label can be made from {fallback!r}. Give one with {option}.")
    return made


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _write_tsv(path: Path, table: pd.DataFrame) -> None:
    def text(value: Any) -> Any:
        if pd.isna(value) or value == "":
            return "n/a"
        return cell(re.sub(r"[\t\r\n]", " ", value) if isinstance(value, str) else value)

    with path.open("w", encoding="utf-8", newline="") as file:
        rows: list[Any] = [table.columns, *table.astype(object).itertuples(index=False)]
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(map(text, r) for r in rows)


def _gaze_origin(session: Session, sitting: Sitting) -> dict[str, Any]:
    if session.gaze != "eyelink":
        return {}
    tracker = (sitting.tracker_events("tracker") or [{}])[-1]
    validations = sitting.tracker_events("validation")
    means, worst = (
        [e[k] for e in validations if e.get(k) is not None] for k in ("mean_deg", "max_deg")
    )
    known = {
        "Manufacturer": "SR Research",
        "ManufacturersModelName": tracker.get("model"),
        "SoftwareVersions": tracker.get("version"),
        "CalibrationType": tracker.get("calibration"),
        "AverageCalibrationError": sum(means) / len(means) if means else None,
        "MaximalCalibrationError": max(worst, default=None),
    }
    return {name: value for name, value in known.items() if value is not None}


def _write_run(session: Session, sitting: Sitting, stem: Path, task: str) -> Iterator[Path]:
    """Yields each file once written. The _beh.json comes last: it marks the run as exported."""

    def path(suffix: str) -> Path:
        return stem.with_name(f"{stem.name}_{suffix}")

    recording = Recording(sitting, session.history.samples(sitting))
    named = {"TaskName": task}
    for number, (eye, values) in enumerate(recording.eyes(), start=1):
        recording.write(data := path(f"recording-eye{number}_physio.tsv.gz"), values)
        sidecar = recording.sidecar(eye, values) | _gaze_origin(session, sitting)
        sidecar["GazeSource"] = session.gaze
        _write_json(about := path(f"recording-eye{number}_physio.json"), named | sidecar)
        yield from (data, about)
    _write_tsv(path("events.tsv"), events(session, sitting, recording))
    _write_json(path("events.json"), named | events_sidecar(session, sitting))
    trials = session.trials
    own = trials[trials.trial.isin([each.trial for each in sitting.attempts if each.finished])]
    # BIDS keeps these two names for events files.
    _write_tsv(
        path("beh.tsv"), own.rename(columns={k: f"trial_{k}" for k in ("onset", "duration")})
    )
    origin = {
        "Participant": session.participant,
        "Paradigm": session.description.paradigm_name,
        "Gaze": session.gaze,
        "Seed": session.seed,
        "Segment": sitting.number,
        "Started": sitting.segment.started,
    }
    _write_json(path("beh.json"), named | {_ORIGIN: origin})
    yield from map(path, ["events.tsv", "events.json", "beh.tsv", "beh.json"])


def _exported_runs(subject_folder: Path, participant: str, is_named: bool) -> dict[str, Path]:
    """By their start. Two IDs may boil down to one label, and must not become one person."""
    runs = {}
    for path in subject_folder.rglob("*_beh.json"):
        try:
            origin = dict(json.loads(path.read_bytes())).get(_ORIGIN)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is not a JSON object ({error}). Mend it first.") from None
        if origin:
            runs[origin["Started"]] = path
            if origin["Participant"] != participant and not is_named:
                raise InputError(
                    f"{subject_folder} holds participant {origin['Participant']!r}, not "
                    f"{participant!r}. Say who this is with --subject."
                )
    return runs


def _check_place(root: Path, subject: str, visit: str | None) -> None:
    present = [each.name for each in root.glob("[!.]*")]
    if present and _DESCRIPTION not in present:
        raise InputError(f"{root} is neither empty nor a BIDS data set. Name a new folder.")
    if alike := [name for name in present if name != subject and name.lower() == subject.lower()]:
        raise InputError(f"{root} has {alike[0]}, too like {subject}. Choose with --subject.")
    folders = [each.name for each in (root / subject).glob("*/")]
    if folders and any(name.startswith("ses-") for name in folders) != bool(visit):
        mend = "Leave out --session." if visit else "Name this one with --session."
        raise InputError(f"{root / subject} has {'no ' * bool(visit)}session folders. {mend}")


def _register(root: Path, subject: str) -> None:
    if not (root / _DESCRIPTION).exists():
        description = {
            "Name": root.resolve().name,
            "BIDSVersion": BIDS_VERSION,
            "DatasetType": "raw",
            "GeneratedBy": [{"Name": "gazeserver", "Version": version("gazeserver")}],
        }
        _write_json(root / _DESCRIPTION, description)
        (root / "README").write_text(_README, encoding="utf-8")
        (root / "participants.tsv").write_bytes(b"participant_id\n")
    if not (path := root / "participants.tsv").exists():
        return
    known = path.read_bytes()
    header, *rows = [line.split(b"\t") for line in known.splitlines()] or [[]]
    if subject.encode() not in (row[0] for row in rows):
        end = b"\r\n" if b"\r\n" in known else b"\n"
        row = b"\t".join([subject.encode()] + [b"n/a"] * (len(header) - 1))
        with path.open("ab") as file:
            file.write(end * (not known.endswith(b"\n")) + row + end)


def export(
    session: Session,
    root: Path,
    subject: str | None = None,
    visit: str | None = None,
    task: str | None = None,
    on_file: Callable[[], None] = lambda: None,
) -> Exported:
    """`visit` is what BIDS calls a session. Each segment that reached the screen becomes a run."""
    session.history.require_screens()
    if is_being_written(session.folder):
        raise InputError(f"The session in {session.folder} is still running. Export it afterwards.")
    entities = [f"sub-{label(subject, session.participant, '--subject')}"]
    entities += [] if visit is None else [f"ses-{label(visit, '', '--session')}"]
    task = label(task, Path(session.description.paradigm_name).stem, "--task")
    folder, prefix = root.joinpath(*entities, "beh"), "_".join([*entities, f"task-{task}"])
    done = Exported(entities[0])
    try:
        _check_place(root, done.subject, visit)
        earlier = _exported_runs(root / done.subject, session.participant, subject is not None)
        root.mkdir(parents=True, exist_ok=True)
        for sitting in (each for each in session.history.sittings if each.phases):
            if there := earlier.get(sitting.segment.started):
                done.already_there.append(there.relative_to(root).as_posix())
                continue
            taken = {
                int(n)
                for p in folder.glob(f"{prefix}_*")
                for n in re.findall(r"_run-(\d+)", p.name)
            }
            name = f"{prefix}_run-{next(run for run in count(1) if run not in taken)}"
            with TemporaryDirectory(prefix=".export-", dir=root) as drafts:
                files = []
                for file in _write_run(session, sitting, Path(drafts, name), task):
                    files.append(file)
                    on_file()
                _register(root, done.subject)
                folder.mkdir(parents=True, exist_ok=True)
                moved = [file.rename(folder / file.name) for file in files]
            done.written += [file.relative_to(root).as_posix() for file in moved]
    except OSError as error:
        raise InputError(f"Cannot write to {root} ({error.strerror}). Name another.") from None
    return done
