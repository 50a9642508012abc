import gc
import json

import pytest

from gazeserver import assert_verifies, dry_run, load
from gazeserver.app.sessions.verifying import verify
from gazeserver.session.journal import open_journal
from protocol.errors import InputError
from tests.scenario import gazeserver
from tests.session.lab import PARADIGM, edited, lab_run


def test_a_built_in_verifies_without_being_named(tmp_path):
    lab_run("kaanders-exp2-fixed", trials=2).into(tmp_path)
    done = gazeserver("verify", tmp_path, "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 0 and result["same"] and result["segments"][0]["trials"] == 2


def test_a_changed_aoi_fails_at_its_trial(whole, tmp_path):
    changed = edited(tmp_path, "radius_deg = 4", "radius_deg = 4 if number < 4 else 4.001")
    failed = gazeserver("verify", whole, "--paradigm", changed)
    assert failed.returncode == 1
    for part in "trial 4,", "phase 'reveal'", "radius_x", "was: 71.", "is:  71.", "lab_paradigm.py":
        assert part in failed.stdout


def test_a_changed_rule_fails_at_the_first_change_that_it_delays(whole, tmp_path):
    changed = edited(
        tmp_path, "settings.reveal_ms)", "settings.reveal_ms, dwell_ms=40 * (number > 2))"
    )
    first = load(whole).exposures.query("trial > 2 and phase == 'reveal'").iloc[0]
    (verdict,) = verify(whole, str(changed))
    assert verdict.difference.trial == first.trial
    assert first.time_ms - 20 < verdict.difference.time_ms < first.time_ms


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("1000 + correct", "1000 + correct + (number == 5)", "trial 5.*TrialFinished.row.points"),
        (
            "    return {",
            "    rig.state.staircase.down += number == 2\n    return {",
            "trial 2.*staircase.down",
        ),
        (
            "radius_deg = 4",
            "radius_deg = 4 + 0 / (number - 3)",
            "(?s)trial 3.*is:  a failure.*Zero",
        ),
        ("    return {", "    number == 6 and await rig.show(None, 9)\n    return {", "trial 6"),
    ],
)
def test_the_pytest_helper_names_the_difference(whole, tmp_path, old, new, found):
    with pytest.raises(AssertionError, match=found):
        assert_verifies(whole, edited(tmp_path, old, new))


def test_the_stored_paradigm_is_never_run(tmp_path):
    trace = tmp_path / "ran"
    paradigm = edited(tmp_path, "def blocks", f"open({str(trace)!r}, 'w').close()\ndef blocks")
    lab_run(paradigm).into(tmp_path / "out")
    trace.unlink()
    with pytest.raises(InputError, match=r"--paradigm lab_paradigm\.py"):
        verify(tmp_path / "out")
    assert load(tmp_path / "out").segments[1].source[paradigm.name] == paradigm.read_text()
    assert not trace.exists()


def test_a_crashed_session_verifies_with_the_bug_and_with_the_mend(resumed, tmp_path):
    before, after = verify(resumed, str(PARADIGM))
    assert (before.difference, before.trials, before.edited_files) == (None, 3, [PARADIGM.name])
    assert (after.difference, after.trials, after.edited_files) == (None, 3, [])
    before, after = verify(resumed, str(tmp_path / PARADIGM.name))
    assert before.difference is None and "ZeroDivisionError" in after.difference.now


def test_a_mend_that_changes_earlier_trials_is_told_apart(crashed, tmp_path):
    mended = edited(tmp_path, "radius_deg = 4", "radius_deg = 5")
    lab_run(mended).into(crashed, resume=True)
    before, after = verify(crashed, str(mended))
    assert "Edited since this segment ran" in before.describe() and after.difference is None
    assert verify(crashed, str(PARADIGM), segment=1)[0].difference is None


def test_a_recording_makes_a_regression_test(tmp_path):
    rows = [f"{ms},{368 if ms < 1100 else 656},288" for ms in range(2500)]
    (recording := tmp_path / "gaze.csv").write_text("\n".join(["time_ms,x_px,y_px", *rows]))
    trials = dry_run(PARADIGM, recording, trials=2, screen_px=(1024, 576))
    assert trials.seen_left_ms[0] > 980 and trials.seen_left_ms[1] == 0
    blinking = dry_run(PARADIGM, recording, trials=1, screen_px=(1024, 576), faults="blinks=200")
    assert 0 < blinking.seen_left_ms[0] < 900
    with pytest.raises(AssertionError, match="after 2 trials"):
        dry_run(PARADIGM, recording, trials=3, screen_px=(1024, 576))


def test_a_journal_that_was_half_read_does_not_hold_up_a_resumption(crashed):
    with open_journal(crashed) as journal:
        entries = journal.entries(1)
        next(entries)
    assert not lab_run().into(crashed, resume=True).reason


@pytest.mark.parametrize("asked", [{"trials": 0}, {"trials": -1}, {"trials": 10**9}, {"seed": -1}])
def test_a_dry_run_refuses_what_the_command_line_does(asked):
    with pytest.raises(InputError, match=f"{next(iter(asked))}: Input should be"):
        dry_run(PARADIGM, **asked)


def test_a_dry_run_leaves_the_callers_garbage_collector_as_it_was():
    before = gc.get_threshold()
    dry_run(PARADIGM, trials=1)
    assert gc.get_threshold() == before and gc.isenabled()
