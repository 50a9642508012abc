"""Turns what a free session showed into the schedules of a fixed one."""

import gazeserver

Schedule = list[tuple[str, float]]


def read_exposures(folder: str) -> list[tuple[float, Schedule]]:
    """Each main trial's sampling time, and its steps: a side, or "" for neither, and a duration."""
    session = gazeserver.load(folder)
    trials = session.trials
    if session.paradigm != "kaanders-exp2-free" or trials.empty or trials.practice.all():
        raise ValueError(
            f"{folder} holds no main trials of kaanders-exp2-free. Yoke to a session that does."
        )
    phases, exposures = (
        table[table.finished & (table.phase == "sampling")]
        for table in (session.phases, session.exposures)
    )
    duration_ms = dict(zip(phases.trial, phases.duration_ms, strict=True))
    main = trials[trials.practice == 0]
    yoked = []
    for trial, sampling_ms in zip(main.trial, main.sampling_ms, strict=True):
        steps: Schedule = []
        at_ms, shown = 0.0, exposures[exposures.trial == trial]
        for side, start_ms, end_ms in zip(shown.aoi, shown.start_ms, shown.end_ms, strict=True):
            steps += [("", start_ms - at_ms), (side, end_ms - start_ms)]
            at_ms = end_ms
        steps.append(("", duration_ms[trial] - at_ms))
        yoked.append((sampling_ms, [step for step in steps if step[1] > 0.01]))
    return yoked
