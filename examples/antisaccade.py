"""Pro- and antisaccades, with a gap of 200 ms between the cross and the target."""

from functools import partial

from gazeserver import Block, Circle, Cross, Design, Paradigm, Rig, SaccadeEnd

TASKS = {"look": "Look at the dot.", "look_away": "Look to the side opposite the dot."}


async def trial(rig: Rig, plan: tuple[str, int]) -> dict:
    task, side = plan
    cross, target = Cross(), Circle((10 * side, 0), 0.5, name="target")
    foreperiod_ms = rig.random.uniform(500, 1500)
    first = SaccadeEnd(min_deg=2)

    await rig.fixate(cross)
    schedule = [(cross, foreperiod_ms), (None, 200), (target, 1000)]
    ledger = await rig.present(schedule=schedule, triggers=first, task=task)
    if not (saccade := ledger.fired(first)):
        rig.retry("No saccade was made.")
    latency_ms = saccade.saccade_start_ms - ledger.onset_ms(target)
    toward = (saccade.to_deg[0] - saccade.from_deg[0]) * side > 0
    return {
        "task": task,
        "side": "right" if side > 0 else "left",
        "latency_ms": latency_ms,
        "anticipated": latency_ms < 80,
        "correct": toward == (task == "look"),
        "no_gaze_ms": ledger.no_gaze_ms,  # A blink can hide the first saccade.
        "gap_frames": ledger.steps[1].actual_frames,
    }


def blocks(design: Design) -> list[Block]:
    return [
        Block(
            [(task, side) for side in design.random.permutation([-1, 1] * 10).tolist()],
            before=partial(Rig.instruct, text=f"{text}\n\nPress the space bar to begin."),
        )
        for task, text in TASKS.items()
    ]


paradigm = Paradigm(trial=trial, blocks=blocks, welcome=Rig.calibrate)
