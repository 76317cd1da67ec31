"""A limit on the time of a whole check, which its caller sets, and which says nothing about the work.

A command that outlasts its own `timeout` has failed. One that is cut short because an agent will wait no longer for its
hook has not, so it gives no result. Its attempt stays unfinished, since it may have been about to fail.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from attest.errors import AttestError

_limit: ContextVar[float] = ContextVar("attest_time_limit", default=math.inf)


class OutOfTime(AttestError):
    """The caller's time ran out, or the caller ended the check by a signal."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Has this thread's commands and read-backs raise OutOfTime after `seconds`, or when attest gets a signal."""
    token = _limit.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _limit.reset(token)


def limit_in_force() -> float:
    """Returns when the time is up, by `time.monotonic`. With no limit that is infinity."""
    return _limit.get()


def raise_if_cut_short(*, was_signalled: bool) -> None:
    """Raises OutOfTime if there is a limit, and it has passed or a signal came."""
    limit = _limit.get()
    if time.monotonic() >= limit or (was_signalled and limit < math.inf):
        raise OutOfTime("out-of-time", "the checks were stopped before they had finished")
