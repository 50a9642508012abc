"""Gaze-contingent experiments that answer within one frame.

The names in `__init__.pyi` load on first use, so importing this needs neither numba nor pyglet.
"""

import lazy_loader

from gazeserver.shadows import refuse_shadow

refuse_shadow("protocol")

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `import *` is for paradigms, whose start these would slow by loading pandas and numba.
_FOR_ANALYSIS = {"Session", "assert_verifies", "dry_run", "load", "read_recording"}
__all__ = [name for name in _names if name not in _FOR_ANALYSIS]
