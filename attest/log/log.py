"""The log: nothing enters it without a new signed checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Protocol

from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.keys.private import LogKeys, SigningKey
from attest.log import index, rules
from attest.log.reader import Reader, StoreReader
from attest.log.store import RESTORE_HINT, Addition, Row, Store
from attest.model.statements.predicates import Seal, snapshots_of
from attest.model.statements.subject import Subject
from attest.model.trust.types import Trust, TrustedLog
from attest.verify.closure import closure_hash
from attest.verify.integrity import SignedEntry, VerifiedEntry, open_checkpoint
from attest.wire import merkle
from attest.wire.checkpoint import Checkpoint


class Sealed(Struct, frozen=True):
    id: str
    seal: Seal
    entries: list[VerifiedEntry]


class Placed(Struct, frozen=True):
    index: int
    new: bool


class AnyLog(Protocol):
    """Here, or behind a server."""

    @property
    def identity(self) -> TrustedLog: ...

    def read(self, note: str | None = None) -> AbstractContextManager[Reader]:
        """At its newest checkpoint, or at `note`, an earlier one that witnesses have cosigned."""

    def seal(self, roots: list[Subject], asker: SigningKey) -> Sealed: ...

    def check_writable(self, signer: str | None = None) -> None:
        """Fails now as an append would, before a long command runs for nothing."""

    def close(self) -> None: ...


class Log:
    def __init__(self, store: Store, trust: Trust, keys: Callable[[TrustedLog], LogKeys]) -> None:
        """`keys` is asked only for a write, so a log can be read without its private keys."""
        self.store = store
        try:
            with store.transaction():
                origin, _ = store.head()
            if origin not in trust.logs:
                message = f"the workspace's trust does not list its log, {origin}"
                raise IntegrityError("untrusted-log", message, RESTORE_HINT)
        except BaseException:
            store.close()
            raise
        self.identity = trust.logs[origin]
        self.keys = cache(lambda: keys(self.identity))
        self._last_head: tuple[str, Checkpoint] | None = None
        # The tree's edge at the checkpoint that this process signed last.
        self._edge: tuple[str, list[bytes]] = ("", [])

    def close(self) -> None:
        self.store.close()

    @contextmanager
    def read(self, note: str | None = None) -> Iterator[StoreReader]:
        with self.store.transaction():
            newest = self._reader()
            older = None if note is None else open_checkpoint(note, self.identity)
            yield StoreReader(self.store, note, older, newest.head.size) if note and older else newest

    def append(self, entries: Sequence[SignedEntry], trust: Trust) -> dict[str, Placed]:
        """All or none. An entry that is already there is passed over."""
        (placed,) = self.append_each([entries], trust)
        if isinstance(placed, AttestError):
            raise placed
        return placed

    def append_each(
        self, batches: Sequence[Sequence[SignedEntry]], trust: Trust
    ) -> list[dict[str, Placed] | AttestError]:
        """In one commit. A batch that is refused does not hold the others back."""
        results: list[dict[str, Placed] | AttestError] = []
        with self._writing() as (reader, add):
            gatekeeper = rules.Gatekeeper(trust, datetime.now(UTC), reader)
            known = self.store.known([each.id for batch in batches for each in batch])
            for batch in batches:
                fresh = {each.id: each for each in batch if each.id not in known}
                try:
                    gatekeeper.admit_all(fresh.values())
                except AttestError as refusal:
                    results.append(refusal)
                    continue
                known |= {entry_id: add(entry) for entry_id, entry in fresh.items()}
                results.append({each.id: Placed(known[each.id], each.id in fresh) for each in batch})
        return results

    def rehearse(self, entries: Sequence[SignedEntry], trust: Trust) -> set[str]:
        """Refuses what `append` would. Returns the snapshots that sending an entry again must not bring back."""
        with self.read() as reader:
            known = self.store.known([each.id for each in entries])
            fresh = {each.id: each for each in entries if each.id not in known}.values()
            rules.Gatekeeper(trust, datetime.now(UTC), reader).admit_all(fresh)
            old, new = ({one for e in some for one in snapshots_of(e.predicate)} for some in (entries, fresh))
            return {each for each in old - new if any(reader.newest(["lifecycle"], mentioning=index.erased_key(each)))}

    def seal(
        self,
        roots: list[Subject],
        asker: SigningKey | None = None,
        vet: Callable[[list[VerifiedEntry]], object] | None = None,
        nonce: str | None = None,
    ) -> Sealed:
        """Computed and appended under one lock, so that no seal can be had for an earlier size. `vet` may refuse."""
        with self._writing() as (reader, add):
            refs = [root.ref for root in roots]
            entries, key = reader.closure(refs), self.keys().seal
            if vet is not None:
                vet(entries)
            seal = Seal(
                nonce=nonce or key.stamp()["nonce"],
                signer=key.public.id,
                origin=self.identity.origin,
                index=reader.head.size,
                time=datetime.now(UTC),
                roots=refs,
                count=len(entries),
                hash=closure_hash(entry.links for entry in entries),
            )
            add(signed := key.sign(roots, seal))
        return Sealed(signed.id, seal, entries)

    def check_writable(self, signer: str | None = None) -> None:
        self.keys()
        with self.read() as reader:
            self._frontier(reader)

    def _reader(self) -> StoreReader:
        _, note = self.store.head()
        last = self._last_head
        if last is None or last[0] != note:
            last = self._last_head = note, open_checkpoint(note, self.identity)
        head, size = last[1], self.store.size()
        if size != head.size:
            message = f"the log's entries end at {size}, but its checkpoint covers {head.size}"
            raise IntegrityError("missing-entry" if size < head.size else "bad-tree", message, RESTORE_HINT)
        return StoreReader(self.store, note, head, size)

    def _frontier(self, reader: StoreReader) -> merkle.Frontier:
        (note, peaks), size = self._edge, reader.head.size
        if note == reader.note:
            return merkle.Frontier(size, peaks)
        reader.fetch(merkle.full_subtrees(0, size))
        frontier = merkle.Frontier.read(reader.read_hash, size)
        # Signing on from altered hashes would fork the log under its own key.
        if frontier.root() != reader.head.root:
            raise IntegrityError("bad-tree", "the stored tree does not match the checkpoint", RESTORE_HINT)
        return frontier

    @contextmanager
    def _writing(self) -> Iterator[tuple[StoreReader, Callable[[SignedEntry], int]]]:
        keys, additions = self.keys(), list[Addition]()

        def add(entry: SignedEntry) -> int:
            row = Row(frontier.size, entry.id, entry.predicate.kind, entry.payload, entry.signature, entry.spki)
            additions.append(
                Addition(row, frontier.push(entry.leaf_hash), index.about_keys(entry), index.mention_keys(entry))
            )
            return row.index

        with self.store.transaction(write=True):
            reader = self._reader()
            frontier = self._frontier(reader)
            yield reader, add
            if additions:
                signed = keys.sign_checkpoint(frontier.size, frontier.root())
                self.store.extend(additions, signed[0])
                self._last_head, self._edge = signed, (signed[0], frontier.peaks)
        # Committed: entries, index and checkpoint are durable together, and only now may an id be handed out.
