"""Hands signed entries to the log, one at a time or in a batch."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from attest.model.statements.predicates import is_observed_failure
from attest.model.trust.types import Trust
from attest.verify.integrity import SignedEntry, VerifiedEntry
from attest.workspace.context.backends import Backend
from attest.workspace.context.config_files import ConfigFiles


class _BatchedEntry(NamedTuple):
    """An entry that waits for its batch's commit, with those of its snapshots that are not stored yet."""

    entry: SignedEntry
    snapshots: Sequence[bytes]


class _ThreadState(threading.local):
    """Each thread has its own batch, or None outside one."""

    batch: list[_BatchedEntry] | None = None
    after_failure: list[Callable[[], None]] | None = None


class EntryWriter:
    """The one way from a signed entry into a workspace's log."""

    def __init__(self, backend: Backend, config: ConfigFiles) -> None:
        self._backend = backend
        self._config = config
        self._thread = _ThreadState()

    @property
    def in_batch(self) -> bool:
        """True while this thread's entries wait for the end of a batch."""
        return self._thread.batch is not None

    def submit(self, entry: SignedEntry, trust: Trust, snapshots: Sequence[bytes] = ()) -> None:
        """Logs an entry with its snapshots: now, or inside a batch at its end."""
        if self._thread.batch is None:
            self._backend.append([entry], snapshots, trust)
        else:
            unstored = self._backend.store_early(entry, snapshots, trust)
            self._thread.batch.append(_BatchedEntry(entry, unstored))

    def submit_all(self, entries: Sequence[SignedEntry], trust: Trust, snapshots: Iterable[bytes]) -> set[str]:
        """Logs entries that were signed elsewhere, all or none, and returns the ids that the log did not have.

        A refusal leaves no snapshot behind.
        """
        self._backend.log.check_writable()
        placed = self._backend.append(entries, self._backend.screen(entries, snapshots, trust), trust)
        return {entry.id for entry in entries if entry.id not in placed or placed[entry.id].new}

    def find(self, id_prefix: str) -> SignedEntry | VerifiedEntry:
        """Returns the logged entry whose id starts so. One that waits in this thread's batch needs its whole id."""
        for batched in self._thread.batch or ():
            if batched.entry.id == id_prefix:
                return batched.entry
        with self._backend.log.read() as reader:
            return reader.find(id_prefix)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Logs what this thread submits inside the block in one commit, at its end.

        The entries wait in memory, so a slow batch never keeps another writer from logging. If the block raises, or
        the log refuses an entry, the failures that attest observed are still logged. Otherwise `assert ws.run(...)`
        would erase the failure that it found.
        """
        if self.in_batch:
            yield
            return
        outer_actions = self._thread.after_failure
        actions: list[Callable[[], None]] = []
        self._thread.after_failure = actions
        try:
            with self._committing():
                yield
        except BaseException:
            for action in actions:
                action()
            raise
        finally:
            self._thread.after_failure = outer_actions

    def if_batch_fails(self, action: Callable[[], None]) -> None:
        """Has `action` called if the batch that is open is not logged. Outside a batch it does nothing."""
        if self.in_batch and self._thread.after_failure is not None:
            self._thread.after_failure.append(action)

    @contextmanager
    def _committing(self) -> Iterator[None]:
        batch: list[_BatchedEntry] = []
        try:
            with self._using(batch):
                yield
        except BaseException:
            self._commit(_observed_failures(batch))
            raise
        try:
            self._commit(batch)
        except BaseException:
            failures = _observed_failures(batch)
            # If they are the whole batch, this very commit has just failed.
            if len(failures) < len(batch):
                self._commit(failures)
            raise

    @contextmanager
    def unbatched(self) -> Iterator[None]:
        """Logs what is submitted inside the block at once, even if a batch is open around it."""
        with self._using(None):
            yield

    @contextmanager
    def _using(self, batch: list[_BatchedEntry] | None) -> Iterator[None]:
        outer = self._thread.batch
        self._thread.batch = batch
        try:
            yield
        finally:
            self._thread.batch = outer

    def _commit(self, batch: list[_BatchedEntry]) -> None:
        if batch:
            entries = [batched.entry for batched in batch]
            snapshots = [content for batched in batch for content in batched.snapshots]
            self._backend.append(entries, snapshots, self._config.trust())


def _observed_failures(batch: list[_BatchedEntry]) -> list[_BatchedEntry]:
    return [batched for batched in batch if is_observed_failure(batched.entry.predicate)]
