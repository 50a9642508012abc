"""The words of a text as areas of interest."""

from dataclasses import replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from pydantic import InstanceOf

from gazeserver.paradigm.stimuli import Stimulus, Text, stimulus
from protocol.geometry import Rect, Screen, Shape
from protocol.marks import Mark

if TYPE_CHECKING:
    from protocol.display import Words


@stimulus
class Word(Stimulus):
    """From `rig.words`. It draws nothing, and counts as shown while its text is."""

    text: str
    source: Text
    box_px: InstanceOf[Rect]
    on_top_line: bool
    on_bottom_line: bool

    def marks(self, screen: Screen) -> tuple[Mark, ...]:
        return ()

    def outline(self, screen: Screen) -> Shape:
        return self.box_px


def tile(source: Text, measured: "Words", margin_px: float) -> list[Word]:
    """Each word takes the space before it, as is usual in reading research, so none is a gap."""
    boxes = list(measured.boxes)
    for _, line in groupby(range(len(boxes)), lambda i: measured.boxes[i].top):
        for left, right in pairwise(sorted(line, key=lambda i: boxes[i].left)):
            if right > left:
                boxes[right] = replace(boxes[right], left=boxes[left].right)
            else:  # Read from right to left.
                boxes[left] = replace(boxes[left], right=boxes[right].left)
    words = []
    for number, (text, box) in enumerate(zip(measured.words, boxes, strict=True), 1):
        on_top, on_bottom = box.top == boxes[0].top, box.top == boxes[-1].top
        top, bottom = box.top - margin_px * on_top, box.bottom + margin_px * on_bottom
        area = Rect(box.left, top, box.right, bottom)
        words.append(Word(text, source, area, on_top, on_bottom, name=f"{number} {text}"))
    return words
