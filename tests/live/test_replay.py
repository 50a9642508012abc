"""The whole loop: three processes, real sockets, and a real window."""

import json
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
from PIL import ImageGrab

from tests.scenario import GAZESERVER, gazeserver

BOXES = {"west": (0, 0, 512, 768), "east": (512, 300, 900, 500)}


@pytest.fixture
def aois(tmp_path):
    rows = [f"{name},{','.join(map(str, box))}" for name, box in BOXES.items()]
    (tmp_path / "aois.csv").write_text("\n".join(["name,left,top,right,bottom", *rows]))
    return tmp_path / "aois.csv"


def write_recording(folder, stays, rate_hz=1000):
    xs = [x for x, ms in stays for _ in range(ms * rate_hz // 1000)]
    rows = [f"{i * 1000 / rate_hz},{x},400" for i, x in enumerate(xs)]
    (folder / "gaze.csv").write_text("\n".join(["time_ms,x,y", *rows]))
    return folder / "gaze.csv", "--screen", "1024x768"


def plain_count(file, box):
    left, top, right, bottom = box
    rows = [line.split() for line in file.read_text().splitlines() if line[:1].isdigit()]
    gaze = [(float(row[1]), float(row[2])) for row in rows if "." not in row[1:3]]
    return sum(left <= x < right and top <= y < bottom for x, y in gaze)


@pytest.mark.parametrize(
    ("name", "period_ms"), [("eyelinkparser-data1", 1), ("cili-mono2000", 0.5), ("cili-mono250", 4)]
)
def test_looked_time_equals_a_plain_count(shared, aois, name, period_ms):
    file = shared / "recordings" / "asc" / f"{name}.asc"
    result = json.loads(gazeserver("replay", file, "--aois", aois, "--fast", "--json").stdout)
    for aoi, box in BOXES.items():
        assert result["aois"][aoi]["looked_ms"] == plain_count(file, box) * period_ms > 0
    assert (result["dropped"], result["late"]) == (0, 0)


@pytest.mark.parametrize(("rate_hz", "display"), [(1000, "window"), (2000, "virtual")])
def test_in_real_time_no_sample_is_dropped(tmp_path, aois, xvfb, rate_hz, display):
    recording = write_recording(tmp_path, [(100, 400), (600, 300), (1000, 100)] * 2, rate_hz)
    done = gazeserver("replay", *recording, "--aois", aois, "--display", display, "--json")
    result = json.loads(done.stdout)
    assert (result["samples"], result["dropped"]) == (1.6 * rate_hz, 0)
    assert [result["aois"][name]["looked_ms"] for name in BOXES] == [800, 600]
    assert (result["changes"] + result["superseded"], result["paced"]) == (8, True)
    assert 0 < result["aois"]["west"]["seen_ms"] < 800


def lit(xvfb):
    """The AOIs that show white dots."""
    white = np.asarray(ImageGrab.grab((0, 0, 1024, 768), xdisplay=xvfb)).min(axis=2) > 200
    return {name for name, (x, y, right, bottom) in BOXES.items() if white[y:bottom, x:right].any()}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def showing(tmp_path, aois, xvfb):
    """A replay whose gaze rests on the west patch, and its two child processes."""
    command = [*GAZESERVER, "replay", *write_recording(tmp_path, [(100, 90_000)]), "--aois", aois]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: lit(xvfb) == {"west"})
        children = psutil.Process(process.pid).children()
        yield process, {child.cmdline()[-1].split(".")[-1]: child for child in children}
        process.kill()


@pytest.mark.parametrize(
    ("victim", "said"),
    [
        ("ctrl-c", "Ctrl-C"),
        ("esc", "Esc"),
        ("loop", "server process died"),
        ("renderer", "renderer process died"),
        ("parent", ""),
    ],
)
def test_however_it_ends_the_screen_blanks_and_no_process_is_left(showing, xvfb, victim, said):
    process, children = showing
    if victim == "esc":
        subprocess.run(["xdotool", "mousemove", "50", "50", "key", "Escape"], check=True)
    elif victim == "ctrl-c":
        for each in process, *children.values():  # A terminal signals them all.
            each.send_signal(signal.SIGINT)
    else:
        children.get(victim, process).kill()
    errors = process.communicate(timeout=30)[1]
    wait_for(lambda: not lit(xvfb), 10)
    wait_for(lambda: not any(map(is_alive, children.values())), 10)
    assert "Traceback" not in errors
    if said:
        assert (process.returncode, errors.count("\n"), said in errors) == (1, 1, True)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_patch_is_blanked_while_the_server_is_silent(showing, xvfb):
    loop = showing[1]["loop"]
    loop.suspend()
    try:
        wait_for(lambda: not lit(xvfb), 10)
    finally:
        loop.resume()
    wait_for(lambda: lit(xvfb) == {"west"})


@pytest.mark.parametrize("fault", ["missing", "empty", "wrong", "off the screen"])
def test_bad_input_gets_one_line(tmp_path, aois, fault):
    file, *screen = write_recording(tmp_path, [(100, 100)])
    if fault == "missing":
        file.unlink()
    elif fault == "off the screen":
        aois.write_text("name,left,top,right,bottom\nfar,2000,0,2100,100\n")
    else:
        file.write_bytes(b"" if fault == "empty" else b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    done = gazeserver("replay", file, *screen, "--aois", aois, "--fast")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
