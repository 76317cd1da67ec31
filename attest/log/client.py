"""A log behind a server, whose word is never taken: each entry is proven to be in a tree that extends the last seen."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from attest.errors import AttestError, IntegrityError
from attest.files import shown
from attest.keys.private import SigningKey
from attest.log.connection import UNREACHABLE, Connection
from attest.log.log import Placed, Sealed
from attest.log.reader import Only, Reader
from attest.log.seen import SeenFile
from attest.log.unsent import Unsent
from attest.model.http_api import messages as api
from attest.model.results import item_file as items
from attest.model.results.receipt import LoggedEntry
from attest.model.statements.predicates import is_observed_failure
from attest.model.statements.subject import Subject, content_ref, short
from attest.model.trust.types import Trust, TrustedLog
from attest.snapshots.store import Blobs, SnapshotStore
from attest.verify.closure import can_be_sealed, closure
from attest.verify.integrity import (
    SignedEntry,
    VerifiedEntry,
    check_complete,
    check_seal,
    open_checkpoint,
    open_entry,
    open_signed,
)
from attest.wire import b64, merkle
from attest.wire.checkpoint import Checkpoint, both
from attest.wording import plural

if TYPE_CHECKING:
    from attest.log.tiles import Copy

H = TypeVar("H", bound=api.Head)
Seen = tuple[str, Checkpoint]

# The entries themselves are sound, and may be taken later.
_KEPT_ON = (UNREACHABLE, "unauthorized", "too-large")


class RemoteLog:
    def __init__(
        self, connection: Connection, workspace: Path, trust: Callable[[], Trust], notify: Callable[[str], None]
    ) -> None:
        self.connection = connection
        self.unsent = Unsent(workspace)
        self._trust, self._notify = trust, notify
        self._workspace = workspace
        self._seen: Seen | None = None

    def close(self) -> None:
        self.connection.close()

    @cached_property
    def identity(self) -> TrustedLog:
        origin = self.connection.ask("/v1/log", api.Welcome, {}).checkpoint.partition("\n")[0]
        if (log := self._trust().logs.get(origin)) is None:
            hint = "save its operator's `attest trust export` as attest.trust.yaml"
            raise IntegrityError("untrusted-log", f"your trust does not list the log {origin[:100]}", hint)
        return log

    def check_writable(self, signer: str | None = None) -> None:
        try:
            self._ask("/v1/log", api.Welcome, signer=signer)
        except AttestError as error:
            if error.code != UNREACHABLE:
                raise

    @contextmanager
    def read(self, note: str | None = None) -> Iterator[Reader]:
        if note is None:
            reply, head = self._ask("/v1/log", api.Welcome)
            yield RemoteReader(self.connection, reply.checkpoint, head)
        else:
            yield RemoteReader(self.connection, note, open_checkpoint(note, self.identity))

    def append(self, entries: Sequence[SignedEntry], snapshots: Sequence[bytes]) -> dict[str, Placed]:
        """What cannot be sent now is kept, and has no place in the result."""
        if len(entries) > api.MAX_BATCH:
            raise AttestError("too-large", f"a server takes {api.MAX_BATCH:,} entries at once", "use smaller batches")
        listed = [items.Item(each.envelope, b64.encode(each.spki)) for each in entries]
        batch = items.ItemFile(items.MEDIA_TYPE, listed, {content_ref(each): b64.encode(each) for each in snapshots})
        kept: list[Path] = []

        def keep() -> None:
            kept[:] = kept or [self.unsent.keep(batch)]

        try:
            with suppress(_Stuck):
                self.send_waiting()
            placed = self._send(batch, entries, keep)
        except AttestError as error:
            is_bad_news = all(is_observed_failure(each.predicate) for each in entries)
            if not (error.code in _KEPT_ON or isinstance(error, IntegrityError) or is_bad_news):
                for path in kept:
                    path.unlink(missing_ok=True)
                raise
            keep()
            if error.code != UNREACHABLE:
                raise type(error)(
                    error.code, f"{error.message}; the entry is kept in {shown(kept[0])}", error.hint
                ) from None
            self._notify(f"{error.message}. Kept {plural(len(entries), 'entry', 'entries')} here, to be sent later")
            return {}
        except BaseException:
            keep()
            raise
        for path in kept:
            path.unlink(missing_ok=True)
        return placed

    def send_waiting(self) -> int:
        """Returns how many entries went. One batch that is refused stays, and does not hold the others back."""
        sent, refusals = 0, []
        for path, batch in self.unsent:
            try:
                entries = [open_signed(each.envelope, b64.decode(each.verifier)) for each in batch.items]
                sent += len(self._send(batch, entries, None))
                path.unlink(missing_ok=True)
            except AttestError as error:
                if error.code in (UNREACHABLE, "unauthorized") or isinstance(error, IntegrityError):
                    raise
                refusals.append(f"{path.name} was refused: {error}")
        if refusals:
            try:
                self.unsent.check_none(refusals[0])
            except AttestError as error:
                raise _Stuck(error.code, error.message, error.hint) from None
        return sent

    def seal(self, roots: list[Subject], asker: SigningKey) -> Sealed:
        nonce = os.urandom(16).hex()
        signature = b64.encode(asker.sign_bytes(api.sealing_bytes(self.identity.origin, nonce, roots)))
        reply, head = self._ask("/v1/seals", api.SealReply, api.SealRequest(roots, nonce, asker.public.text, signature))
        sealed, entries = open_entry(reply.seal, head), [open_entry(each, head) for each in reply.entries]
        seal = check_seal(sealed.index, sealed.predicate, self.identity)
        # An old seal would be silent about what has been logged since.
        if (seal.nonce, seal.roots) != (nonce, [each.ref for each in roots]):
            raise IntegrityError("bad-seal", f"the server gave seal {sealed.index}, which is not the one asked for")
        check_complete(seal, [each.links for each in entries])
        if [each.id for each in _closure_among(seal.roots, entries, None)] != [each.id for each in entries]:
            raise IntegrityError("bad-seal", f"what seal {seal.index} lists is not a closure of its roots")
        return Sealed(sealed.id, seal, entries)

    def _send(
        self, batch: items.ItemFile, entries: Sequence[SignedEntry], on_fault: Callable[[], None] | None
    ) -> dict[str, Placed]:
        reply, head = self._ask("/v1/batches", api.Appended, api.Batch(batch.items, batch.snapshots), on_fault)
        given = {each.id: each for each in reply.entries}
        for entry in entries:
            if (found := given.get(entry.id)) is None:
                raise IntegrityError("not-included", f"the server does not show that it logged {short(entry.id)}")
            merkle.check_inclusion(entry.leaf_hash, found.index, head.size, _hashes(found.proof), head.root)
        return {each.id: Placed(given[each.id].index, given[each.id].new) for each in entries}

    def _ask(
        self, path: str, into: type[H], body: object = None, on_fault: Callable[[], None] | None = None, **query: object
    ) -> tuple[H, Checkpoint]:
        try:
            last = self._opened(self._memory.read())
        except AttestError:
            if on_fault is not None:
                on_fault()
            raise
        reply = self.connection.ask(path, into, {"since": last[1].size if last else 0, **query}, body, on_fault)
        new = (
            last
            if last and last[0] == reply.checkpoint
            else (reply.checkpoint, open_checkpoint(reply.checkpoint, self.identity))
        )
        if last is not None:
            _check_extends(last, new, reply.consistency)
        self._remember(last, new)
        return reply, new[1]

    @cached_property
    def _memory(self) -> SeenFile:
        return SeenFile(self._workspace / "checkpoints" / self.identity.origin.replace("/", "_"))

    def _opened(self, note: str | None) -> Seen | None:
        seen = self._seen
        if note is None or (seen and seen[0] == note):
            return seen
        try:
            return note, open_checkpoint(note, self.identity)
        except IntegrityError as error:
            hint = "restore it. Without it, a rollback until now would go unseen"
            raise IntegrityError(error.code, f"{shown(self._memory.path)}: {error.message}", hint) from None

    def _remember(self, before: Seen | None, new: Seen) -> None:
        if before is None or before[0] != new[0]:
            with self._memory.changing() as file:
                other = self._opened(self._memory.text(file))
                # Another process has seen a checkpoint meanwhile, and the two must be of one log as well.
                if other is not None and other != before:
                    old, new = sorted((other, new), key=lambda each: each[1].size)
                    sizes = {"old": old[1].size, "size": new[1].size}
                    _check_extends(old, new, self.connection.ask("/v1/proofs/consistency", api.Proof, sizes).hashes)
                self._memory.write(file, new[0])
        self._seen = new


class _Stuck(AttestError):
    pass


class RemoteReader(Reader):
    def __init__(self, connection: Connection, note: str, head: Checkpoint) -> None:
        super().__init__(note, head)
        self._connection = connection
        self._logged: dict[int, LoggedEntry] = {}

    def logged_at(self, indexes: Sequence[int]) -> list[LoggedEntry]:
        if new := [each for each in indexes if each not in self._logged]:
            self._get("/v1/entries", {"index": new})
        if lacking := [each for each in indexes if each not in self._logged]:
            raise IntegrityError("missing-entry", f"the server does not give entry {lacking[0]}")
        return [self._logged[each] for each in indexes]

    def read_hash(self, level: int, position: int) -> bytes:
        return self._copy.read_hash(level, position)

    def consistency(self, old_size: int) -> list[bytes]:
        sizes = {"old": old_size, "size": self.head.size}
        return _hashes(self._connection.ask("/v1/proofs/consistency", api.Proof, sizes).hashes)

    def page(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]:
        return self._get(
            "/v1/search", {"kind": kinds, "about": about, "mentions": mentioning, "before": before, "limit": limit}
        )

    def closure(self, roots: Sequence[str], before: int | None = None, only: Only = None) -> list[VerifiedEntry]:
        found = self.entries(self._get("/v1/closure", {}, api.Roots(list(dict.fromkeys(roots)), before)))
        return _closure_among(roots, [each for each in found if before is None or each.index < before], only)

    def _indexes_about(self, refs: Collection[str]) -> dict[str, list[int]]:
        return {each: self._get("/v1/about", {"ref": each}) for each in refs}

    def _indexes_of(self, prefix: str) -> list[int]:
        return self._get(f"/v1/entries/{prefix}", {})

    def _get(self, path: str, query: Mapping[str, object], body: object = None) -> list[int]:
        found = self._connection.ask(path, api.Entries, {**query, "size": self.head.size}, body).entries
        # What has been checked under an index is never replaced by what has not.
        self._logged = {each.index: each for each in found} | self._logged
        return [each.index for each in found]

    @cached_property
    def _copy(self) -> "Copy":
        copy = copy_of(self._connection)
        copy.size = self.head.size
        return copy


class RemoteSnapshots(SnapshotStore):
    """What is put here stays here. An entry's snapshots travel with it, and are fetched when they are asked for."""

    def __init__(self, blobs: Blobs, connection: Connection) -> None:
        super().__init__(blobs)
        self._connection = connection

    def stored(self, digest: str) -> tuple[bytes, bool] | None:
        if (here := super().stored(digest)) is not None:
            return here
        try:
            reply = self._connection.fetch(f"/v1/snapshots/{digest}")
        except AttestError as error:
            if error.code != "unknown-snapshot":
                raise
            return None
        return reply.content, reply.headers.get("attest-encryption") == "age"


