"""A log as a server offers it: each request is held to what its token may see."""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from typing import TypeVar

from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.log import index, rules, tiles
from attest.log.reader import Reader, StoreReader
from attest.model.http_api import messages as api
from attest.model.http_api.messages import Grant
from attest.model.http_api.tenants import NO_TENANT, tenants_of
from attest.model.results.item_file import Item
from attest.model.statements.predicates import Lifecycle, needed_of, snapshots_of
from attest.model.statements.subject import ENTRY, Subject, content_ref, short, short_ref
from attest.model.trust.types import Principal, Trust
from attest.verify.integrity import SignedEntry, VerifiedEntry, open_signed
from attest.wire import b64, p256
from attest.workspace.context import stores
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.hosting import tokens

E = TypeVar("E", SignedEntry, VerifiedEntry)

_CROSSES = "the entries on this subject cross into a tenant that this token lacks, and a part of them would mislead"
OPEN = Grant("anyone on this machine", None, True)
# How long a revoked token may go on working.
_TOKEN_SECONDS = 1.0
_MIN_SHARED_PREFIX = 12


class Search(Struct, frozen=True):
    kinds: Sequence[str] = index.KINDS
    about: str | None = None
    mentions: Sequence[str] = ()
    before: int | None = None
    limit: int = 50


