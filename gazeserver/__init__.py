"""Gaze-contingent experiments that answer within one frame.

The names in `__init__.pyi` load on first use, so importing this needs neither numba nor pyglet.
"""

import lazy_loader

from gazeserver.shadows import refuse_shadow

refuse_shadow("protocol")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
