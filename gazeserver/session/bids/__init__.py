"""Writes a session into a BIDS data set."""
