"""Wires protocol, renderer, replay and the engine together."""

from gazeserver.shadows import refuse_shadow

refuse_shadow("renderer")
refuse_shadow("replay")
