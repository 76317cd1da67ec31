"""The log at one checkpoint. Whatever holds it, nothing leaves unless it is proven to be in that tree."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from attest.errors import AttestError, IntegrityError
from attest.log.store import RESTORE_HINT, Node, Store, lacking_hash
from attest.model.results.receipt import LoggedEntry
from attest.model.statements.statement import PAYLOAD_TYPE
from attest.verify.closure import Links, can_be_sealed, closure
from attest.verify.integrity import SignedEntry, VerifiedEntry, open_entry, open_signed, open_unwrapped
from attest.wire import b64, dsse, merkle
from attest.wire.checkpoint import Checkpoint

Only = Callable[[VerifiedEntry], bool] | None

_FIRST_PAGE, _PAGE = 16, 256


class Reader:
    """Valid only inside the `with` block that gave it."""

    def __init__(self, note: str, head: Checkpoint) -> None:
        self.note = note
        self.head = head
        self._about: dict[str, list[int]] = {}
        self._opened: dict[int, VerifiedEntry] = {}

    def logged_at(self, indexes: Sequence[int]) -> list[LoggedEntry]:
        """With their proofs, and unchecked."""
        raise NotImplementedError

    def read_hash(self, level: int, position: int) -> bytes:
        raise NotImplementedError

    def consistency(self, old_size: int) -> list[bytes]:
        raise NotImplementedError

    def page(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]:
        raise NotImplementedError

    def _indexes_about(self, refs: Collection[str]) -> dict[str, list[int]]:
        raise NotImplementedError

    def _indexes_of(self, prefix: str) -> list[int]:
        raise NotImplementedError

    def read_hashes(self, level: int, positions: range) -> bytes:
        return b"".join(self.read_hash(level, each) for each in positions)

    def signed(self, indexes: range) -> Iterator[SignedEntry]:
        for logged in self.logged_at(indexes):
            open_entry(logged, self.head)
            yield open_signed(logged.envelope, b64.decode(logged.verifier))

    def holds(self, older: Checkpoint) -> bool:
        """Whether the log begins with that tree."""
        if not 0 < older.size <= self.head.size:
            return older.size == 0
        try:
            merkle.check_consistency(
                older.size, older.root, self.head.size, self.head.root, self.consistency(older.size)
            )
        except IntegrityError:
            return False
        return True

    def logged(self, at: int) -> LoggedEntry:
        return self.logged_at([at])[0]

    def checked(self, indexes: Sequence[int]) -> Iterator[tuple[LoggedEntry, VerifiedEntry]]:
        """A page at a time, and none is kept."""
        for start in range(0, len(indexes), _PAGE):
            for at, each in zip(part := indexes[start : start + _PAGE], self.logged_at(part), strict=True):
                if each.index != at:
                    raise IntegrityError("bad-index", f"entry {each.index} was given for entry {at}")
                yield each, open_entry(each, self.head)

    def entry(self, at: int) -> VerifiedEntry:
        return self.entries([at])[0]

    def entries(self, indexes: Sequence[int]) -> list[VerifiedEntry]:
        for _, entry in self.checked([each for each in indexes if each not in self._opened]):
            self._opened[entry.index] = entry
        return [self._opened[each] for each in indexes]

    def get(self, entry_id: str) -> VerifiedEntry | None:
        found = self.starting_with(entry_id)
        return found[0] if found else None

    def find(self, prefix: str) -> VerifiedEntry:
        found = self.starting_with(prefix.lower())
        if not found:
            raise AttestError("unknown-id", f"no entry has the id '{prefix}'", "`attest list` shows the ids")
        if len(found) > 1:
            raise AttestError("ambiguous-id", f"several ids start with '{prefix}'", "type more of the id")
        return found[0]

    def starting_with(self, prefix: str) -> list[VerifiedEntry]:
        """Two at most."""
        indexes = self._indexes_of(prefix) if re.fullmatch("[0-9a-f]{1,64}", prefix) else []
        found = self.entries([at for at in indexes if at < self.head.size])
        for entry in found:
            if not entry.id.startswith(prefix):
                raise IntegrityError("bad-index", f"entry {entry.index} is filed under another id", RESTORE_HINT)
        return found

    def about(self, ref: str, before: int | None = None, since: int = 0) -> list[VerifiedEntry]:
        self._look_up([ref])
        size = self.head.size if before is None else before
        found = self.entries([at for at in self._about[ref] if since <= at < size])
        for entry in found:
            if ref not in entry.refs or not can_be_sealed(entry.predicate):
                raise IntegrityError("bad-index", f"entry {entry.index} is filed under another subject", RESTORE_HINT)
        return found

    def newest(
        self, kinds: Sequence[str], *, about: str | None = None, mentioning: str | None = None
    ) -> Iterator[VerifiedEntry]:
        for page in self.pages(kinds, about, [] if mentioning is None else [mentioning]):
            for at in page:
                yield self.entry(at)

    def pages(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int | None = None
    ) -> Iterator[list[int]]:
        """The indexes of matching entries, newest first, fetched as they are needed."""
        before, limit = self.head.size if before is None else min(before, self.head.size), _FIRST_PAGE
        while page := self.page(kinds, about, mentioning, before, limit):
            yield page
            if page[-1] >= before:
                raise IntegrityError("bad-index", "a search does not go back through the log")
            before, limit = page[-1], _PAGE

    def closure(self, roots: Sequence[str], before: int | None = None, only: Only = None) -> list[VerifiedEntry]:
        """With `only`, it is no closure that could be sealed."""
        size = self.head.size if before is None else before

        def about(ref: str) -> list[Links]:
            links = [entry.links for entry in filter(only, self.about(ref, size))]
            self._look_up([each for one in links for each in one.leads_to])
            return links

        def by_id(entry_id: str) -> Links | None:
            entry = self.get(entry_id)
            return entry.links if entry and entry.index < size and can_be_sealed(entry.predicate) else None

        return self.entries([each.index for each in closure(roots, about, by_id)])

    def _look_up(self, refs: Sequence[str]) -> None:
        if new := {each for each in refs if each not in self._about}:
            found = self._indexes_about(new)
            self._about |= {each: found.get(each, []) for each in new}


class StoreReader(Reader):
    def __init__(self, store: Store, note: str, head: Checkpoint, stored: int) -> None:
        """`stored` is how many entries the store has, which at an older checkpoint is more than its size."""
        super().__init__(note, head)
        self.store = store
        self._stored = stored
        self._hashes: dict[Node, bytes] = {}

    def logged_at(self, indexes: Sequence[int]) -> list[LoggedEntry]:
        rows, found = self.store.rows_at(indexes), []
        for at, proof in zip(indexes, self.proofs(indexes), strict=True):
            if (row := rows.get(at)) is None:
                raise IntegrityError("missing-entry", f"entry {at} is missing from the log", RESTORE_HINT)
            envelope = dsse.wrap(PAYLOAD_TYPE, row.payload, row.signature, dsse.keyid_of(row.verifier))
            found.append(LoggedEntry(at, envelope, b64.encode(row.verifier), proof))
        return found

    def proofs(self, indexes: Sequence[int]) -> list[list[str]]:
        paths = [merkle.inclusion_path(at, self.head.size) for at in indexes]
        # Neighbours share all but the first few hashes of their proofs.
        steps = {tuple(nodes) for path in paths for nodes in path}
        self.fetch([node for nodes in steps for node in nodes])
        hashes = {nodes: b64.encode(merkle.root_of(self.read_hash, nodes)) for nodes in steps}
        return [[hashes[tuple(nodes)] for nodes in path] for path in paths]

    def consistency(self, old_size: int) -> list[bytes]:
        return self.consistencies([old_size])[old_size]

    def consistencies(self, old_sizes: Collection[int]) -> dict[int, list[bytes]]:
        size = self.head.size
        paths = {old: merkle.consistency_path(old, size) if 0 < old < size else [] for old in old_sizes}
        self.fetch([node for path in paths.values() for nodes in path for node in nodes])
        return {old: [merkle.root_of(self.read_hash, nodes) for nodes in path] for old, path in paths.items()}

    def at_size(self, size: int) -> "StoreReader":
        """An earlier tree, for whoever holds its checkpoint."""
        self.fetch(nodes := merkle.full_subtrees(0, size))
        return StoreReader(
            self.store, "", Checkpoint(self.head.origin, size, merkle.root_of(self.read_hash, nodes)), self._stored
        )

    def read_hashes(self, level: int, positions: range) -> bytes:
        self.fetch([(level, each) for each in positions])
        return super().read_hashes(level, positions)

    def signed(self, indexes: range) -> Iterator[SignedEntry]:
        rows = list(self.store.rows(indexes.start, indexes.stop))
        entries = [open_unwrapped(each.payload, each.signature, each.verifier) for each in rows]
        if b"".join(each.leaf_hash for each in entries) != self.read_hashes(0, indexes):
            raise IntegrityError(
                "bad-tree", f"an entry from {indexes.start} on does not match the tree", "run `attest log audit`"
            )
        return iter(entries)

    def fetch(self, nodes: Sequence[Node]) -> None:
        """In one query."""
        if new := {each for each in nodes if each not in self._hashes}:
            if len(self._hashes) > 1 << 16:
                self._hashes, new = {}, set(nodes)
            self._hashes |= self.store.hashes(new)

    def read_hash(self, level: int, position: int) -> bytes:
        if (level, position) not in self._hashes:
            self.fetch([(level, position)])
        try:
            return self._hashes[level, position]
        except KeyError:
            raise lacking_hash(level, position) from None

    def page(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]:
        return self.store.newest(kinds, about, mentioning, before, limit)

    def _indexes_about(self, refs: Collection[str]) -> dict[str, list[int]]:
        found = self.store.about(refs)
        for ref, (indexes, counted) in found.items():
            # The count is kept apart, so that an index damaged in one place cannot hide a failure.
            if len(indexes) != counted or not all(isinstance(at, int) and 0 <= at < self._stored for at in indexes):
                raise IntegrityError("bad-index", f"the index of entries about {ref} is damaged", RESTORE_HINT)
        return {ref: indexes for ref, (indexes, _) in found.items()}

    def _indexes_of(self, prefix: str) -> list[int]:
        return self.store.indexes_of(prefix, 2)
