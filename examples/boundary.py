"""The boundary paradigm: a preview turns into the target word as gaze crosses into it."""

import sys

from gazeserver import Block, Cross, Crossing, Design, Paradigm, Rig, Settings, Text

# The sentence, its target word, and a preview of the same length.
ITEMS = [
    ("The old captain put his {} on the table and slept.", "chart", "chovt"),
    ("After the storm a small {} drifted into the bay.", "vessel", "vorral"),
    ("She found the missing {} under a pile of books.", "letter", "lofkar"),
]


class Reading(Settings):
    # Monospaced, so that the swap moves no other word.
    font: str = "DejaVu Sans Mono" if sys.platform == "linux" else "Courier New"


async def trial(rig: Rig, plan: tuple[str, str, str]) -> dict:
    sentence, target, preview = plan
    before, after = (
        Text(sentence.format(word), font=rig.settings.font, width_deg=34, align="left")
        for word in (preview, target)
    )
    words = await rig.words(after)
    word = words[sentence.split().index("{}")]
    boundary = Crossing(word, "right", hide=before, show=after)

    await rig.fixate(Cross((-16.5, 0)))
    ledger = await rig.present(triggers=boundary, watch=words, until_key="space", task="read")
    change, visits = ledger.fired(boundary), ledger.visits_to(word)
    return {
        "target": target,
        "preview": preview,
        "first_visit_ms": visits[0].end_ms - visits[0].start_ms if visits else None,
        "total_ms": ledger[word].looked_ms,
        "clean_change": bool(change and change.in_flight and not change.fell_back),
    }


def blocks(design: Design) -> list[Block]:
    plans = [(text, word, shown) for text, word, other in ITEMS for shown in (word, other)]
    return [Block([plans[i] for i in design.random.permutation(len(plans))])]


paradigm = Paradigm(trial=trial, blocks=blocks, settings=Reading, welcome=Rig.calibrate)
