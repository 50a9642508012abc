"""The moving window: letters can be read only near the point of gaze, and are x elsewhere."""

import re
import sys
from functools import partial

from gazeserver import Block, Cross, Design, GazeWindow, Paradigm, Rectangle, Rig, Settings, Text

SENTENCES = [
    "The ferry left before the first snow of winter.",
    "Nobody in the village had ever seen the ocean.",
]


class Reading(Settings):
    # Monospaced, so that each x lies where its letter does.
    font: str = "DejaVu Sans Mono" if sys.platform == "linux" else "Courier New"
    left_deg: float = 2.0
    right_deg: tuple[float, ...] = (2.0, 4.0, 8.0)


async def trial(rig: Rig, plan: tuple[str, float]) -> dict:
    sentence, right_deg = plan
    line = partial(Text, font=rig.settings.font, width_deg=34, align="left")
    text, masked = line(sentence), line(re.sub(r"\w", "x", sentence))
    left_deg = rig.settings.left_deg
    opening = Rectangle(((right_deg - left_deg) / 2, 0), left_deg + right_deg, height_deg=6)
    words = await rig.words(text)

    await rig.fixate(Cross((-16.5, 0)))
    ledger = await rig.present(
        [masked, GazeWindow(text, opening)], watch=words, until_key="space", task="read"
    )
    return {
        "right_deg": right_deg,
        "words_per_minute": len(words) * 60_000 / ledger.key_ms,
        "saccades": len(ledger.saccades),
        "no_gaze_ms": ledger.no_gaze_ms,
    }


def blocks(design: Design) -> list[Block]:
    plans = [(text, size) for text in SENTENCES for size in design.settings.right_deg]
    return [Block([plans[i] for i in design.random.permutation(len(plans))])]


paradigm = Paradigm(trial=trial, blocks=blocks, settings=Reading, welcome=Rig.calibrate)
