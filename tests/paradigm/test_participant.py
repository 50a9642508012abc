"""The simulated participant comes to an end with whatever the interface's parts can build."""

import pytest

from gazeserver import dry_run
from protocol.errors import SessionError

PARADIGM = """
from gazeserver import *
ELL = Polygon([(-8, -8), (8, -8), (8, -7), (-7, -7), (-7, 8), (-8, 8)])
async def trial(rig, plan):
    await rig.fixate()
    answer = await rig.{phase}
    return dict(ms=getattr(answer, "ledger", answer).duration_ms)
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([None] * 3)])
"""


def pilot(folder, phase):
    (folder / "odd.py").write_text(PARADIGM.format(phase=phase))
    return dry_run(folder / "odd.py")


@pytest.mark.parametrize(
    ("phase", "most_s"),
    [
        ("choose_by_gaze([Circle((0, 0), 3)])", 4),
        ("choose_by_gaze([ELL])", 4),
        ("choose_by_gaze([Rectangle((0, 0), 90, 70)])", 6),
        ("choose_by_gaze([Rectangle((x, 0), 27, 32) for x in (-14, 14)])", 6),
        ("choose_by_gaze([Circle((x, 0), 0.1) for x in (-1, 1)])", 4),
        ("choose_by_gaze([Circle((x, 0), 1) for x in (-5, 5)], hold_ms=0)", 4),
        ("choose_by_gaze([Circle((5, 0), 1)], hold_ms=40_000)", 120),
        ("choose_by_key({'a': Text('one')}, lockout_ms=60_000)", 65),
        ("fixate(Cross((9, 9)), radius_deg=0.2, hold_ms=8000)", 10),
        ("fixate(hold_ms=0)", 1),
        ("fixate(Cross((-15, 5), velocity_deg_per_s=(10, -3)), radius_deg=0.5, hold_ms=900)", 3),
        ("choose_by_gaze([Circle((x, 0), 1, velocity_deg_per_s=(-x, 3)) for x in (-5, 5)])", 4),
        ("rate_by_gaze(Scale((0, 0), reach_deg=20))", 6),
        ("rate_by_gaze(Scale(), hold_ms=0)", 4),
        ("rate_by_gaze(Scale(width_deg=1), hold_ms=20_000)", 60),
        ("rate_by_key(Scale(), speed_per_s=0)", 4),
        ("reveal_on_gaze([], until_key='a')", 4),
        ("reveal_on_gaze(ELL, until_key='a', dwell_ms=5000)", 9),
        ("reveal_on_key({'a': ELL}, 500)", 1),
        ("present(Cross(), until_key='a', task='read')", 4),
        ("present(GazeMask(Circle((0, 0), 2)), until_key='a', task='look_away')", 9),
    ],
)
def test_it_answers(tmp_path, phase, most_s):
    trials = pilot(tmp_path, phase)
    assert list(trials.attempt) == [1, 1, 1]
    assert trials.ms.max() < 1000 * most_s


def test_it_says_what_it_cannot_answer_and_stops(tmp_path):
    with pytest.raises(SessionError, match="could not answer the phase 'choice'"):
        pilot(tmp_path, "choose_by_gaze([Circle((5, 0), 1, velocity_deg_per_s=(90, 0))])")


PURSUIT = """
from gazeserver import *
async def trial(rig, plan):
    await rig.fixate()
    dot = Circle(({x}, 0), 0.3, velocity_deg_per_s=(8, 2), aoi=Circle(({x}, 0), 1))
    ledger = await rig.{phase}
    return dict(share=ledger[dot].looked_ms / 2000)
paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([None] * 6)])
"""


@pytest.mark.parametrize("x", [-8, 0])
@pytest.mark.parametrize(
    "phase",
    ["show(dot, 2000)", "present(dot, watch=dot, duration_ms=2000)", "reveal_on_gaze(dot, 2000)"],
)
def test_it_pursues_a_moving_stimulus(tmp_path, phase, x):
    (tmp_path / "pursuit.py").write_text(PURSUIT.format(phase=phase, x=x))
    assert dry_run(tmp_path / "pursuit.py").share.median() > 0.6
