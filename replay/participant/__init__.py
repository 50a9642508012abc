"""A simulated participant, who sees only the screen and answers with gaze and keys."""
