"""The exceptions that calls raise, and those that pass between `work` and a handler."""

from datetime import timedelta


class Error(Exception):
    """A call failed. `code` is for programs, and `status` is HTTP's, or 0 if there is none."""

    def __init__(self, message: str, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Unavailable(Error):
    """No worker answered in time. An event may have been stored all the same."""


class NotFound(Error):
    """The session has no such document or task."""


class ClaimEnded(Error):
    """The claim no longer holds its task. The code is `cancelled` or `lost`."""


class WaitTimeout(Error, TimeoutError):
    """A wait passed its time limit. The tasks go on."""


class Release(Exception):
    """A handler raises this to give its task back for `delay` seconds, using no attempt."""

    def __init__(self, delay: float | timedelta) -> None:
        super().__init__(delay)
        self.delay = delay


class Cancelled(BaseException):
    """Raised in a handler's thread to stop it. Like Ctrl+C, it passes `except Exception`."""
