"""From a session to its monitors. Any of these may be dropped, so each stands alone."""

from protocol.codec import Message, message
from protocol.display import Scene, Setup, Show
from protocol.geometry import Point


@message
class Staged(Message):
    """What is on the participant's screen. Sent when that changes, and again now and then."""

    setup: Setup
    scene: Scene


@message
class Glimpse(Message):
    show: Show  # With every layer that the last flip drew.
    elapsed_ms: int  # Since the scene's first flip.
    trace_px: tuple[Point, ...]  # The last moments of gaze, oldest first; NaN where lost.
    caption: str
