"""One HTML page about a session: what was shown, where the eyes were, and how well it ran."""
