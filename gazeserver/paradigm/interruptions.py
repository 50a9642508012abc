"""What cuts a trial short. Neither is an `Exception`, so a paradigm's handlers let them pass."""

from typing import Literal


class Interruption(BaseException):
    """The trial goes back in the queue. Then come the pause and the remedy, if any."""

    def __init__(
        self,
        reason: str,
        remedy: Literal["calibrate", "reconnect"] | None = None,
        pause: bool = False,
    ) -> None:
        self.reason, self.remedy, self.pause = reason, remedy, pause


class Ending(BaseException):
    """The session ends here. It can be resumed."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
