"""Whose an entry is, for a server that several tenants share."""

from attest.model.statements.predicates import AnyPredicate, Decision

TENANT_KEY = "tenant"
# The tenant of whatever states none.
NO_TENANT = "-"


def tenants_of(predicate: AnyPredicate) -> list[str] | None:
    """Any one of them may read it. None for seals and lifecycle entries, and for a span that is open to anyone."""
    scope = predicate.question.scope if isinstance(predicate, Decision) else getattr(predicate, "scope", None)
    if scope is None:
        return None
    stated = scope.get(TENANT_KEY, NO_TENANT)
    if getattr(predicate, "type", None) != "document_span":
        return [stated]
    return None if stated == "*" else [each.strip() for each in stated.split(",")]


def token_suffix(tenants: list[str] | None) -> str:
    """A token ends in its tenants, so that a client knows them while the server is down. It grants nothing."""
    return "".join(f".{each.encode().hex()}" for each in tenants or ())


def tenants_in(token: str) -> list[str] | None:
    try:
        return [bytes.fromhex(each).decode() for each in token.split(".")[1:]] or None
    except ValueError:
        return None
