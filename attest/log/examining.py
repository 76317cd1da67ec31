"""The part of an audit that needs no other entry, done on every core."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from attest.errors import IntegrityError
from attest.log import index
from attest.log.store import Row
from attest.log.workers import on_every_core
from attest.model.results.receipt import LoggedEntry
from attest.model.results.verdict import Problem
from attest.model.statements.predicates import Seal, originals_of
from attest.verify.closure import can_be_sealed, links_of
from attest.verify.integrity import SignedEntry, open_signed, open_unwrapped
from attest.wire import b64


class Examined(Struct, frozen=True, array_like=True, gc=False):
    """All that the rest of an audit needs of an entry. `links` and `seal` are in MessagePack."""

    index: int
    problem: Problem | None
    id: str = ""
    kind: str = ""
    leaf_hash: bytes = b""
    about: set[str] = set()
    mentions: set[str] = set()
    originals: list[str] = []
    links: bytes | None = None
    seal: bytes | None = None


def examined(pages: Iterable[list[Row]] | Iterable[list[LoggedEntry]]) -> Iterator[list[Examined]]:
    """In order, with only a few pages in memory."""
    decoder = msgspec.msgpack.Decoder(list[Examined])
    jobs = (bytes([isinstance(page[0], Row)]) + msgspec.msgpack.encode(page) for page in pages)
    return map(decoder.decode, on_every_core(_examine_page, jobs))


def _examine_page(job: bytes) -> bytes:
    page = msgspec.msgpack.decode(job[1:], type=list[Row] if job[0] else list[LoggedEntry])
    return msgspec.msgpack.encode(list(map(_examine, page)))


def _examine(given: Row | LoggedEntry) -> Examined:
    try:
        if isinstance(given, LoggedEntry):
            return _summed_up(given.index, open_signed(given.envelope, b64.decode(given.verifier)), None)
        entry = open_unwrapped(given.payload, given.signature, given.verifier)
    except IntegrityError as error:
        return Examined(given.index, Problem(error.code, error.message))
    is_misfiled = (given.id, given.kind) != (entry.id, entry.predicate.kind)
    return _summed_up(
        given.index, entry, Problem("bad-index", "it is filed under another id or kind") if is_misfiled else None
    )


def _summed_up(at: int, entry: SignedEntry, problem: Problem | None) -> Examined:
    said, pack = entry.predicate, msgspec.msgpack.encode
    keys = index.about_keys(entry), index.mention_keys(entry)
    links = pack(links_of(at, entry.id, said)) if can_be_sealed(said) else None
    seal = pack(said) if isinstance(said, Seal) else None
    return Examined(at, problem, entry.id, said.kind, entry.leaf_hash, *keys, originals_of(said), links, seal)
