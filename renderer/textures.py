"""Textures by the value of their marks, built on another thread and kept while there is room."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from protocol.marks import Mark, Picture, Pixels
from renderer.display import Chore
from renderer.gpu import Gpu, Texture
from renderer.sprites import Sprite, rasterize

CACHE_BYTES = 256 * 2**20
_ENTRY_BYTES = 8 * 2**10  # What a texture and its mark take besides pixels.

_Key = tuple[Mark, int]  # With the time at which its file was written.


class TextureCache:
    def __init__(self, gpu: Gpu, folder: str, scale: float, wake: Callable[[], None]) -> None:
        self._gpu, self._folder, self._scale, self._wake = gpu, folder, scale, wake
        self._textures: OrderedDict[_Key, Texture] = OrderedDict()  # Least recently used first.
        self._size_bytes = 0
        self._pinned: set[int] = set()
        # A scene that is due never queues behind marks that are only being prepared.
        self._builders = {urgent: ThreadPoolExecutor(1) for urgent in (True, False)}

    def rasterize(self, mark: Mark) -> Sprite:
        return rasterize(mark, self._gpu.size_px, self._scale, self._folder)

    def fetch(self, marks: Iterable[Mark], into: list[Texture] | None = None) -> Chore:
        """Build those that are missing. With `into`, they are due, and are appended to it."""
        for mark in marks:
            texture = self._textures.get(key := self._key(mark))
            if texture is None:
                sprite = self._builders[into is not None].submit(self.rasterize, mark)
                sprite.add_done_callback(lambda _: self._wake())
                while not sprite.done():
                    yield False
                texture = self._textures.get(key) or self._add(key, sprite.result())
            # A camera image never comes again.
            self._textures.move_to_end(key, last=type(mark) is not Pixels)
            if into is not None:
                into.append(texture)
                self._pinned.add(texture.name)
            self._trim()
            yield True

    def keep_only(self, in_use: Iterable[Texture]) -> None:
        """Of all that were due, only these may not be dropped from now on."""
        self._pinned = {texture.name for texture in in_use}

    def _key(self, mark: Mark) -> _Key:
        """A paradigm may draw each trial's picture into the same file."""
        if type(mark) is Picture:
            with suppress(OSError):  # Reading it will name the cause.
                return mark, Path(self._folder, mark.path).stat().st_mtime_ns
        return mark, 0

    def _add(self, key: _Key, sprite: Sprite) -> Texture:
        texture = self._textures[key] = self._gpu.upload(sprite)
        self._gpu.warm(texture)
        self._size_bytes += texture.size_bytes + _ENTRY_BYTES
        return texture

    def _trim(self) -> None:
        excess_bytes, dropped = self._size_bytes - CACHE_BYTES, []
        for key, texture in self._textures.items():
            if excess_bytes <= 0 and type(key[0]) is not Pixels:
                break
            if texture.name not in self._pinned:
                dropped.append(key)
                excess_bytes -= texture.size_bytes + _ENTRY_BYTES
        for key in dropped:
            self._gpu.delete(self._textures.pop(key))
        self._size_bytes = CACHE_BYTES + excess_bytes
