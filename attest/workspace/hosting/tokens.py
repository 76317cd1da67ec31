"""Makes, lists and revokes the tokens of a served log. Only their hashes are kept, in the log's database."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import structs

from attest.errors import AttestError, suggest
from attest.log.store import LogStore
from attest.model.http_api.messages import Grant
from attest.model.http_api.tenants import token_suffix
from attest.model.vocabulary import is_name


def digest_of(token: str) -> str:
    """Returns the hash under which a token is stored. A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def read_grants(store: LogStore) -> dict[str, Grant]:
    """Returns the grant of every token, revoked ones included, by the token's hash."""
    with store.transaction():
        return {digest: msgspec.json.decode(text, type=Grant) for digest, text in store.tokens().items()}


def create(store: LogStore, name: str, tenants: Sequence[str], snapshots: bool) -> tuple[str, Grant]:
    """Makes a token, and returns it with its grant. With no `tenants`, it may read the entries of all."""
    if not is_name(name) or not all(_is_tenant_name(tenant) for tenant in tenants):
        message = "a token's name is one word, and a tenant is not empty or *"
        raise AttestError("bad-name", message, "for every tenant, drop --tenant")
    granted_tenants = sorted(set(tenants)) if tenants else None
    grant = Grant(name, granted_tenants, snapshots, created=datetime.now(UTC))
    token = f"attest_{secrets.token_urlsafe(32)}{token_suffix(grant.tenants)}"
    with store.transaction(write=True):
        if any(other.name == name and not other.revoked for other in read_grants(store).values()):
            hint = "revoke it first, or choose another name"
            raise AttestError("key-exists", f"there is a token '{name}' already", hint)
        _save(store, digest_of(token), grant)
    return token, grant


def revoke(store: LogStore, name: str) -> Grant:
    """Marks the token of this name as revoked, and returns its grant. It stays stored, so the log stays closed."""
    with store.transaction(write=True):
        all_grants = read_grants(store)
        live_digests = {grant.name: digest for digest, grant in all_grants.items() if not grant.revoked}
        if name not in live_digests:
            raise AttestError("unknown-key", f"there is no token '{name}' to revoke", suggest(name, live_digests))
        digest = live_digests[name]
        revoked_grant = structs.replace(all_grants[digest], revoked=datetime.now(UTC))
        _save(store, digest, revoked_grant)
    return revoked_grant


def _is_tenant_name(tenant: str) -> bool:
    return tenant.strip() != "" and tenant.isprintable() and tenant != "*"


def _save(store: LogStore, digest: str, grant: Grant) -> None:
    store.put_token(digest, msgspec.json.encode(grant).decode())
