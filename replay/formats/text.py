"""Text files, plain or gzipped, in chunks of whole lines."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from protocol.errors import InputError
from replay.parts import Flaw, Stride

MAX_LINE_BYTES = 2**24
HEAD_BYTES = 2**18


@dataclass
class Place:
    """Where the next chunk starts. Whoever counts the lines of a chunk moves `line` on."""

    offset: int = 0  # In the unzipped text.
    line: int = 1


def chunks(path: Path, stride: Stride, place: Place) -> Iterator[bytes | Flaw]:
    """Each chunk ends in a line feed. A flaw, if any, comes last."""
    try:
        with path.open("rb") as file:
            size_bytes = max(1, path.stat().st_size)
            stream = gzip.GzipFile(fileobj=file) if is_zipped(file.peek(2)) else file
            for chunk in _whole_lines(stream, stride, place):
                stride.done = file.tell() / size_bytes
                if isinstance(chunk, Flaw):
                    yield chunk._replace(line=place.line - 1)
                else:
                    place.offset += len(chunk)
                    yield chunk
    except (gzip.BadGzipFile, zlib.error):
        # The checksum covers the whole file, so none of what came before can be trusted.
        raise InputError(f"{path} is a damaged gzip file. Copy it again from its source.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def is_zipped(start: bytes) -> bool:
    return start.startswith(b"\x1f\x8b")


def _whole_lines(stream: BufferedIOBase, stride: Stride, place: Place) -> Iterator[bytes | Flaw]:
    rest = bytearray()
    try:
        rest += stream.read(3).removeprefix(codecs.BOM_UTF8)
        start = stream.peek(4096)  # type: ignore[attr-defined]
        ends_in_cr = b"\r" in start[:-1] and b"\n" not in start  # As Excel for Mac can save.
        if place.offset:
            stream.seek(place.offset)
            rest.clear()
        else:
            place.offset = stream.tell() - len(rest)
        for data in _strides(stream, stride):
            if ends_in_cr:
                data = data.replace(b"\r", b"\n")
            if end := data.rfind(b"\n") + 1:
                yield b"".join((rest, memoryview(data)[:end]))
                rest.clear()
            rest += data[end:]
            if len(rest) > MAX_LINE_BYTES:
                yield Flaw(f"Reading stopped at a line of over {MAX_LINE_BYTES >> 20} MB")
                return
    except EOFError:
        yield Flaw("The gzip file is cut short; its end is missing")
        return
    if rest:
        yield bytes(rest) + b"\n"
        yield Flaw("The last line has no line end; the file may be cut short")


def _strides(stream: BufferedIOBase, stride: Stride) -> Iterator[bytes]:
    """Gzip gives a little at a time, and its `read` would lose what comes before a cut."""
    pieces, size_bytes = list[bytes](), 0
    try:
        while data := stream.read1(stride.size_bytes - size_bytes):
            pieces.append(data)
            if (size_bytes := size_bytes + len(data)) >= stride.size_bytes // 2:
                yield b"".join(pieces)
                pieces, size_bytes = [], 0
    except EOFError:
        yield b"".join(pieces)
        raise
    yield b"".join(pieces)


def read_head(path: Path) -> bytes:
    """The first lines, from which a file's format and columns are told."""
    head = bytearray()
    for chunk in chunks(path, Stride(HEAD_BYTES), Place()):
        if isinstance(chunk, Flaw):
            break
        head += chunk
        if len(head) > HEAD_BYTES // 2:
            break
    return bytes(head)
