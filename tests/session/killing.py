"""Kills a real-time session again and again, resumes it, and checks what is left."""

import csv
import subprocess
import time
from contextlib import suppress

import numpy as np
import psutil

from gazeserver import Staircase, assert_verifies, load
from gazeserver.session.journal import open_journal
from protocol.clock import MS, now_ns
from protocol.errors import InputError
from protocol.records import TrialStarted
from tests.scenario import GAZESERVER
from tests.session.lab import PARADIGM, lab_run

SETTINGS = {"cards": 120, "reveal_ms": 200}
VICTIMS = {
    "loop": ["gazeserver.app.driving.loop"],
    "renderer": ["renderer"],
    "loop and renderer": ["gazeserver.app.driving.loop", "renderer"],
    "parent": ["parent"],
    "all": ["parent", "gazeserver.app.driving.loop", "renderer"],
}


def sheet_rows(folder):
    if not (folder / "trials.csv").exists():
        return []
    with (folder / "trials.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def stored(folder):
    """How many segments there are, whether the last has reached a trial, and its last sample."""
    try:
        with open_journal(folder) as journal:
            last = len(journal.segments)
            in_trials = any(segment == last for segment, _ in journal.messages(TrialStarted))
            return last, in_trials, max(journal.last_samples(last)["time_ns"], default=None)
    except InputError:
        return 0, False, None


def start(folder, seed):
    command = [*GAZESERVER, "run", PARADIGM, "--participant", "7", "--out", folder, "--gaze", "sim"]
    command += ["--display", "virtual", "--seed", str(seed)]
    command += [f"--set={name}={value}" for name, value in SETTINGS.items()]
    command += ["--resume"] * (folder / "session.sqlite").exists()
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_trials(run, folder, earlier_segments):
    while (found := stored(folder))[0] == earlier_segments or not found[1]:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.05)


def kill_once(folder, seed, victims, delay_s, in_start_up):
    """Returns the rows that could be read before the kill, and the ms of samples lost."""
    earlier = stored(folder)[0]
    run = start(folder, seed)
    if not in_start_up:
        wait_for_trials(run, folder, earlier)
    time.sleep(delay_s)
    family = {}
    while not family.keys() >= set(victims):
        assert run.poll() is None, run.stderr.read()
        family = {"parent": run} | {"".join(each.cmdline()[-1:]): each for each in run.children()}
    rows, killed_ns = sheet_rows(folder), now_ns()
    for name in victims:
        with suppress(psutil.NoSuchProcess):
            family[name].kill()
    _, said = run.communicate(timeout=90)  # The pipe closes once no child is left either.
    if "parent" not in victims:
        assert run.returncode == 1 and "process died" in said and "Traceback" not in said, said
    segments, _, last_ns = stored(folder)
    has_samples = segments > earlier and last_ns is not None
    assert has_samples or in_start_up
    return rows, max(0, killed_ns - last_ns) / MS if has_samples else None


def kill_and_resume(folder, seed, plan):
    """`plan` holds each kill's victims, delay, and whether that runs from the command's start."""
    outcomes = [kill_once(folder, seed, VICTIMS[name], *when) for name, *when in plan]
    resume = (folder / "session.sqlite").exists()
    assert not lab_run(seed=seed, settings=SETTINGS).into(folder, resume).reason
    final, session = sheet_rows(folder), load(folder)
    assert all(rows == final[: len(rows)] for rows, _ in outcomes)
    trials, numbers = session.trials, list(range(1, SETTINGS["cards"] + 1))
    assert [int(row["trial"]) for row in final] == numbers == list(trials.trial)
    assert list(trials.card) == np.random.default_rng([seed, 0]).permutation(len(numbers)).tolist()
    assert list(trials.points) == list((1000 + trials.correct).cumsum())
    staircase = Staircase(level=20)
    for level, correct in zip(trials.level, trials.correct, strict=True):
        assert level == staircase.level
        staircase.update(correct)
    assert (~session.attempts.finished).sum() == (trials.attempt - 1).sum()
    assert session.samples.time_ms.is_monotonic_increasing
    assert_verifies(folder, PARADIGM)
    return [lost_ms for _, lost_ms in outcomes]
