"""The double step: the target jumps again while the eye is on its way there."""

from gazeserver import Block, Circle, Cross, Design, Paradigm, Rig, SaccadeStart


async def trial(rig: Rig, step_deg: float) -> dict:
    cross = Cross((-6, 0))
    first, second = Circle((6, 0), 0.3, name="first"), Circle((6 + step_deg, 0), 0.3, name="second")
    start = Circle(cross.center_deg, 2)  # Or a correction could pass for the first saccade.
    step = SaccadeStart(start, "right", after=first, hide=first, show=second)

    await rig.fixate(cross)
    schedule = [(cross, rig.random.uniform(300, 800)), ([first, second], 1000)]
    ledger = await rig.present(schedule=schedule, triggers=step)
    jump = ledger.fired(step)
    if not jump or jump.to_deg is None or jump.flip_ms is None:
        rig.retry("There was no whole saccade to the target.")
    return {
        "step_deg": step_deg,
        "latency_ms": jump.saccade_start_ms - ledger.onset_ms(first),
        "amplitude_deg": jump.to_deg[0] - jump.from_deg[0],
        "shown_in_flight": jump.in_flight,
        "flip_minus_landing_ms": jump.flip_ms - jump.saccade_end_ms,
    }


def blocks(design: Design) -> list[Block]:
    return [Block(design.random.permutation([-3.0, 0.0, 3.0] * 6).tolist())]


paradigm = Paradigm(trial=trial, blocks=blocks, welcome=Rig.calibrate)
