"""A lab's own paradigm, with short trials, a shuffled order, a staircase and points."""

from gazeserver import Block, Circle, Paradigm, Settings, Staircase, State, Text


class LabSettings(Settings):
    cards: int = 6
    reveal_ms: float = 1000
    remark: str = "none"


class LabState(State):
    staircase: Staircase = Staircase(level=20)
    points: int = 0


async def trial(rig, card):
    number = rig.state.points // 1000 + 1
    radius_deg = 4
    left, right = (
        Circle((x, 0), radius_deg, name=name) for name, x in [("left", -8), ("right", 8)]
    )
    rig.mark(f"card {card}")
    await rig.show(Text(rig.settings.remark, name=rig.settings.remark), 50, name="cue")
    ledger = await rig.reveal_on_gaze([left, right], rig.settings.reveal_ms)
    level, correct = rig.state.staircase.level, bool(rig.random.random() < 0.7)
    rig.state.staircase.update(correct)
    rig.state.points += 1000 + correct
    return {
        "number": number,
        "card": card,
        "level": level,
        "correct": correct,
        "points": rig.state.points,
        "seen_left_ms": ledger[left].seen_ms,
        "remark": rig.settings.remark,
    }


def blocks(design):
    return [Block(design.random.permutation(design.settings.cards).tolist())]


paradigm = Paradigm(trial=trial, blocks=blocks, settings=LabSettings, state=LabState)
