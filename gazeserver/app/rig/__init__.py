"""The tracker in a job, and the checks and measurements of a rig."""
