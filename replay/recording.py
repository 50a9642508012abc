"""A recording of any format, read as a stream."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from protocol.errors import InputError
from replay.formats import asc
from replay.formats.text import read_head
from replay.options import ReadOptions as ReadOptions
from replay.parts import Reader, Stride
from replay.timeline import Item, Piece, assemble

_DEFAULTS = ReadOptions()


class Recording:
    """Opening reads as far as the first chosen sample. Each stream reads the file anew."""

    def __init__(
        self, path: Path, format: str, reader: Reader, options: ReadOptions, hint: str = ""
    ) -> None:
        self.path, self.format, self.options, self._reader = path, format, options, reader
        first = next(self.pieces(Stride(2**16)), None)
        if first is None:
            raise InputError(f"{path} holds no gaze samples. {hint}".strip())
        self.screen_px = options.screen_px or first.block.layout.screen_px
        self.rate_hz = 1e9 / first.block.period_ns

    def items(self, stride: Stride) -> Iterator[Item | None]:
        """All that the file holds, with None wherever reading may pause."""
        return assemble(self._reader(stride), self.options.eye, self.path)

    def pieces(self, stride: Stride | None = None) -> Iterator[Piece]:
        return (item for item in self.items(stride or Stride()) if isinstance(item, Piece))


def open_recording(path: Path, options: ReadOptions = _DEFAULTS) -> Recording:
    head = read_head(path)
    if asc.is_asc(head):
        return Recording(path, "ASC", partial(asc.read_asc, path), options, asc.NO_SAMPLES_HINT)
    raise InputError(f"{path} is not a gaze recording.")
