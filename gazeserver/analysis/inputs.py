"""From the paths that a user names to one study for each experiment among them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from gazeserver.analysis.authors import read_authors_table, with_raw_table
from gazeserver.analysis.sessions import NothingToAnalyseError, read_session
from gazeserver.analysis.sources import Part
from gazeserver.analysis.study import CONDITIONS, Study
from gazeserver.session.layout import JOURNAL, TRIALS
from protocol.errors import InputError
from protocol.tables import read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_studies(paths: Sequence[Path]) -> tuple[list[Study], list[str]]:
    """The studies, and notes on what was passed over."""
    notes: list[str] = []
    found = {
        (part.path.resolve(), part.condition): part for path in paths for part in _read(path, notes)
    }
    parts = list(found.values())
    examples = {part.source: part.path for part in parts}
    if len(examples) > 1:
        kinds = " and ".join(f"{source} ({path})" for source, path in examples.items())
        raise InputError(f"These paths mix {kinds}. Analyse each kind on its own.")
    studies = []
    for experiment in sorted({part.experiment for part in parts}):
        own = [part for part in parts if part.experiment == experiment]
        studies.append(assemble(own))
        notes += _odd_settings(own)
    return studies, list(dict.fromkeys(notes))


def assemble(parts: list[Part]) -> Study:
    """One experiment's parts as a study."""
    screened = [part for part in parts if part.screened]
    names = frozenset(name for part in screened for name in part.trials["participant"])
    for main in screened:
        raw = [part for part in parts if part.condition == main.condition and not part.screened]
        if len(raw) == 1 and sum(part.condition == main.condition for part in screened) == 1:
            others = [part for part in parts if part.condition != main.condition]
            parts = [*others, with_raw_table(main, raw[0])]

    origins: dict[tuple[str, str], Path] = {}
    for part in parts:
        for name in part.trials["participant"].unique():
            if (first := origins.setdefault((name, part.condition), part.path)) != part.path:
                raise InputError(
                    f"Participant {name} has {part.condition} trials in both {first} and "
                    f"{part.path}. Name only one of them, or move the other out of the folder."
                )

    trials = pd.concat([part.trials for part in parts], ignore_index=True)
    # Shorter names first puts 2 before 10.
    people = sorted(trials["participant"].unique(), key=lambda name: (len(name), name))
    ranks = {"participant": people, "condition": list(CONDITIONS)}
    trials = trials.sort_values(
        list(ranks), key=lambda keys: keys.map({k: i for i, k in enumerate(ranks[str(keys.name)])})
    )
    lacking = {(p.condition, name): why for p in parts for name, why in p.lacking.items()}
    first_part = parts[0]
    return Study(
        first_part.experiment,
        first_part.source,
        trials.reset_index(drop=True),
        lacking,
        names or None,
    )


def _odd_settings(parts: list[Part]) -> list[str]:
    """A pilot, or a session of another variant, would otherwise be pooled unnoticed."""
    odd: defaultdict[Path, list[str]] = defaultdict(list)
    for name in sorted({name for part in parts for name in part.settings}):
        values = {p.path.parent: str(p.settings[name]) for p in parts if name in p.settings}
        ((usual, _),) = Counter(values.values()).most_common(1)
        for folder, value in values.items():
            if value != usual:
                odd[folder].append(f"{name} is {value}, not {usual}")
    alike = defaultdict(list)
    for folder, differences in odd.items():
        alike["; ".join(differences)].append(str(folder))
    return [
        f"Settings differ from the other sessions' in {', '.join(folders)}: {differences}."
        for differences, folders in alike.items()
    ]


def _read(path: Path, notes: list[str]) -> list[Part]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.name in (JOURNAL, TRIALS) and (path.parent / JOURNAL).exists():
        path = path.parent
    if path.is_file():
        if parts := read_authors_table(path, read_text(path)):
            return parts
        raise InputError(
            f"{path} is not one of the authors' tables: no row names columns such as Response1 "
            f"or PICKED_LEFT_1. For a session, name its folder, with {JOURNAL} in it."
        )
    if (path / JOURNAL).exists():
        return [read_session(path, notes)]
    if parts := list(_read_folder(path, notes)):
        return parts
    cause = f"{path} holds no session of the study and none of the authors' tables."
    raise InputError(" ".join([cause, *notes[-1:]]))


def _read_folder(folder: Path, notes: list[str]) -> Iterator[Part]:
    """Tables directly inside, and sessions at any depth."""
    for path in sorted(folder.glob("*")):
        if path.is_file() and path.suffix.casefold() in TABLE_SUFFIXES:
            try:
                text = read_text(path)
            except InputError as reason:  # Somebody's notes, as likely as not.
                notes.append(f"Passed over: {reason}")
                continue
            if parts := read_authors_table(path, text):
                yield from parts
            else:
                notes.append(f"Passed over: {path} is not one of the authors' tables.")
    for session in _session_folders(folder, notes):
        if not (session / JOURNAL).exists():
            notes.append(f"Passed over: {session} has no {JOURNAL} to say whose trials it holds.")
            continue
        try:
            yield read_session(session, notes)
        except NothingToAnalyseError as reason:
            notes.append(f"Passed over: {reason}")


def _session_folders(top: Path, notes: list[str]) -> Iterator[Path]:
    """`rglob` would pass in silence over linked folders, and those that it cannot open."""

    def passed_over(error: OSError) -> None:
        notes.append(f"Passed over: cannot open {error.filename} ({error.strerror}).")

    seen = set()
    for name, inner, files in os.walk(top, onerror=passed_over, followlinks=True):
        if (real := Path(name).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        if JOURNAL in files or TRIALS in files:
            yield Path(name)
