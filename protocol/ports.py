"""Where other programs find the server. Apart from the sockets, which are slow to import."""

DEFAULT_PORT = 24730  # For requests. Gaze is published on the next one.
