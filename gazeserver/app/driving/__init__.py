"""Drives one job, in three processes or on virtual time."""
