"""Just past each limit, and far past it, input is refused under a cap on memory and CPU time."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from tests.clients.conftest import serve  # noqa: F401 (a fixture)
from tests.clients.server import PATIENCE_S
from tests.eyelink.lab import RIG

CAPPED = ["prlimit", f"--data={2**30}", "--cpu=20"]
# One process takes many cases, since starting one costs more than a refusal.
COMMANDS = """
import json, sys
from gazeserver.cli.main import main
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as exit:
        print(exit.code, file=sys.stderr)
"""
PARADIGM = """
from gazeserver import *
async def trial(rig, plan):
    {}
paradigm = Paradigm(trial=trial, blocks=lambda _: {})
"""
CLIENT = """
import json, sys
from gazeserver.client import *
with Client(port=int(sys.argv[1]), timeout_s=120) as it:
    def phase(count, rule=None, corners=3):
        shape = it.polygon([(0, 0), (0, 9)] + [(9, 9)] * (corners - 2))
        aois = dict.fromkeys(map(str, range(count)), shape)
        it.start_phase("look", aois, [rule(name, "entry") for name in aois if rule])
        it.end_phase()
    it.start_trial()
    for call in json.loads(sys.argv[2]):
        try:
            exec(call)
            print("taken")
        except Refusal as refusal:
            print(refusal)
    it.end_trial()
"""


def assert_refused(folder, cases):
    """Each case is a command's words, and what its one line must say."""
    lines = json.dumps([words for words, _ in cases])
    command = [*CAPPED, sys.executable, "-P", "-c", COMMANDS, lines]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    said = done.stderr.splitlines()
    assert done.returncode == 0 and said[1::2] == ["2"] * len(cases), done.stderr
    for (_, limit), line in zip(cases, said[::2], strict=True):
        assert limit in line and len(line) < 400


def run(folder, code, display="--fast", blocks="[Block([1])]"):
    name = f"case{len(list(folder.glob('*.py')))}"
    (folder / f"{name}.py").write_text(PARADIGM.format(code, blocks))
    return ["run", f"{name}.py", "--participant=1", f"--out={name}", "--gaze=sim", display]


@pytest.mark.parametrize("is_far", [False, True], ids=["just past", "far past"])
def test_a_paradigm(tmp_path, is_far):
    Image.new("1", (20_000, 20_000) if is_far else (1, 8193)).save(tmp_path / "a.png")
    crosses = "(Cross() for _ in range({}))"
    triggers = "(SaccadeStart(name=str(i)) for i in range({}))"
    steps = "((None, 17) for _ in range({}))"
    watched = "20000 stimuli" if is_far else "10000 AOIs"
    cases = [
        (f"await rig.reveal_on_gaze({crosses}, 9)", 10_001, 10**9, watched),
        (f"await rig.present({crosses}, duration_ms=9)", 20_001, 10**9, "20000 stimuli"),
        (f"await rig.present(triggers={triggers}, duration_ms=9)", 1001, 10**9, "1000 triggers"),
        ("DotPatch.scatter({}, (0, 0), 5, rig.random)", 10_001, 10**12, "10000 dots"),
        ("DotPatch((0, 0), 5, 0.1, [(0, 0)] * {})", 10_001, 10**6, "at most 10000"),
        ("Text('x' * {})", 20_001, 10**7, "at most 20000"),
        ("Polygon([(0, 0)] * {})", 1001, 10**6, "at most 1000"),
        ("Polygon([(500, 300)] * {})", 1001, 10**7, "less than 90"),  # Pixels for degrees.
        ("await rig.show(Group([Text('x' * 19_999)] * {}), 9)", 101, 10**6, "2000000 dots"),
        (f"await rig.present(schedule={steps})", 100_001, 10**9, "100000 steps"),
        ("await rig.present(Image('a.png'), duration_ms=9)", 0, 0, "over 8192 pixels"),
        ("return dict(text='x' * {})", 2**26, 2**27, "at most 64 MiB"),
    ]
    assert_refused(
        tmp_path,
        [(run(tmp_path, code.format(sizes[is_far])), limit) for code, *sizes, limit in cases],
    )


