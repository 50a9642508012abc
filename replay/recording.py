"""A recording of any format, read as a stream."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from protocol.clock import SECOND
from protocol.errors import InputError
from replay.arrays import GazeArrays, gather
from replay.formats import asc, bids, edf
from replay.formats.delimited import read_rows
from replay.formats.table import table_form
from replay.formats.text import is_zipped, read_head
from replay.options import ReadOptions
from replay.parts import Flaw, Stride
from replay.selection import Spans, look_ahead, pick_blocks, pick_spans
from replay.survey import Bookmark, Reader, Survey, survey
from replay.timeline import Item, Piece, assemble

_DEFAULTS = ReadOptions()
_OPENING_STRIDE_BYTES = 2**17
# Up to these sizes, all of a file's messages are found in a moment.
_LONG_TEXT_BYTES, _LONG_PACKED_BYTES = 2**28, 2**23


class Recording:
    """Opening reads as far as the first chosen sample. Each stream reads the file anew."""

    def __init__(
        self,
        path: Path,
        format: str,
        reader: Reader,
        options: ReadOptions,
        hint: str = "",
        stored_in: Path | None = None,
        messages_lead: bool = False,
    ) -> None:
        """`hint` says how to get samples, should the file hold none.

        `stored_in` is the file with the samples, where `path` may be a folder. `messages_lead` says
        that no message comes after the first sample.
        """
        self.path, self.format, self._reader = path, format, reader
        self.options, self._messages_lead = replace(options, progress=None), messages_lead
        self._survey = Survey(Spans(options), True, Bookmark(), [])
        if options.blocks or self._survey.spans.is_asked:
            is_long = _is_long(stored_in or path, is_text=format == "ASC")
            with _searching(options if is_long else self.options) as show_percent:
                self._take_survey(is_long, show_percent)
        block = self._survey.first_block or self._first_piece(hint).block
        eye, eyes = options.eye, block.layout.eyes
        if eye != "both" and eyes and eye[0].upper() not in eyes:
            other = "right" if eye == "left" else "left"
            raise InputError(f"{path} holds the {other} eye, not the {eye}. Leave out --eye.")
        self.screen_px = options.screen_px or block.layout.screen_px
        self.rate_hz = SECOND / block.period_ns

    def _take_survey(self, is_live: bool, show_percent: Callable[[int], None]) -> None:
        stride, lead = Stride(is_live=is_live, skims=True), self._messages_lead
        self._survey = survey(self._reader, self.options, self.path, stride, lead, show_percent)

    def _first_piece(self, hint: str) -> Piece:
        for item in self.items(Stride(_OPENING_STRIDE_BYTES, is_live=True)):
            if isinstance(item, Piece):
                return item
            if isinstance(item, Flaw) and item.dropped_rows and not hint.startswith("From line"):
                hint = f"From line {item.line} on, no row can be read. Export the file again."
        if self._survey.spans.is_asked or self.options.blocks:
            hint = "Choose other blocks or messages; gazeserver inspect lists them."
            raise InputError(f"The chosen part of {self.path} holds no samples. {hint}")
        raise InputError(f"{self.path} holds no samples. {hint}".strip())

    def items(self, stride: Stride) -> Iterator[Item | None]:
        """The chosen samples and all else in the file, with None wherever reading may pause.

        A live stride starts shortly before the first chosen sample. Of the rest it gets the flaws.
        """
        if not stride.is_live and not self._survey.is_whole:
            self._take_survey(False, lambda percent: None)
        spans, is_whole, start, flaws, _ = self._survey
        if not stride.is_live:
            start, flaws = Bookmark(), []
        stride.memory = pickle.loads(start.memory)
        items: Iterator[Item | None]
        items = chain(flaws, assemble(self._reader(stride), self.options, self.path, stride))
        if not is_whole:
            spans = Spans(self.options, spans.marks[: start.marks])
            items = look_ahead(items, spans)
        if self.format == "EDF":
            items = (i._replace(place="record") if isinstance(i, Flaw) else i for i in items)
        if self.options.blocks:
            items = pick_blocks(items, self.options.blocks, self.path, start.blocks)
        return pick_spans(items, spans) if spans.is_asked else items

    def pieces(self) -> Iterator[Piece]:
        return (item for item in self.items(Stride()) if isinstance(item, Piece))

    def arrays(self) -> GazeArrays:
        return gather(self.items(Stride()), self.screen_px, self.rate_hz)

    def label(self, piece: Piece) -> str:
        """What the file calls the piece's trial: the span's first message, or its TRIALID."""
        spans = self._survey.spans
        return spans.label(piece.trial) if spans.is_asked else piece.block.layout.label


def _is_long(file: Path, is_text: bool) -> bool:
    with file.open("rb") as opened:
        is_plain = is_text and not is_zipped(opened.read(2))
    return file.stat().st_size > (_LONG_TEXT_BYTES if is_plain else _LONG_PACKED_BYTES)


@contextmanager
def _searching(options: ReadOptions) -> Iterator[Callable[[int], None]]:
    if not options.progress:
        yield lambda percent: None
        return
    with options.progress() as advance:
        shown = 0

        def show_percent(percent: int) -> None:
            nonlocal shown
            if percent > shown or not shown:  # The bar must be up before a silent wait begins.
                advance("Percent searched", shown := max(1, percent), 100)

        yield show_percent


def open_recording(path: Path, options: ReadOptions = _DEFAULTS) -> Recording:
    """The format is told from the content; only BIDS goes by its file names."""
    if path.is_dir() or (bids.is_bids(path) and path.exists()):
        reader = partial(bids.read_bids, files := bids.eye_files(path, options))
        return Recording(path, "BIDS", reader, options, "", files[0].path, messages_lead=True)
    head = read_head(path)
    if not head.strip():
        raise InputError(f"{path} is empty.")
    if edf.is_edf(head):
        reader = partial(edf.read_edf, path, edf.find_edf_library(path))
        return Recording(path, "EDF", reader, options, edf.NO_SAMPLES_HINT)
    if not options.columns and asc.is_asc(head):
        return Recording(path, "ASC", partial(asc.read_asc, path), options, asc.NO_SAMPLES_HINT)
    reader = partial(read_rows, path, form := table_form(path, head, options))
    return Recording(path, "table", reader, options, messages_lead=not form.has_messages)
