"""Three pictures, each revealed after 200 ms of dwell, then a rating."""

from gazeserver import Block, Image, Paradigm, Rectangle, Scale, Settings, Text

PLACES_DEG = (-12, 2), (0, 8), (12, 2)


class MySettings(Settings):
    dwell_ms: float = 200
    viewing_ms: float = 4000


def blocks(design):
    orders = [design.random.permutation(["sun", "hill", "sea"]).tolist() for _ in range(6)]
    return [Block(orders)]


async def welcome(rig):
    await rig.calibrate()
    await rig.instruct("Look at a frame to see its picture.\n\nPress the space bar to start.")


async def trial(rig, names):
    placed = list(zip(names, PLACES_DEG, strict=True))
    pictures = [Image(f"pictures/{name}.png", at, 7, name=name) for name, at in placed]
    frames = [Rectangle(at, 7, 7, color="gray", line_deg=0.1) for at in PLACES_DEG]
    rig.prepare(pictures)

    await rig.fixate()
    ledger = await rig.reveal_on_gaze(
        pictures, rig.settings.viewing_ms, dwell_ms=rig.settings.dwell_ms, also=frames
    )
    await rig.fixate()
    rating = await rig.rate_by_gaze(Scale(), also=Text("How much did you like them?", (0, -4)))

    seen = {f"seen_{name}_ms": ledger[name].seen_ms for name in sorted(names)}
    return {"order": " ".join(names), **seen, "liking": rating.value, "rt_ms": rating.rt_ms}


paradigm = Paradigm(trial=trial, blocks=blocks, settings=MySettings, welcome=welcome)