class Service:
    def __init__(self, workspace: WorkspaceContext, *, beyond_loopback: bool) -> None:
        self.workspace, self.log = workspace, workspace.backend.own_log()
        self._guarded = beyond_loopback
        self._grants: tuple[float, dict[str, Grant]] = (-_TOKEN_SECONDS, {})
        self.log.check_writable()
        workspace.snapshots.stored(content_ref(b""))
        if beyond_loopback and not any(each.revoked is None for each in tokens.grants(self.log.store).values()):
            raise AttestError(
                "missing-credential",
                "without a token, the server listens only on loopback",
                "make one with `attest token create NAME`",
            )

    def grant_if_fresh(self, token: str | None) -> Grant | None:
        """Without the database, if that can be."""
        read_at, known = self._grants
        fresh = time.monotonic() - read_at < _TOKEN_SECONDS
        grant = known.get(tokens.digest_of(token or "")) if known or self._guarded else OPEN
        return grant if fresh and grant and not grant.revoked else None

    def knows(self, token: str | None) -> bool:
        known = self._grants[1].get(tokens.digest_of(token or ""))
        return not (self._guarded or self._grants[1]) or (known is not None and not known.revoked)

    def grant(self, token: str | None) -> Grant:
        self._grants = time.monotonic(), tokens.grants(self.log.store)
        # Once a log has had a token, it is never open again.
        self._guarded |= bool(self._grants[1])
        grant = self._grants[1].get(tokens.digest_of(token or "")) if self._guarded else OPEN
        if grant is None or grant.revoked:
            why = (
                "this log needs a token" if not token else "the token is revoked" if grant else "the token is not known"
            )
            raise AttestError("unauthorized", why, "set ATTEST_TOKEN to one from the operator's `attest token create`")
        return grant

    @contextmanager
    def read(self, size: int | None = None) -> Iterator[StoreReader]:
        """With proofs for the tree of `size`."""
        with self.log.read() as reader:
            if size is not None and size > reader.head.size:
                raise IntegrityError("inconsistent", f"the log has {reader.head.size} entries, and not {size}")
            yield reader if size in (None, reader.head.size) else reader.at_size(size or 0)

    def welcome(self, grant: Grant, since: int, signer: str | None) -> api.Welcome:
        if signer is not None:
            self._check_signer(signer)
        with self.read() as reader:
            return api.Welcome(reader.note, _encoded(reader.consistency(since)), grant)

    def take(self, grant: Grant, items: Sequence[Item], snapshots: dict[str, str]) -> list[SignedEntry]:
        """Checks the entries, and stores their snapshots. Whoever names a snapshot must have it."""
        trust, contents = self.workspace.config.trust(), dict[str, bytes]()
        try:
            entries = [open_signed(each.envelope, b64.decode(each.verifier)) for each in items]
            for entry in entries:
                self._check_signer(entry.predicate.signer, trust)
                _check_visible(grant, [entry], f"{short(entry.id)} is of a tenant that this token does not have")
                for digest in set(snapshots_of(entry.predicate)) - contents.keys():
                    contents[digest] = b64.decode(snapshots.get(digest, ""))
                    if content_ref(contents[digest]) != digest:
                        raise AttestError("bad-items", f"the snapshot {short_ref(digest)} is left out or altered")
        except (ValueError, IntegrityError) as error:
            raise AttestError(
                "bad-items", f"an item does not hold: {getattr(error, 'message', 'bad base64')}"
            ) from None
        for entry in entries if grant.tenants is not None else ():
            if isinstance(entry.predicate, Lifecycle):
                self._check_reach(grant, entry.subjects[0], entry.predicate)
        for digest in self.log.rehearse(entries, trust) if contents else ():
            del contents[digest]
        stores.keep_snapshots(self.workspace.snapshots, entries, contents.values(), trust)
        return entries

    def _check_signer(self, key_id: str, trust: Trust | None = None) -> Principal:
        try:
            return rules.check_signer(trust or self.workspace.config.trust(), key_id)
        except AttestError as error:
            hint = "send its operator your key's .pub file" if error.code == "untrusted-signer" else error.hint
            raise AttestError(error.code, error.message, hint) from None

    def _check_reach(self, grant: Grant, subject: Subject, change: Lifecycle) -> None:
        """A change belongs to no tenant, so it is held to the entries that it changes."""
        with self.read() as reader:
            named = filter(None, (change.target, subject.hex if subject.algorithm == ENTRY else None))
            reached = [each for each in map(reader.get, named) if each is not None]
            reached += reader.newest(["evidence"], mentioning=subject.ref) if change.action == "revise" else ()
        _check_visible(grant, reached, f"this {change.action} would change an entry of a tenant that this token lacks")

    def seal(self, grant: Grant, asked: api.SealRequest, since: int) -> api.SealReply:
        try:
            key = p256.from_spki(b64.decode(asked.verifier))
            signed = key.signed(
                api.sealing_bytes(self.log.identity.origin, asked.nonce, asked.roots), b64.decode(asked.signature)
            )
        except ValueError:
            signed = False
        if not signed:
            raise AttestError("not-allowed", "the request for a seal is not signed by the key that it names")
        rules.check_may_verify(self._check_signer(key.id))
        sealed = self.log.seal(
            asked.roots, vet=lambda entries: _check_visible(grant, entries, _CROSSES), nonce=asked.nonce
        )
        with self.read() as reader:
            seal, *entries = reader.logged_at([sealed.seal.index, *(each.index for each in sealed.entries)])
            return api.SealReply(reader.note, _encoded(reader.consistency(since)), seal, entries)

    def closure(self, grant: Grant, reader: Reader, roots: Sequence[str], before: int | None) -> list[VerifiedEntry]:
        return _check_visible(
            grant, reader.closure(roots, min(reader.head.size, 1 << 62 if before is None else before)), _CROSSES
        )

    def about(self, grant: Grant, reader: Reader, ref: str) -> list[VerifiedEntry]:
        return _check_visible(grant, reader.about(ref), _CROSSES)

    def at(self, grant: Grant, reader: Reader, indexes: Sequence[int]) -> list[VerifiedEntry]:
        if any(each >= reader.head.size for each in indexes):
            raise AttestError("unknown-id", f"the log ends before entry {max(indexes)}")
        entries = reader.entries(indexes)
        if not all(_is_own(grant, each) for each in entries):
            raise AttestError("forbidden", "an entry is not of this token's tenants")
        return entries

    def starting_with(self, grant: Grant, reader: Reader, prefix: str) -> list[VerifiedEntry]:
        """What belongs to no tenant is given to whoever knows its id."""
        allowed = api.may_read if len(prefix) >= _MIN_SHARED_PREFIX else None
        found = reader.starting_with(prefix)
        return [each for each in found if _is_own(grant, each) or (allowed and allowed(grant, each.predicate))]

    def search(self, grant: Grant, reader: Reader, asked: Search) -> list[VerifiedEntry]:
        """Newest first. What belongs to no tenant is found only by way of a digest that it is about."""
        by_digest = bool(asked.about) or any(
            each.startswith(("attestEntry:", "erased:", "attestSource:")) for each in asked.mentions
        )
        narrowed = grant.tenants is not None and NO_TENANT not in grant.tenants and not by_digest
        keys = [[index.tenant_key(each)] for each in grant.tenants or ()] if narrowed else [[]]
        streams = [
            (
                at
                for page in reader.pages(asked.kinds, asked.about, [*asked.mentions, *each], asked.before)
                for at in page
            )
            for each in keys
        ]
        entries = (reader.entry(at) for at, _ in groupby(heapq.merge(*streams, reverse=True)))
        visible = (e for e in entries if _is_own(grant, e) or (by_digest and api.may_read(grant, e.predicate)))
        return list(islice(visible, asked.limit))

    def snapshot(self, grant: Grant, digest: str) -> tuple[bytes, bool]:
        """As it is stored, and whether that is encrypted. What judging reads needs no right of its own."""
        key = index.snapshot_key(digest)
        with self.read() as reader:
            naming = self.search(grant, reader, Search(mentions=[key], limit=1))
            # A span that is open to anyone is filed under no tenant.
            recent = islice(reader.newest(["evidence"], mentioning=key), 0 if naming else 1000)
            naming += [each for each in recent if api.may_read(grant, each.predicate)]
            needed = self.search(grant, reader, Search(mentions=[index.needed_key(digest)], limit=1))
        if naming and not (grant.snapshots or any(digest in needed_of(each.predicate) for each in needed)):
            raise AttestError(
                "forbidden", "this token may not read snapshots", "ask for one that was made with --snapshots"
            )
        found = self.workspace.snapshots.stored(digest) if naming else None
        if found is None:
            raise AttestError("unknown-snapshot", f"there is no snapshot {short_ref(digest)}")
        return found

    def tile(self, grant: Grant, name: str) -> bytes:
        """Hashes, signatures and keys are any token's to read, and envelopes only one that has every tenant."""
        if name.startswith(tiles.ENVELOPES) and grant.tenants is not None:
            raise AttestError("forbidden", "envelopes are of every tenant, and this token is not")
        if name.startswith("snapshots/sha256/"):
            return self.snapshot(grant, name.removeprefix("snapshots/").replace("/", ":"))[0]
        with self.read() as reader:
            content = reader.note.encode() if name == tiles.CHECKPOINT else tiles.content_of(reader, name)
        if content is None:
            raise AttestError("not-found", "there is no such tile")
        return content


def _check_visible(grant: Grant, entries: list[E], message: str) -> list[E]:
    if not all(api.may_read(grant, each.predicate) for each in entries):
        raise AttestError("forbidden", message, f"this token has: {', '.join(grant.tenants or ())}")
    return entries


def _is_own(grant: Grant, entry: VerifiedEntry) -> bool:
    return grant.tenants is None or (tenants_of(entry.predicate) is not None and api.may_read(grant, entry.predicate))


def _encoded(hashes: Iterable[bytes]) -> list[str]:
    return list(map(b64.encode, hashes))
