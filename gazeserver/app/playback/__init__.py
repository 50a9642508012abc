"""Recordings through the loop, with no paradigm."""
