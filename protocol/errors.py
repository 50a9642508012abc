"""Failures that users meet. Each text is one line that names the cause and the mend."""

WITHOUT_WINDOW = "A recording or --gaze sim also runs with no window: --display virtual, or --fast."


class GazeError(Exception):
    exit_status = 1


class InputError(GazeError):
    """A file, option, setting or paradigm is wrong."""

    exit_status = 2


class SessionError(GazeError):
    """A check failed, or a session broke off."""


class ProtocolError(GazeError):
    """A peer sent something that is not a message of this protocol."""
