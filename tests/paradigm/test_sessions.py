"""A lab's own paradigm file, with its mistakes."""

import csv
import random
import textwrap

import pandas as pd
import pytest

from gazeserver import Block, Cross, Paradigm, Settings, dry_run
from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run
from gazeserver.paradigm.loading import check_settings, parse_assignments
from gazeserver.paradigm.progress import SessionPlan
from protocol.errors import InputError
from protocol.records import Notice
from tests.scenario import gazeserver, play

PARADIGM = """\
from gazeserver import *
async def trial(rig, plan):
{body}
class Mine(Settings):
    hold_ms: float = 300
    sizes: tuple[int, ...] = (1,)
class Count(State):
    trials: int = 0
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block("abc")], settings=Mine, state=Count)
"""


def write(folder, body):
    file = folder / "mine.py"
    file.write_text(PARADIGM.format(body=textwrap.indent(body, "    ")), encoding="utf-8")
    return file


def run(folder, body, *assignments, **options):
    request = Request(
        paradigm=str(write(folder, body)),
        participant="p",
        gaze="sim",
        settings=parse_assignments(assignments),
        display=DisplayOptions(fast=True),
        **options,
    )
    Run(request).into(folder / "out")
    return read(folder / "out" / "trials.csv")


def read(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("x = 1 / 0", "ZeroDivisionError"),
        ("x = (1 2)", "invalid syntax"),
        ("Circle((300, 0), 1)", "degrees, not pixels"),
        ("Rectangle((0, 0), 200, 1)", "degrees, not pixels"),
        ("Block(rig.random.shuffle([1]))", "a plan for each trial, not None"),
        ("Block(__import__('pandas').DataFrame({'a': [1]}))", "a trial from each row"),
        ("Block([1], until=8)", "`until` takes a function"),
        ("Paradigm(trial=trial, blocks=list, farewell='Bye')", "`farewell` takes a function"),
        ("rig.fixate()", "await"),
        ("rig.fixate().rt_ms", "await"),
        ("await rig.rate_by_key(Scale(), speed_per_s=float('nan'))", "lengths of the scale"),
        ("await rig.play((Cross(), 100))", "list of pairs"),
        ("await rig.reveal_on_key([Cross()], 100)", "Give each key"),
        ("await rig.show(Cross(), '100')", "a number of ms"),
        ("Cross(color=(1.0, 0, 0))", "whole numbers"),
        ("await rig.choose_by_key(['f', 'j'])", "Give each key"),
        ("(await rig.show([Cross(name='a'), Cross(name='a')], 50))['a']", "Several AOIs"),
        ("Block([1], before=__import__('json').dumps)", "async def dumps"),
        ("Circle((0, 0), -1)", "greater than 0"),
        ("Circle((0, 0), 1, color='blurple')", "blurple"),
        ("Circle((512, 384), 1)", "less than 90"),
        ("await rig.show('hello', 100)", "Expected a stimulus"),
        ("await rig.show(Cross(), -5)", "duration"),
        ("await rig.instruct('Go', keys='spacebar')", "not a key"),
        ("await rig.choose_by_gaze([Circle((60, 0), 1)])", "off the screen"),
        ("await rig.choose_by_gaze([Text('yes')])", "aoi="),
        ("await rig.show(Image('absent.png'), 100)", "absent.png cannot be read"),
        ("await rig.show(DotPatch.scatter(1, (24, 0), 5, rig.random), 9)", "off the screen"),
        ("DotPatch.scatter(10**9, (0, 0), 5, rig.random)", "10000 dots"),
        ("Polygon([(0, 0)] * 1001)", "at most 1000"),
        ("Text('x' * 20_001)", "at most 20000"),
        ("await rig.reveal_on_gaze([Cross() for _ in range(10_001)], 9)", "10000 AOIs"),
        ("await rig.instruct([Cross() for _ in range(20_001)])", "20000 stimuli"),
        ("await rig.show(iter(Cross, None), 9)", "20000 stimuli"),
        ("await rig.play(iter(lambda: (None, 9), None))", "100000 steps"),
        ("await rig.show(Group([Text('x' * 20_000)] * 100), 9)", "2000000 dots"),
        ("await rig.show([Text('x' * 20_000) for _ in range(100)], 9)", "2000000 dots"),
        ("await rig.reveal_on_gaze(Cross())", "never end"),
        ("import asyncio; await asyncio.sleep(0)", "asyncio"),
        ("await rig.instruct('Go', keys='num_plus')", "not a key"),
        ("rig.state.typo = 1", "typo"),
        ("Staircase(level=0.5, steps=(0.1,))", "not between minimum=1"),
        ("await rig.rate_by_key(Scale(width_deg=60))", "off the screen"),
        ("await rig.choose_by_gaze([Cross()], hold_ms=float('inf'))", "duration"),
        ("await rig.instruct('Go', lockout_ms=-100)", "duration"),
        ("await rig.show(Group([Cross(velocity_deg_per_s=(1, 0))]), 9)", "cannot move alone"),
        (r"Image('caf\udce9.png')", "not valid Unicode"),
        (r"Cross(name='caf\udce9')", "not valid Unicode"),
        (r"SaccadeStart(name='caf\udce9')", "not valid Unicode"),
        (r"rig.mark('caf\udce9')", "not valid Unicode"),
        (r"rig.retry('caf\udce9')", "not valid Unicode"),
        (r"await rig.show(None, 20, name='caf\udce9')", "not valid Unicode"),
    ],
)
def test_a_mistake_is_reported_at_its_own_line(tmp_path, mistake, said):
    with pytest.raises(InputError, match=r"mine\.py, line 4: ") as raised:
        run(tmp_path, f"await rig.fixate()\n{mistake}\nawait rig.fixate()")
    assert said in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_paradigm_may_hold_compiled_functions(tmp_path):
    body = """\
import numba
@numba.njit
def count(n):
    found = [0]
    found.append(n)
    return len(found)
return {"n": count(3)}"""
    assert run(tmp_path, body, trials=1)[0]["n"] == "2"


