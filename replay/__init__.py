"""Gaze without a tracker: file readers, the paced feed and the simulated participant."""
