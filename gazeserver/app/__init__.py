"""Wires protocol, renderer, replay and the engine together."""

from gazeserver.app.kernel_cache import require_kernel_cache
from gazeserver.shadows import refuse_shadow

refuse_shadow("renderer")
refuse_shadow("replay")
require_kernel_cache()
