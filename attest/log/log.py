"""The log: nothing leaves it unchecked, and nothing enters it without a new signed checkpoint."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.keys.private import LogKeys
from attest.log import index, rules
from attest.log.sqlite import RESTORE_HINT, Row, SqliteStore
from attest.model.predicates import Seal
from attest.model.receipt import LoggedEntry
from attest.model.statement import PAYLOAD_TYPE
from attest.model.subject import Subject
from attest.model.trust import Trust, TrustedLog
from attest.verify.closure import Links, can_be_sealed, closure, closure_hash
from attest.verify.integrity import SignedEntry, VerifiedEntry, open_checkpoint, open_entry
from attest.wire import b64, dsse, merkle
from attest.wire.checkpoint import Checkpoint


class Sealed(Struct, frozen=True):
    id: str
    seal: Seal
    entries: list[VerifiedEntry]


class Reader:
    """The log at one checkpoint. Valid only inside the `with` block that gave it."""

    def __init__(self, store: SqliteStore, note: str, head: Checkpoint) -> None:
        self.store = store
        self.note = note
        self.head = head
        self._read_hash = cache(store.read_hash)
        self._about: dict[tuple[str, int], list[VerifiedEntry]] = {}
        self._opened: dict[int, VerifiedEntry] = {}

    def logged(self, at: int) -> LoggedEntry:
        row = self.store.row(at)
        proof = merkle.prove_inclusion(self._read_hash, at, self.head.size)
        envelope = dsse.wrap(PAYLOAD_TYPE, row.payload, row.signature, dsse.keyid_of(row.verifier))
        return LoggedEntry(at, envelope, b64.encode(row.verifier), [b64.encode(each) for each in proof])

    def entry(self, at: int) -> VerifiedEntry:
        if at not in self._opened:
            self._opened[at] = open_entry(self.logged(at), self.head)
        return self._opened[at]

    def get(self, entry_id: str) -> VerifiedEntry | None:
        found = self._starting_with(entry_id)
        return found[0] if found else None

    def find(self, prefix: str) -> VerifiedEntry:
        found = self._starting_with(prefix.lower()) if re.fullmatch("[0-9a-fA-F]{1,64}", prefix) else []
        if not found:
            raise AttestError("unknown-id", f"no entry has the id '{prefix}'", "`attest list` shows the ids")
        if len(found) > 1:
            raise AttestError("ambiguous-id", f"several ids start with '{prefix}'", "type more of the id")
        return found[0]

    def about(self, ref: str, before: int | None = None) -> list[VerifiedEntry]:
        if (key := (ref, self.head.size if before is None else before)) not in self._about:
            found = [self.entry(at) for at in self.store.about(*key)]
            for entry in found:
                if ref not in entry.refs or not can_be_sealed(entry.predicate):
                    message = f"entry {entry.index} is filed under another subject"
                    raise IntegrityError("bad-index", message, RESTORE_HINT)
            self._about[key] = found
        return self._about[key]

    def newest(
        self, kinds: Sequence[str], *, about: str | None = None, mentioning: str | None = None
    ) -> Iterator[VerifiedEntry]:
        return map(self.entry, self.store.newest(kinds, about=about, mentioning=mentioning))

    def closure(
        self, roots: Sequence[str], before: int | None = None, only: Callable[[VerifiedEntry], bool] | None = None
    ) -> list[VerifiedEntry]:
        """With `only`, it is no closure that could be sealed."""
        size = self.head.size if before is None else before

        def about(ref: str) -> list[Links]:
            return [entry.links for entry in filter(only, self.about(ref, size))]

        def by_id(entry_id: str) -> Links | None:
            entry = self.get(entry_id)
            return entry.links if entry and entry.index < size and can_be_sealed(entry.predicate) else None

        return [self.entry(each.index) for each in closure(roots, about, by_id)]

    def _starting_with(self, prefix: str) -> list[VerifiedEntry]:
        found = [self.entry(at) for at in self.store.indexes_of(prefix, 2) if at < self.head.size]
        for entry in found:
            if not entry.id.startswith(prefix):
                raise IntegrityError("bad-index", f"entry {entry.index} is filed under another id", RESTORE_HINT)
        return found


class Log:
    def __init__(self, path: Path, trust: Trust, keys: Callable[[TrustedLog], LogKeys]) -> None:
        """`keys` is asked only for a write, so a log can be read without its private keys."""
        self.store = SqliteStore(path)
        try:
            with self.store.transaction():
                origin, _ = self.store.head()
            if origin not in trust.logs:
                raise IntegrityError(
                    "untrusted-log", f"the workspace's trust does not list its log, {origin}", RESTORE_HINT
                )
        except BaseException:
            self.store.close()
            raise
        self.identity = trust.logs[origin]
        self.keys = cache(lambda: keys(self.identity))
        self._last_head: tuple[str, Checkpoint] | None = None

    @staticmethod
    def create(path: Path, keys: LogKeys) -> None:
        SqliteStore.create(path, keys.origin, keys.sign_checkpoint(0, merkle.EMPTY_ROOT)[0])

    @contextmanager
    def read(self, note: str | None = None) -> Iterator[Reader]:
        """At its newest checkpoint, or at `note`, an earlier one that witnesses have cosigned."""
        with self.store.transaction():
            yield self._reader() if note is None else Reader(self.store, note, open_checkpoint(note, self.identity))

    def append(self, entries: Sequence[SignedEntry], trust: Trust) -> set[str]:
        """All or none. An entry that is already there is passed over. Returns the ids of the others."""
        added = set()
        with self._writing() as (reader, frontier):
            for entry in self._admitted(reader, entries, trust):
                self._insert(entry, frontier)
                added.add(entry.id)
        return added

    def rehearse(self, entries: Sequence[SignedEntry], trust: Trust) -> None:
        """Refuses what `append` would."""
        with self.read() as reader:
            list(self._admitted(reader, entries, trust))

    def _admitted(self, reader: Reader, entries: Sequence[SignedEntry], trust: Trust) -> Iterator[SignedEntry]:
        gatekeeper = rules.Gatekeeper(trust, datetime.now(UTC), reader.get, reader.about)
        for entry in entries:
            if not self.store.indexes_of(entry.id, 1):
                gatekeeper.admit(entry)
                yield entry

    def seal(self, roots: list[Subject]) -> Sealed:
        """Computed and appended under one lock, so that no seal can be had for an earlier size."""
        with self._writing() as (reader, frontier):
            refs = [root.ref for root in roots]
            entries = reader.closure(refs)
            key = self.keys().seal
            seal = Seal(
                **key.stamp(),
                origin=self.identity.origin,
                index=frontier.size,
                time=datetime.now(UTC),
                roots=refs,
                count=len(entries),
                hash=closure_hash(entry.links for entry in entries),
            )
            signed = key.sign(roots, seal)
            self._insert(signed, frontier)
        return Sealed(signed.id, seal, entries)

    def check_writable(self) -> None:
        """Fails now as an append would, before a long command runs for nothing."""
        self.keys()
        with self.read() as reader:
            self._frontier(reader.head)

    def _reader(self) -> Reader:
        _, note = self.store.head()
        if self._last_head is None or self._last_head[0] != note:
            self._last_head = note, open_checkpoint(note, self.identity)
        head, size = self._last_head[1], self.store.size()
        if size != head.size:
            message = f"the log's entries end at {size}, but its checkpoint covers {head.size}"
            raise IntegrityError("missing-entry" if size < head.size else "bad-tree", message, RESTORE_HINT)
        return Reader(self.store, note, head)

    def _frontier(self, head: Checkpoint) -> merkle.Frontier:
        frontier = merkle.Frontier.read(self.store.read_hash, head.size)
        # Signing on from altered hashes would fork the log under its own key.
        if frontier.root() != head.root:
            raise IntegrityError("bad-tree", "the stored tree does not match the checkpoint", RESTORE_HINT)
        return frontier

    @contextmanager
    def _writing(self) -> Iterator[tuple[Reader, merkle.Frontier]]:
        keys = self.keys()
        with self.store.transaction(write=True):
            reader = self._reader()
            frontier = self._frontier(reader.head)
            yield reader, frontier
            if frontier.size > reader.head.size:
                self._last_head = keys.sign_checkpoint(frontier.size, frontier.root())
                self.store.set_checkpoint(self._last_head[0])
        # Committed: entries, index and checkpoint are durable together, and only now may an id be handed out.

    def _insert(self, entry: SignedEntry, frontier: merkle.Frontier) -> None:
        row = Row(frontier.size, entry.id, entry.predicate.kind, entry.payload, entry.signature, entry.spki)
        self.store.insert(row, frontier.push(entry.leaf_hash), index.about_keys(entry), index.mention_keys(entry))
