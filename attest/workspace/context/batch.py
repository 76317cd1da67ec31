"""Entries that wait in memory for one commit, so that a slow batch never keeps another writer from logging."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from attest.model.statements.predicates import is_observed_failure
from attest.verify.integrity import SignedEntry

# Each entry with those of its snapshots that are not stored yet.
Waiting = list[tuple[SignedEntry, Sequence[bytes]]]


class Batch(threading.local):
    waiting: Waiting | None = None

    @contextmanager
    def open(self, commit: Callable[[Waiting], None]) -> Iterator[None]:
        if self.waiting is not None:
            yield
            return
        waiting = self.waiting = []
        try:
            yield
            self.waiting = None
            commit(waiting)
        except BaseException:
            were_refused, self.waiting = self.waiting is None, None
            # Otherwise `assert ws.run(...)`, or one entry that is refused, would erase the failure that it found.
            failures = [each for each in waiting if is_observed_failure(each[0].predicate)]
            if not (were_refused and len(failures) == len(waiting)):
                commit(failures)
            raise

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        waiting, self.waiting = self.waiting, None
        try:
            yield
        finally:
            self.waiting = waiting
