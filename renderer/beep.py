"""The tracker's three sounds. They are a courtesy: without a sound device there is silence."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from protocol.display import Beep

_PITCH_HZ_AND_LENGTH_S = {"target": (660, 0.08), "good": (990, 0.15), "error": (220, 0.3)}


class Beeper:
    def __init__(self) -> None:
        # Opening a sound device can block, and its errors end in a future that nobody reads.
        self._thread = ThreadPoolExecutor(1)
        self._player: Any = None

    def play(self, beep: Beep) -> None:
        self._thread.submit(self._sound, *_PITCH_HZ_AND_LENGTH_S[beep.kind])

    def _sound(self, pitch_hz: int, length_s: float) -> None:
        from pyglet.media import Player, synthesis

        if self._player:
            self._player.delete()
        self._player = Player()
        fading = synthesis.LinearDecayEnvelope(0.4)  # type: ignore[no-untyped-call]
        self._player.queue(synthesis.Sine(length_s, pitch_hz, envelope=fading))
        self._player.play()
