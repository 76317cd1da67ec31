"""Version 1 of the HTTP API."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool

from attest.errors import AttestError
from attest.log.index import KINDS
from attest.log.reader import Reader
from attest.model.http_api import messages as api
from attest.model.http_api.messages import Grant, Size
from attest.model.vocabulary import ContentDigest
from attest.server.routes import Nothing, Raw, Route
from attest.verify.integrity import VerifiedEntry
from attest.wire import b64
from attest.workspace.context import stores
from attest.workspace.hosting.group_commit import Committer
from attest.workspace.hosting.service import Search, Service

Key = Annotated[str, Meta(max_length=1000)]
Kind = Literal["evidence", "outcome", "run", "claims", "evaluation", "lifecycle", "seal", "verdict"]


class Since(Struct, frozen=True):
    since: Annotated[Size, Meta(description="The size of the last checkpoint that the client saw")] = 0


class Greeting(Since, frozen=True):
    signer: Annotated[Key | None, Meta(description="A key's id. It is refused if that key may not append")] = None


class Sized(Struct, frozen=True, kw_only=True):
    size: Annotated[Size | None, Meta(description="The size of the tree that the proofs are for")] = None


class ByIndex(Sized, frozen=True):
    index: Annotated[list[Size], Meta(min_length=1, max_length=api.MAX_PAGE)]


class ById(Sized, frozen=True):
    id: Annotated[str, Meta(pattern="^[0-9a-f]{1,64}$")]


class About(Sized, frozen=True):
    ref: Key


class Searching(Sized, frozen=True):
    kind: list[Kind] = []
    about: Annotated[Key | None, Meta(description="A subject's ref. Seals and verdicts only mention theirs")] = None
    mentions: Annotated[list[Key], Meta(max_length=6, description="A ref, claim:ID, status:STATUS or name:TEXT")] = []
    before: Size | None = None
    limit: Annotated[int, Meta(ge=1, le=api.MAX_PAGE)] = 50


class Including(Sized, frozen=True):
    index: Size


class Linking(Sized, frozen=True):
    old: Size


class Digest(Struct, frozen=True):
    digest: ContentDigest


class Tile(Struct, frozen=True):
    name: Annotated[str, Meta(max_length=200, description="checkpoint, tile/0/000, tile/entries/000 or envelopes/000")]


class Api:
    def __init__(self, service: Service, committer: Committer) -> None:
        self._service, self._committer = service, committer

    def routes(self) -> list[Route]:
        return [
            Route("/v1/log", "The checkpoint, and what the token may read", self.log, Greeting, None, api.Welcome),
            Route("/v1/entries", "Append one entry", self.append, Since, api.Single, api.Appended),
            Route("/v1/batches", "Append several entries, all or none", self.append, Since, api.Batch, api.Appended),
            Route("/v1/seals", "Seal the closure of a subject", self.seal, Since, api.SealRequest, api.SealReply),
            Route("/v1/closure", "The closure of some roots, unsealed", self.closure, Sized, api.Roots, api.Entries),
            Route("/v1/entries", "Entries by index", self.at, ByIndex, None, api.Entries),
            Route(
                "/v1/entries/{id}", "The entries, two at most, whose id starts so", self.by_id, ById, None, api.Entries
            ),
            Route("/v1/about", "Every entry about one subject", self.about, About, None, api.Entries),
            Route("/v1/search", "One page of entries, newest first", self.search, Searching, None, api.Entries),
            Route("/v1/proofs/inclusion", "An inclusion proof", self.inclusion, Including, None, api.Proof),
            Route("/v1/proofs/consistency", "A consistency proof", self.consistency, Linking, None, api.Proof),
            Route(
                "/v1/snapshots/{digest}",
                "A snapshot. `Attest-Encryption: age` marks one that is encrypted",
                self.snapshot,
                Digest,
            ),
            Route("/v1/tiles/{name:path}", "The log as C2SP tiles", self.tile, Tile),
            Route("/health", "Whether the log can be read", self.health, Nothing, None, api.Health, public=True),
        ]

    def log(self, grant: Grant, query: Greeting) -> api.Welcome:
        return self._service.welcome(grant, query.since, query.signer)

    async def append(self, grant: Grant, query: Since, body: api.Single | api.Batch) -> api.Appended:
        items, service = [body.item] if isinstance(body, api.Single) else body.items, self._service
        # Handing one small entry to a thread would take longer than checking it.
        is_small = len(items) == 1 and not body.snapshots and len(items[0].envelope.payload) < 1 << 14
        is_small = is_small and grant.tenants is None
        entries = (
            service.take(grant, items, {})
            if is_small
            else await run_in_threadpool(service.take, grant, items, body.snapshots)
        )
        done = await asyncio.wrap_future(self._committer.submit(entries, query.since))
        if any(each.predicate.kind == "lifecycle" for each in entries):
            await run_in_threadpool(stores.carry_out_erasures, service.log, service.workspace.snapshots, entries)
        return done

    def seal(self, grant: Grant, query: Since, body: api.SealRequest) -> api.SealReply:
        return self._service.seal(grant, body, query.since)

    def closure(self, grant: Grant, query: Sized, body: api.Roots) -> api.Entries:
        return self._listed(query, lambda reader: self._service.closure(grant, reader, body.roots, body.before))

    def at(self, grant: Grant, query: ByIndex) -> api.Entries:
        return self._listed(query, lambda reader: self._service.at(grant, reader, query.index))

    def by_id(self, grant: Grant, query: ById) -> api.Entries:
        return self._listed(query, lambda reader: self._service.starting_with(grant, reader, query.id))

    def about(self, grant: Grant, query: About) -> api.Entries:
        return self._listed(query, lambda reader: self._service.about(grant, reader, query.ref))

    def search(self, grant: Grant, query: Searching) -> api.Entries:
        asked = Search(query.kind or KINDS, query.about, query.mentions, query.before, query.limit)
        found = self._listed(query, lambda reader: self._service.search(grant, reader, asked))
        return api.Entries(
            found.size, found.entries, found.entries[-1].index if len(found.entries) == query.limit else None
        )

    def inclusion(self, grant: Grant, query: Including) -> api.Proof:
        with self._service.read(query.size) as reader:
            if query.index >= reader.head.size:
                raise AttestError("unknown-id", f"the log ends before entry {query.index}")
            return api.Proof(reader.proofs([query.index])[0])

    def consistency(self, grant: Grant, query: Linking) -> api.Proof:
        with self._service.read(query.size) as reader:
            if query.old > reader.head.size:
                raise AttestError("bad-usage", "the old size exceeds the new")
            return api.Proof(list(map(b64.encode, reader.consistency(query.old))))

    def snapshot(self, grant: Grant, query: Digest) -> Raw:
        content, encrypted = self._service.snapshot(grant, query.digest)
        return _download(content, {"Attest-Encryption": "age"} if encrypted else {})

    def tile(self, grant: Grant, query: Tile) -> Raw:
        content = self._service.tile(grant, query.name)
        if query.name == "checkpoint":
            return Raw(content, "text/plain; charset=utf-8")
        return _download(
            content, {"Cache-Control": "private, max-age=31536000, immutable"} if query.name.startswith("tile/") else {}
        )

    def health(self, grant: None, query: Nothing) -> api.Health:
        with self._service.read():
            return api.Health(True)

    def _listed(self, query: Sized, find: Callable[[Reader], list[VerifiedEntry]]) -> api.Entries:
        with self._service.read(query.size) as reader:
            return api.Entries(reader.head.size, reader.logged_at([each.index for each in find(reader)]))


def _download(content: bytes, headers: dict[str, str]) -> Raw:
    """Whatever it holds, a browser must not run it."""
    return Raw(content, "application/octet-stream", {"Content-Disposition": "attachment", **headers})
