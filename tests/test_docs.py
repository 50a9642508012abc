"""The manual's commands and snippets are run, and its links followed.

The simulated participant on virtual time sits in for a person. What needs a tracker, a second
program or many minutes is only parsed here; its own tests run it.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from gazeserver.cli.main import gazeserver as command_line
from tests.scenario import gazeserver

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ONLY_PARSED = {"serve", "monitor", "check", "power", "bench"}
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


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pilot(paradigm, out, *options):
    options = "--participant", "1", "--out", out, "--gaze", "sim", "--fast", *options
    gazeserver("run", paradigm, *options, check=True)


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


def run_command(line):
    words = shlex.split(line, comments=True)[1:]
    globbed = (Path().glob(word) if "*" in word else [word] for word in words if word != "&")
    name, *words = (str(each) for matches in globbed for each in matches)
    command_line.commands[name].make_context(name, list(words))
    if name in ONLY_PARSED:
        return
    if name == "run":
        given = words[words.index("--gaze") + 1] if "--gaze" in words else "none"
        words += ["--gaze", "sim"] * (given in ("eyelink", "mouse", "none")) + ["--trials", "1"]
    words += ["--fast"] * (name in ("run", "replay", "demo"))
    done = gazeserver(name, *words)
    assert done.returncode == 0 or "nothing to resume" in done.stderr, (line, done.stderr)


def run_snippet(code):
    if name := re.match(r"# (\w+\.py)\n", code):
        Path(name[1]).write_text(code)
    if re.search(r"^\w.* = await ", code, re.M):
        code = AROUND_A_PHASE.format(re.sub(r"(?m)^", "    ", code))
    compiled, names = compile(code, "snippet", "exec"), {"gazeserver": __import__("gazeserver")}
    if "gazeserver.client" in code:
        return
    exec(compiled, names)
    for name, test in list(names.items()):
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.stem)
def test_commands_and_snippets_run(page, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out_a_lab(page, shared)
    for language, code in blocks(page):
        if language == "python":
            run_snippet(code)
        for line in re.findall(r"^gazeserver .*", code, re.M) * (language == "sh"):
            run_command(line)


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
