"""An information board: a cell shows its value only while gaze rests on it."""

from gazeserver import Block, Cross, Paradigm, Rectangle, Rig, Text

FLATS = {"A": 5, "B": 0, "C": -5}  # With the height of each row.
# With the place of each column, and the range of its values.
FEATURES = {"rent": (-8, 500, 900), "size": (0, 30, 80), "minutes": (8, 5, 45)}


async def trial(rig: Rig, plan: None) -> dict:
    board = [Text(flat, (-13.5, y)) for flat, y in FLATS.items()]
    cells = []
    for feature, (x, lowest, highest) in FEATURES.items():
        board.append(Text(feature, (x, 8.5)))
        for flat, y in FLATS.items():
            frame = Rectangle((x, y), 7, 4, color="gray", line_deg=0.1)
            value = rig.random.integers(lowest, highest)
            board.append(frame)
            cells.append(Text(str(value), (x, y), aoi=frame, name=f"{flat}_{feature}"))

    await rig.fixate(Cross((-13.5, 8.5)))  # Off the board, or a cell would open unasked.
    hint = Text("Press the space bar when you have decided.", (0, -10))
    # The dwell keeps cells shut that a saccade only passes over.
    ledger = await rig.reveal_on_gaze(
        cells, until_key="space", dwell_ms=80, hysteresis_deg=0.4, also=[*board, hint]
    )
    question = Text("Which flat? Press A, B or C.")
    choice = await rig.choose_by_key({flat: flat for flat in FLATS}, also=question)
    return {
        "choice": choice.value,
        "opened": " ".join(exposure.name for exposure in ledger.exposures),
        **{cell.name: int(cell.text) for cell in cells},
        **{f"seen_{cell.name}_ms": ledger[cell].seen_ms for cell in cells},
    }


paradigm = Paradigm(trial=trial, blocks=lambda _: [Block([None] * 5)], welcome=Rig.calibrate)
