"""Runs a paradigm as a session, and checks and reports a stored one."""
