"""Gaze-contingent experiments that answer within one frame."""
