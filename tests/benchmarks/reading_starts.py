"""From the command line to the first sample of a live replay, for long files of each format.

python tests/benchmarks/reading.py --starts [--hours 10]
"""

import gzip
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.replay.files import EDF_END, EDF_START, edf_block, table

AOIS = Path(__file__).parents[2] / "examples/two-patches.csv"
# The real command line. Its status line hears of each page of the journal.
FIRST_SAMPLE = """
import sys, time
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
class Watcher(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "gazeserver.cli.status":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), watch(module.Status))
        return spec
def watch(status):
    def take(self, page):
        if page.samples and not hasattr(self, "done"):
            self.done = print(time.time(), flush=True)
            sys.exit()
    status.take = take
sys.meta_path.insert(0, Watcher())
from gazeserver.cli.main import main
main()
"""
PARADIGM = """
from gazeserver import Block, Cross, Paradigm
async def trial(rig, plan):
    await rig.show(Cross(), 60_000)
paradigm = Paradigm(trial=trial, blocks=lambda design: [Block([0])])
"""


def write_edf(path, minutes):
    with path.open("wb") as file:
        file.write(EDF_START)
        for minute in range(minutes):
            marks = [(1, f"TRIALID {minute}"), (59_000, "TRIAL_RESULT")]
            file.write(edf_block(10_000_000 + 60_010 * minute, 60_000, marks))
        file.write(EDF_END)


def write_rows(file, minutes, row):
    """Stamps count in ms from 1,000 s. Each 100 s differ in their leading digits and trial only."""
    rows = table(100_000, "", row, step_ms=1).splitlines()
    text = "".join(f"@{index:05}{row}\n" for index, row in enumerate(rows))
    for part in range(minutes * 60 // 100):
        file.write(text.replace("@", str(10 + part)).replace("#", str(part)).encode())


def write_bids(folder, minutes):
    units = {"timestamp": "ms", "x_coordinate": "pixel", "y_coordinate": "pixel"}
    sidecar = {"Columns": list(units), **{name: {"Units": unit} for name, unit in units.items()}}
    (folder / "sub-1_task-a_physio.json").write_text(json.dumps(sidecar))
    events = "".join(f"{60 * minute}\t0\tTRIALID {minute}\n" for minute in range(minutes))
    (folder / "sub-1_task-a_events.tsv").write_text("onset\tduration\ttrial_type\n" + events)
    path = folder / "sub-1_task-a_recording-eye1_physio.tsv.gz"
    with gzip.open(path, "wb", 1) as file:
        write_rows(file, minutes, "\t{x}\t{y}")
    return path


def start_s(scratch, *arguments):
    command = [sys.executable, "-c", FIRST_SAMPLE, *map(str, arguments), "--display", "virtual"]
    shutil.rmtree(scratch / "session", ignore_errors=True)
    start = time.time()
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"{arguments} failed: {done.stderr}")
    return float(done.stdout.split()[0]) - start


def time_starts(folder, asc, minutes, report):
    """`asc` holds that many minutes, each a block that is labelled with its number from 0."""
    spans, last_span = ["--from", "TRIALID"], ["--from", f"TRIALID {minutes - 1}"]
    (paradigm := folder / "look.py").write_text(PARADIGM)
    run = ["run", paradigm, "--participant", "p", "--out", folder / "session", "--gaze"]

    def time_each(name, path, *choices, bound=()):
        """A part that can only be reached by unpacking or parsing all before it has no target."""
        screen = ["--screen", "1024x768"]
        for kind, options in [*(("replay", c) for c in choices), ("run", choices[-1])]:
            command = [*run, path] if kind == "run" else ["replay", path, "--aois", AOIS]
            seconds = sorted(start_s(folder, *command, *screen, *options) for _ in range(3))[1]
            text = f"{kind} {' '.join([name, *options])}: {seconds:.2f} s (at most 2)"
            report(text, seconds <= 2)
        for options in bound:
            seconds = start_s(folder, "replay", path, "--aois", AOIS, *screen, *options)
            print(f"replay {' '.join([name, *options])}: {seconds:.2f} s (read up to there)")
        path.unlink()

    last_block, zipped = ["--block", str(minutes)], folder / "made-up.asc.gz"
    with asc.open("rb") as plain, gzip.open(zipped, "wb", 1) as file:
        shutil.copyfileobj(plain, file)
    time_each("ASC", asc, [], spans, last_span, last_block)
    time_each("gzipped ASC", zipped, [], spans, bound=[last_block])
    write_edf(path := folder / "made-up.edf", minutes)
    time_each("EDF", path, [], [*spans, "--to", "TRIAL_RESULT"], bound=[last_block])
    with (path := folder / "made-up.csv").open("wb") as file:
        file.write(b"time_ms,x,y,trial\n")
        write_rows(file, minutes, ",{x},{y},#")
    time_each("table", path, [], bound=[["--block", str(minutes * 60 // 100)]])
    time_each("BIDS", write_bids(folder, minutes), [], spans, bound=[last_span])
