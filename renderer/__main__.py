"""The renderer process.

Receives: Setup, then Scene, Show, Gaze, Close, Prepare, MeasureWords and Beep.
Sends: Ready, then Flip, Key, Pointer, Focus and Words; Failed if it cannot go on.
"""

import os
import sys
import threading
import traceback

from protocol.child import take_job
from protocol.codec import decode
from protocol.display import Failed, Setup
from protocol.errors import GazeError
from protocol.link import Invitation
from renderer.display import Display
from renderer.loop import run_frames
from renderer.post import Post

# How long a thread that builds stimuli may keep the frame thread from the interpreter.
_SWITCH_INTERVAL_S = 50e-6


def _open_display(setup: Setup, post: Post) -> Display:
    if setup.display == "virtual":
        return Display(setup.width_px, setup.height_px, setup.folder)
    from renderer.window_display import WindowDisplay

    return WindowDisplay(setup, post.send, post.wake)


def main() -> None:
    # No clean-up on dismissal: the frame thread may be stuck, and the window goes with the process.
    invitation = decode(take_job(lambda: os._exit(0)))
    assert isinstance(invitation, Invitation)
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    post = Post(invitation)
    try:
        setup = post.first()
        assert isinstance(setup, Setup)
        run_frames(setup, _open_display(setup, post), post)
    except GazeError as error:
        failure = Failed(str(error), error.exit_status)
    except Exception as error:
        traceback.print_exc()
        failure = Failed(f"The renderer broke down: {error!r}. Please report this as a bug.")
    post.send(failure)
    # Were it to exit now, the parent might learn of that before it learns the reason.
    threading.Event().wait()


if __name__ == "__main__":
    main()