@pytest.mark.parametrize(
    ("blocks", "plans", "full_blocks"),
    [(10_001, 100_001, 11), (10**12, 10**12, 10_000)],
    ids=["just past", "far past"],
)
def test_a_design(tmp_path, blocks, plans, full_blocks):
    cases = [
        (f"(Block([1]) for _ in range({blocks}))", "10000 blocks"),
        (f"[Block(range({plans}))]", "100000 plans"),
        (f"[Block(range(100_000))] * {full_blocks}", "1000000 plans in all"),
    ]
    assert_refused(tmp_path, [(run(tmp_path, "pass", blocks=c), limit) for c, limit in cases])


def test_a_message_between_processes(tmp_path):
    words = run(tmp_path, "return dict(text='x' * 2**26)", "--display=virtual")
    assert_refused(tmp_path, [(words, "at most 64 MiB")])


@pytest.mark.parametrize(
    ("aois", "corners", "rate_hz", "side_px"),
    [(10_001, 1001, 10_100, 8193), (5 * 10**6, 3 * 10**6, 10**9, 10**9)],
    ids=["just past", "far past"],
)
def test_files(tmp_path, aois, corners, rate_hz, side_px):
    def rows(form):  # Past the limit, they need not differ.
        return "".join(map(form.format, range(10_001))) + form.format(0) * (aois - 10_001)

    files = {
        "gaze.csv": "time_ms,x,y\n" + "".join(f"{ms},5,5\n" for ms in range(100)),
        "fast.csv": "time_ms,x,y\n" + "".join(f"{i * 1e3 / rate_hz:.7f},5,5\n" for i in range(999)),
        "many.csv": "name,left,top,right,bottom\n" + rows("a{},1,1,9,9\n"),
        "many.ias": rows("RECTANGLE {} 1 1 9 9\n"),
        "round.ias": "FREEHAND 1 " + "1,1 " * corners,
        "rig.toml": RIG.replace("1024", str(side_px)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    replay = ["replay", "gaze.csv", "--screen=800x600", "--fast", "--aois"]
    too_large = "larger than 16 MB" * (aois > 10**6)
    cases = [
        ([*replay, "many.csv"], too_large or "10000 AOIs"),
        ([*replay, "many.ias"], too_large or "10000 AOIs"),
        ([*replay, "round.ias"], "1000 corners"),
        (["inspect", "fast.csv"], "Hz, more than any tracker"),
        (["inspect", "gaze.csv", f"--screen={side_px}x600"], "up to 8192"),
        ([*run(tmp_path, "pass"), "--rig=rig.toml"], "8192"),
    ]
    assert_refused(tmp_path, cases)
    for name in files:
        (tmp_path / name).unlink()


def test_a_client_is_refused_and_goes_on(serve):  # noqa: F811
    too_large = "at most 2097152 bytes"
    cases = {
        "phase(10_001)": "at most 10000 AOIs",
        "phase(10**5)": too_large,
        "phase(1001, Trigger)": "at most 1000 triggers",
        "phase(1, corners=1001)": "3 to 1000 corners",
        "phase(1, corners=10**6)": too_large,
        "it.end_trial(text='x' * 20_001)": "at most 20000 characters",
        "it.end_trial(text='x' * 10**8)": too_large,
        "phase(10_000)": "taken",
        "phase(1000, Trigger)": "taken",
        "phase(1, corners=1000)": "taken",
    }
    server = serve(inside=CAPPED)
    command = [*CAPPED, sys.executable, "-c", CLIENT, str(server.port), json.dumps(list(cases))]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_S)
    for limit, line in zip(cases.values(), done.stdout.splitlines(), strict=True):
        assert limit in line
    assert server.ending()[0] == 0
