"""The gaze-weighted linear accumulator model of the second choice and its response time."""