def copy_of(connection: Connection) -> "Copy":
    from attest.log.tiles import Copy

    def fetch(name: str) -> bytes | None:
        try:
            return connection.fetch(f"/v1/tiles/{name}").content
        except AttestError as error:
            if error.code not in ("not-found", "unknown-snapshot"):
                raise
            return None

    return Copy(connection.url, fetch)


def _closure_among(roots: Sequence[str], entries: list[VerifiedEntry], only: Only) -> list[VerifiedEntry]:
    by_id = {each.id: each for each in entries if can_be_sealed(each.predicate)}
    about = defaultdict(list)
    for entry in filter(only, by_id.values()):
        for ref in entry.refs:
            about[ref].append(entry.links)
    return [
        by_id[each.id] for each in closure(roots, about.__getitem__, lambda i: by_id[i].links if i in by_id else None)
    ]


def _check_extends(old: Seen, new: Seen, proof: list[str]) -> None:
    try:
        if old[1].size:
            merkle.check_consistency(old[1].size, old[1].root, new[1].size, new[1].root, _hashes(proof))
    except IntegrityError:
        how = (
            "has shrunk: was it restored from a backup?"
            if new[1].size < old[1].size
            else "does not extend what it showed before."
        )
        raise IntegrityError(
            "inconsistent", f"the server's log {how}\n{both(old[0], new[0])}", "tell its operator"
        ) from None


def _hashes(proof: list[str]) -> list[bytes]:
    try:
        return [b64.decode(each) for each in proof]
    except ValueError:
        raise IntegrityError("not-included", "the server's proof holds bad base64") from None
