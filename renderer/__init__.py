"""Draws what it is told on the right frame, and reports when it did."""