def test_a_number_too_large_to_store_is_refused_by_its_column(tmp_path):
    with pytest.raises(InputError, match="64 bits as 'seed'"):
        run(tmp_path, "return {'seed': 2**64}")


@pytest.mark.parametrize("row", [r"{'file': 'caf\udce9'}", r"{'caf\udce9': 1}"])
def test_a_row_that_is_not_unicode_is_refused_and_the_trials_before_are_kept(tmp_path, row):
    with pytest.raises(InputError, match=r"mine\.py: .*caf.*not valid Unicode"):
        run(tmp_path, f"await rig.show(None, 20)\nreturn {row} if plan == 'c' else None")
    assert len(read(tmp_path / "out" / "trials.csv")) == 2


@pytest.mark.parametrize("option", [("--eye", "left"), ("--screen", "800x600"), ("--block", "1")])
def test_an_option_for_recordings_is_refused_without_one(tmp_path, option):
    command = "run", write(tmp_path, "pass"), "--participant", "p", "--out", "out"
    refused = gazeserver(*command, "--gaze", "sim", "--fast", *option, cwd=tmp_path)
    assert (refused.returncode, "are for recordings" in refused.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_rating_may_start_at_a_numpy_number(tmp_path):
    body = "return {'r': (await rig.rate_by_key(Scale(), start=rig.random.choice([0.2]))).value}"
    assert all(0 <= float(row["r"]) <= 100 for row in run(tmp_path, body))


def test_blocks_that_a_resumed_session_could_not_repeat_are_refused(tmp_path):
    file = write(tmp_path, "pass")
    unseeded = "__import__('numpy').random.default_rng().permutation(99)"
    file.write_text(file.read_text().replace('"abc"', unseeded))
    request = Request(
        paradigm=str(file), participant="p", gaze="sim", display=DisplayOptions(fast=True)
    )
    with pytest.raises(InputError, match=r"design\.random"):
        Run(request).into(tmp_path / "out")


def test_a_block_without_an_end_is_refused(tmp_path):
    file = write(tmp_path, "pass")
    file.write_text(file.read_text().replace('"abc"', "iter(int, 1)"))
    with pytest.raises(InputError, match="100000 plans"):
        dry_run(file)


def test_a_duration_that_looks_like_seconds_is_pointed_out():
    (notice,) = play(lambda rig: rig.show(Cross(), 0.5)).all(Notice)
    assert "0.5 ms" in notice.text


@pytest.mark.parametrize("sizes", ["[3,4]", "3,4", "(3, 4)", "7"])
def test_settings_are_typed(tmp_path, sizes):
    body = "return {'sum': rig.settings.hold_ms + sum(rig.settings.sizes)}"
    assert run(tmp_path, body, "hold_ms=2.5", f"sizes={sizes}")[0]["sum"] == "9.5"


def test_a_settings_type_decides_how_its_text_is_read():
    class Mine(Settings):
        remark: str = ""
        names: list[str] = []  # noqa: RUF012
        limit: float | None = 1

    typed = parse_assignments(["remark=[1]", "names=[1,b]", "limit=null", "background=9,9,9"])
    read = check_settings(Paradigm(trial=None, blocks=None, settings=Mine), typed)
    assert (read.remark, read.names, read.limit) == ("[1]", ["1", "b"], None)
    assert read.background == (9, 9, 9)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("hold_ms: float", "hold_ms", "line 4: In this class, hold_ms has no type"),
        ("hold_ms: float", "visit_ms", "line 4: In this class, visit_ms has no type"),
        ("trials: int", "trials", "line 7: In this class, trials has no type"),
        ("hold_ms: float", "hold_ms: range", "cannot hold a range"),
        ("= 300", "= 300,", "hold_ms.*its default in the paradigm"),
        (" = 300", "", "Give it a default"),
        ("Mine(Settings)", "Mine", r"line 9: .*class MySettings\(Settings\)"),
    ],
)
def test_a_setting_that_is_wrongly_declared_is_named(tmp_path, old, new, said):
    file = write(tmp_path, "pass")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        dry_run(file)


