"""Where other programs find the server. Apart from the sockets, which are slow to import."""

DEFAULT_PORT = 24730  # For the requests of the program that steers.
GAZE_PORT_ON, LISTENERS_PORT_ON = 1, 3  # From that one. The monitor's lies between.
