"""A recording of any format, read as a stream."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from protocol.clock import SECOND
from protocol.errors import InputError
from replay.arrays import GazeArrays, gather
from replay.formats import asc, bids, edf
from replay.formats.delimited import read_rows
from replay.formats.table import table_form
from replay.formats.text import read_head
from replay.options import ReadOptions
from replay.parts import Flaw, Part, Stride
from replay.selection import Span, find_spans, pick_blocks, pick_spans
from replay.timeline import Item, Piece, assemble

# A reader yields None after each stride, so that a live feed can pause it even between samples.
Reader = Callable[[Stride], Iterator[Part | Item | None]]

_DEFAULTS = ReadOptions()
_OPENING_STRIDE_BYTES = 2**17


class Recording:
    """Opening reads as far as the first chosen sample. Each stream reads the file anew."""

    def __init__(
        self, path: Path, format: str, reader: Reader, options: ReadOptions, hint: str = ""
    ) -> None:
        """`hint` says how to get samples, should the file hold none."""
        self.path, self.format, self.options, self._reader = path, format, options, reader
        self._spans: list[Span] = []
        if options.from_message or options.to_message:
            self._spans = find_spans(assemble(reader(Stride()), options, path), options, path)
        block = self._first_piece(hint).block
        eye, eyes = options.eye, block.layout.eyes
        if eye != "both" and eyes and eye[0].upper() not in eyes:
            other = "right" if eye == "left" else "left"
            raise InputError(f"{path} holds the {other} eye, not the {eye}. Leave out --eye.")
        self.screen_px = options.screen_px or block.layout.screen_px
        self.rate_hz = SECOND / block.period_ns

    def _first_piece(self, hint: str) -> Piece:
        for item in self.items(Stride(_OPENING_STRIDE_BYTES)):
            if isinstance(item, Piece):
                return item
            if isinstance(item, Flaw) and item.dropped_rows and not hint.startswith("From line"):
                hint = f"From line {item.line} on, no row can be read. Export the file again."
        if self._spans or self.options.blocks:
            hint = "Choose other blocks or messages; gazeserver inspect lists them."
            raise InputError(f"The chosen part of {self.path} holds no samples. {hint}")
        raise InputError(f"{self.path} holds no samples. {hint}".strip())

    def items(self, stride: Stride) -> Iterator[Item | None]:
        """The chosen samples and all else in the file, with None wherever reading may pause."""
        items = assemble(self._reader(stride), self.options, self.path)
        if self.format == "EDF":
            items = (i._replace(place="record") if isinstance(i, Flaw) else i for i in items)
        if self.options.blocks:
            items = pick_blocks(items, self.options.blocks, self.path)
        return pick_spans(items, self._spans) if self._spans else items

    def pieces(self) -> Iterator[Piece]:
        return (item for item in self.items(Stride()) if isinstance(item, Piece))

    def arrays(self) -> GazeArrays:
        return gather(self.items(Stride()), self.screen_px, self.rate_hz)

    def label(self, piece: Piece) -> str:
        """What the file calls the piece's trial: the span's first message, or its TRIALID."""
        return self._spans[piece.trial - 1].label if self._spans else piece.block.layout.label


def open_recording(path: Path, options: ReadOptions = _DEFAULTS) -> Recording:
    """The format is told from the content; only BIDS goes by its file names."""
    if path.is_dir() or (bids.is_bids(path) and path.exists()):
        reader = partial(bids.read_bids, bids.eye_files(path, options))
        return Recording(path, "BIDS", reader, options)
    head = read_head(path)
    if not head.strip():
        raise InputError(f"{path} is empty.")
    if edf.is_edf(head):
        reader = partial(edf.read_edf, path, edf.find_edf_library(path))
        return Recording(path, "EDF", reader, options, edf.NO_SAMPLES_HINT)
    if not options.columns and asc.is_asc(head):
        return Recording(path, "ASC", partial(asc.read_asc, path), options, asc.NO_SAMPLES_HINT)
    reader = partial(read_rows, path, table_form(path, head, options))
    return Recording(path, "table", reader, options)