@pytest.mark.parametrize(
    ("assignment", "said"),
    [
        ("hold=1", "Did you mean hold_ms"),
        ("hold_ms=soon", "hold_ms.*number"),
        ("x", "NAME=VALUE"),
        ("sizes=3;4", "commas between its items"),
        ("sizes=", "sizes"),
        ("hold_ms=2,5", "decimals with a point"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_folder_is_made(tmp_path, assignment, said):
    with pytest.raises(InputError, match=said):
        run(tmp_path, "pass", assignment)
    assert not (tmp_path / "out").exists()


def test_a_timed_out_trial_goes_to_the_back_of_the_queue_and_leaves_no_trace_in_the_state(tmp_path):
    body = """\
rig.state.trials += 1
await rig.fixate(timeout_ms=1 if plan == "a" and rig.state.trials == 1 else 5000)
return {"plan": plan, "count": rig.state.trials}"""
    rows = run(tmp_path, body)
    assert [(row["plan"], row["count"]) for row in rows] == [("b", "1"), ("c", "2"), ("a", "3")]
    assert "No fixation" in read(tmp_path / "out" / "attempts.csv")[0]["reason"]


def test_more_trials_than_the_design_has_repeat_its_blocks(tmp_path):
    assert [row["plan"] for row in run(tmp_path, "return {'plan': plan}", trials=5)] == [*"abcab"]


def test_an_order_shuffled_without_the_designs_generator_still_follows_the_seed():
    def blocks(design):
        return [Block(random.sample(range(20), 20)), Block(pd.Series(range(20)).sample(frac=1))]

    def deal(seed):
        plan = SessionPlan(paradigm="", participant="", seed=seed, settings={})
        return plan.blocks(Paradigm(trial=None, blocks=blocks), Settings())

    before = random.getstate()
    assert deal(1) == deal(1)
    assert all(one != other for one, other in zip(deal(1), deal(2), strict=True))
    assert random.getstate() == before


@pytest.mark.parametrize("pace", [["--fast"], ["--display", "virtual"]])
def test_a_labs_own_modules_and_prints_do_not_get_in_the_way(tmp_path, pace):
    (tmp_path / "protocol.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "helpers.py").write_text("ANSWER = 42")
    write(tmp_path, "import helpers\nprint('chatter')\nreturn {'answer': helpers.ANSWER}")
    options = "--participant", "p", "--out", "out", "--gaze", "sim", "--json", *pace
    done = gazeserver("run", "mine.py", *options, cwd=tmp_path)
    assert (done.returncode, done.stdout.count("\n"), "chatter" in done.stderr) == (0, 1, True)
    assert read(tmp_path / "out" / "trials.csv")[0]["answer"] == "42"


def test_each_dry_run_reads_the_modules_beside_its_own_paradigm(tmp_path):
    for study, answer in ("a", 1), ("b", 22), ("a", 333):
        (tmp_path / study / "lab_tools").mkdir(parents=True, exist_ok=True)
        for module in "lab_common.py", "lab_tools/inner.py":
            (tmp_path / study / module).write_text(f"N = {answer}")
        body = (
            "import lab_common\nfrom lab_tools import inner\nreturn {'n': lab_common.N + inner.N}"
        )
        assert dry_run(write(tmp_path / study, body), trials=1).n[0] == 2 * answer


def test_a_real_participant_needs_a_filled_in_rig_file(tmp_path):
    command = "run", "kaanders-exp1", "--participant", "p", "--out", "out"
    missing = gazeserver(*command, cwd=tmp_path)
    assert (missing.returncode, "gazeserver init" in missing.stderr) == (2, True)
    assert gazeserver("init", cwd=tmp_path).returncode == 0
    blank = gazeserver(*command, cwd=tmp_path)
    assert (blank.returncode, "width_px" in blank.stderr) == (2, True)
    assert gazeserver("init", cwd=tmp_path).returncode == 2
