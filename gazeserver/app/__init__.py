"""Wires protocol, renderer, replay and the engine together."""
