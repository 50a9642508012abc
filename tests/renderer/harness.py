"""Plays the loop's part to a real renderer process."""

import subprocess
import sys
import time

import numpy as np
from PIL import ImageGrab

from protocol.child import frame_job
from protocol.codec import encode
from protocol.display import Failed, Flip, Ready, Scene, Setup
from protocol.link import Link

PATIENCE_S = 30


def changed_when_due(flips, change, due):
    """Whether `change` is the first frame that was drawn for refresh `due` or a later one.

    Where no refresh was missed, that is `change.frame == due`. But a frame can land after the
    refresh that it was drawn for, as its `missed` says, and so take the place of the next.
    """
    before = change.frame - change.missed - 1
    drawn_for = before - sum(flip.missed for flip in flips if flip.frame == before)
    return drawn_for < due <= change.frame


class Renderer:
    def __init__(
        self, display="window", width_px=640, height_px=480, python=("-m", "renderer"), **setup
    ):
        self.link, self.heard, self.scenes = Link(), [], 0
        self.size_px = width_px, height_px
        self.process = subprocess.Popen([sys.executable, "-P", *python], stdin=subprocess.PIPE)
        self.process.stdin.write(frame_job(encode(self.link.invite())))
        self.process.stdin.flush()
        assert self.link.accept(PATIENCE_S)
        self.send = self.link.send
        self.send(Setup(display, width_px, height_px, **setup))
        self.ready = self.next(Ready | Failed)

    def next(self, kind, wanted=lambda _: True, meanwhile=lambda: None):
        """The next message of this kind that is wanted."""
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            meanwhile()
            if (received := self.link.receive(5)) is not None:
                self.heard.append(received)
                if isinstance(received, kind) and wanted(received):
                    return received
                assert not isinstance(received, Failed), received.reason
        raise TimeoutError(f"No {kind} came. The last messages were {self.heard[-5:]}.")

    def open(self, *layers, **fields):
        """Send a scene, and return its first flip."""
        self.scenes += 1
        self.send(Scene(self.scenes, layers, **fields))
        return self.next(Flip, lambda flip: flip.scene == self.scenes)

    def flips(self):
        return [each for each in self.heard if type(each) is Flip and each.scene == self.scenes]

    def pixels(self, size_px=None):
        """What the X server shows. With no window manager, the window is at its top left."""
        return np.asarray(ImageGrab.grab((0, 0, *(size_px or self.size_px)))).astype(int)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(PATIENCE_S)
        self.link.close()
