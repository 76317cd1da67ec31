"""Tokens for reading a served log. Only their hashes are kept, in the log's database."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import structs

from attest.errors import AttestError, suggest
from attest.log.store import Store
from attest.model.http_api.messages import Grant
from attest.model.http_api.tenants import token_suffix
from attest.model.vocabulary import is_name


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def grants(store: Store) -> dict[str, Grant]:
    with store.transaction():
        return {digest: msgspec.json.decode(text, type=Grant) for digest, text in store.tokens().items()}


def create(store: Store, name: str, tenants: Sequence[str], snapshots: bool) -> tuple[str, Grant]:
    if not is_name(name) or not all(each.strip() and each.isprintable() and each != "*" for each in tenants):
        raise AttestError(
            "bad-name", "a token's name is one word, and a tenant is not empty or *", "for every tenant, drop --tenant"
        )
    grant = Grant(name, sorted(set(tenants)) or None, snapshots, datetime.now(UTC))
    token = f"attest_{secrets.token_urlsafe(32)}{token_suffix(grant.tenants)}"
    with store.transaction(write=True):
        if any(each.name == name and not each.revoked for each in grants(store).values()):
            raise AttestError(
                "key-exists", f"there is a token '{name}' already", "revoke it first, or choose another name"
            )
        store.put_token(digest_of(token), msgspec.json.encode(grant).decode())
    return token, grant


def revoke(store: Store, name: str) -> Grant:
    with store.transaction(write=True):
        live = {each.name: (digest, each) for digest, each in grants(store).items() if not each.revoked}
        if name not in live:
            raise AttestError("unknown-key", f"there is no token '{name}' to revoke", suggest(name, live))
        digest, grant = live[name]
        store.put_token(
            digest, msgspec.json.encode(grant := structs.replace(grant, revoked=datetime.now(UTC))).decode()
        )
    return grant
