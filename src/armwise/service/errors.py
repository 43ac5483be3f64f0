"""Why a call was not carried out."""

import logging
import time

logger = logging.getLogger("armwise.service")
_QUIET_SECONDS = 10
_last_reported: dict[str, float] = {}


class Refusal(ValueError):
    """A refusal with its HTTP status. Any other `ValueError` is a 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__(503, f"{cause}: repeat the call shortly")


def no_such_bandit(name: str) -> Refusal:
    return Refusal(404, f"there is no bandit {name!r:.80}: create it with PUT /v1/bandits/{{name}}")


def in_batch(index: int, fault: object) -> str:
    return f"requests[{index}]: {fault}"


def report(what: str, error: BaseException) -> None:
    """Log a fault that may recur many times a second, but not as often."""
    now = time.monotonic()
    if now - _last_reported.get(what, -_QUIET_SECONDS) >= _QUIET_SECONDS:
        _last_reported[what] = now
        logger.warning("%s: %s", what, error, exc_info=None if isinstance(error, ValueError) else error)
