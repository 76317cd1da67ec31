"""What the server and its clients send each other, in version 1 of the HTTP API."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from attest.model.http_api.tenants import tenants_of
from attest.model.results.item_file import Item
from attest.model.results.receipt import LoggedEntry
from attest.model.statements.predicates import AnyPredicate
from attest.model.statements.subject import Subject

MAX_BATCH = 10_000
MAX_PAGE = 1000
MAX_ROOTS = 100_000

Size = Annotated[int, Meta(ge=0, le=2**53)]


class Message(Struct, frozen=True, rename="camel"):
    pass


class Grant(Message, frozen=True):
    """What a token may read. With `tenants` None, every tenant's entries."""

    name: str
    tenants: list[str] | None
    snapshots: bool
    created: datetime | None = None
    revoked: datetime | None = None


class Head(Message, frozen=True):
    """`consistency` leads to the checkpoint from the size that the client gave as `since`."""

    checkpoint: str
    consistency: list[str]


class Welcome(Head, frozen=True):
    grant: Grant


class Batch(Message, frozen=True):
    """All or none. `snapshots` has, in base64 by digest, each one that the items name."""

    items: Annotated[list[Item], Meta(min_length=1, max_length=MAX_BATCH)]
    snapshots: dict[str, str] = {}


class Single(Message, frozen=True):
    item: Item
    snapshots: dict[str, str] = {}


class Inclusion(Message, frozen=True):
    id: str
    index: int
    new: bool
    proof: list[str]


class Appended(Head, frozen=True):
    entries: list[Inclusion]


class SealRequest(Message, frozen=True):
    """`signature`, by the key `verifier` of one who may verify, is over `sealing_bytes`. The seal will have the
    `nonce`, which shows that it is no old one."""

    roots: Annotated[list[Subject], Meta(min_length=1, max_length=2)]
    nonce: Annotated[str, Meta(pattern="^[0-9a-f]{32}$", max_length=32)]
    verifier: str
    signature: str


class SealReply(Head, frozen=True):
    seal: LoggedEntry
    entries: list[LoggedEntry]


class Roots(Message, frozen=True):
    """Refs. `before` leaves out the entries from that index on."""

    roots: Annotated[list[Annotated[str, Meta(max_length=100)]], Meta(max_length=MAX_ROOTS)]
    before: Size | None = None


class Entries(Message, frozen=True):
    """Their proofs are for the tree of `size`. `next` is the `before` of the following page, if there may be one."""

    size: int
    entries: list[LoggedEntry]
    next: int | None = None


class Proof(Message, frozen=True):
    hashes: list[str]


class Health(Message, frozen=True):
    ok: bool


class Fault(Message, frozen=True):
    code: str
    message: str
    hint: str | None = None


class Refusal(Message, frozen=True):
    error: Fault


def sealing_bytes(origin: str, nonce: str, roots: list[Subject]) -> bytes:
    lines = ("attest seal request v1", origin, nonce, *(root.ref for root in roots))
    return "".join(f"{each}\n" for each in lines).encode()


def may_read(grant: Grant, predicate: AnyPredicate) -> bool:
    tenants = tenants_of(predicate)
    return grant.tenants is None or tenants is None or not set(grant.tenants).isdisjoint(tenants)
