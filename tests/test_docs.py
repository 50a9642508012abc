"""The manual's commands and snippets are run, and its links followed.

The simulated participant on virtual time sits in for a person. What needs a tracker, a window or a
second program runs in cli/test_live_docs.py.
"""

import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from gazeserver.cli.main import gazeserver as command_line
from protocol.errors import InputError
from tests.manual import LIVE, PAGES, ROOT, TEXT, blocks, commands_in, commands_in_prose

OF_OTHER_PROGRAMS = {"--no-deps", "--help", "--version"}
TASK = """
from gazeserver import *
async def trial(rig, plan):
    left = Rectangle((-14, 0), 24, 30)
    return {"seen_left_ms": (await rig.reveal_on_gaze(left, 3000))[left].seen_ms}
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([1])])
"""
AROUND_A_PHASE = """
from gazeserver import *
from tests.scenario import looking, play
cross, first, second = Cross(), Circle((8, 0), 1), Circle((10, 0), 1)
async def phase(rig):
{}
    return jump
saccade = [((x / 4, 0), 1) for x in range(32)]
assert play(phase, looking(((0, 0), 700), *saccade, ((8, 0), 2000))).result.flip_ms > 0
"""


def gazeserver(*words):
    try:
        assert not command_line.main(list(words), standalone_mode=False)
    except InputError as error:
        assert "--resume" in words and "nothing to resume" in str(error), error


def pilot(paradigm, out, *options):
    gazeserver("run", paradigm, "--participant=1", f"--out={out}", "--gaze=sim", "--fast", *options)


def lay_out_a_lab(page, shared):
    """The files that the pages take for granted."""
    shutil.copytree(ROOT / "examples", "examples")
    recordings = shared / "recordings"
    for name in "task.py", "my_paradigm.py":
        Path(name).write_text(TASK)
    for copy, original in {
        "aois.csv": ROOT / "examples/two-patches.csv",
        "p01.edf": recordings / "edf/eyelinkreader-10-blocks.edf",
        "p01.asc": recordings / "asc/cili-bino1000.asc",
        "data/p02.asc": recordings / "asc/cili-mono500.asc",
        "pilots/03.asc": recordings / "asc/eyelinkparser-data1.asc",
    }.items():
        Path(copy).parent.mkdir(exist_ok=True)
        shutil.copyfile(original, copy)
    if page.name == "sessions.md":
        pilot("task.py", "pilots/03")
    if page.name == "analysis.md":
        pilot("kaanders-exp2-free", "sessions/1", "--trials", "9")


def run_power(words):
    """With one study of two, and a cluster on this machine."""
    for at in [at for at, word in enumerate(words) if word == "--participants"]:
        words[at + 1] = "2"
    with ExitStack() as stack:
        if "--dask" in words:
            from distributed import LocalCluster

            loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(
                LocalCluster(n_workers=1, threads_per_worker=2, **loopback)
            )
            words[words.index("--dask") + 1] = cluster.scheduler_address
        size = ["--participants=2"] * ("--participants" not in words)
        jobs = ["--jobs=1"] * ("--dask" not in words)
        gazeserver("power", *words, *size, *jobs, "--studies=1", "--trials=4")


def run_command(line):
    globbed = (Path().glob(word) if "*" in word else [word] for word in shlex.split(line))
    name, *words = (str(each) for matches in globbed for each in matches)
    command_line.commands[name].make_context(name, list(words))  # As it stands, before it is cut.
    if name == "run":
        given = words[words.index("--gaze") + 1] if "--gaze" in words else "none"
        words += ["--gaze", "sim"] * (given in ("eyelink", "mouse", "none")) + ["--trials", "1"]
    if name == "power":
        run_power(words)
    elif name not in LIVE:
        gazeserver(name, *words, *["--fast"] * (name in ("run", "replay", "demo")))


def run_snippet(code):
    if name := re.match(r"# (\w+\.py)\n", code):
        Path(name[1]).write_text(code)
    if re.search(r"^\w.* = await ", code, re.M):
        code = AROUND_A_PHASE.format(re.sub(r"(?m)^", "    ", code))
    exec(code, names := {"gazeserver": __import__("gazeserver")})
    for name, test in list(names.items()):
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.stem)
def test_commands_and_snippets_run(page, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out_a_lab(page, shared)
    for language, code in blocks(page):
        if language == "sh":
            for line in commands_in(code):
                run_command(line)
        elif "gazeserver.client" not in code:
            run_snippet(code)


@pytest.mark.parametrize(
    "line", [each for each in commands_in_prose() if not each.startswith(LIVE)]
)
def test_commands_in_prose_run(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command(line)


def test_options_in_prose_exist():
    """In the command that they follow or, if they stand alone, in any."""
    options = {
        name: {word for each in command.params for word in each.opts + each.secondary_opts}
        for name, command in command_line.commands.items()
    }
    anywhere = set().union(*options.values(), OF_OTHER_PROGRAMS)
    spans = re.findall("`([^`]+)`", re.sub(r"(?s)```.*?```", "", TEXT))
    for span in spans:
        first = span.removeprefix("gazeserver ").split()[0]
        if first in options or first.startswith("--"):
            assert set(re.findall(r"--\w[\w-]*", span)) <= options.get(first, anywhere), span


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_first_experiment_is_shown_as_it_is():
    example = (ROOT / "examples/three_pictures.py").read_text()
    assert ("python", example) in blocks(ROOT / "docs/first-experiment.md")
