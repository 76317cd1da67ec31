"""Every entry that could bear on some roots, whatever the contract and whoever is trusted."""

import hashlib
from collections.abc import Callable, Iterable

from msgspec import Struct

from attest.errors import IntegrityError
from attest.model.statements.predicates import AnyPredicate, Decision, Evidence, Lifecycle, Seal
from attest.model.statements.subject import IDENTITY, KEY, Subject, entry_ref, key_ref, short

# Who issued an attestation depends on the verifier's trust, so each one leads to every revocation of a signer.
ANY_ISSUER = f"{IDENTITY}:{'0' * 64}"


class Links(Struct, frozen=True):
    """An entry's place, the subjects that it leads on to, and the entry that it binds."""

    index: int
    id: str
    leads_to: tuple[str, ...]
    target: str | None


def can_be_sealed(predicate: AnyPredicate) -> bool:
    return not isinstance(predicate, Seal | Decision)


def refs_of(subjects: list[Subject], predicate: AnyPredicate) -> list[str]:
    """What an entry is about."""
    revokes_a_signer = (
        isinstance(predicate, Lifecycle) and subjects[0].algorithm in (KEY, IDENTITY) and predicate.withdraws
    )
    return list(dict.fromkeys([*(each.ref for each in subjects), *([ANY_ISSUER] if revokes_a_signer else [])]))


def links_of(index: int, entry_id: str, predicate: AnyPredicate) -> Links:
    # An entry's other subjects are not followed: one shared tree would pull in every artifact built from it.
    refs = [entry_ref(entry_id), key_ref(predicate.signer)]
    if isinstance(predicate, Evidence):
        refs += filter(None, (ANY_ISSUER if predicate.wraps_attestation else None, predicate.provenance.built_from))
        refs += predicate.source.revision_refs
    return Links(index, entry_id, tuple(refs), predicate.target if isinstance(predicate, Lifecycle) else None)


def closure(
    roots: Iterable[str], about: Callable[[str], Iterable[Links]], by_id: Callable[[str], Links | None]
) -> list[Links]:
    """In log order. `about` and `by_id` look among the entries that `can_be_sealed`."""
    found: dict[str, Links] = {}
    waiting = list(roots)
    visited = set(waiting)
    while waiting:
        arrivals = list(about(waiting.pop()))
        while arrivals:
            entry = arrivals.pop()
            if entry.id in found:
                continue
            found[entry.id] = entry
            waiting += [ref for ref in entry.leads_to if ref not in visited]
            visited.update(entry.leads_to)
            if entry.target is not None:
                target = by_id(entry.target)
                if target is None:
                    raise IntegrityError(
                        "incomplete", f"entry {entry.index} binds {short(entry.target)}, which is absent"
                    )
                arrivals.append(target)
    return sorted(found.values(), key=lambda entry: entry.index)


def closure_hash(entries: Iterable[Links]) -> str:
    """SHA-256 of one line for each entry: its index in decimal, a space, its id, a line feed."""
    return hashlib.sha256("".join(f"{entry.index} {entry.id}\n" for entry in entries).encode()).hexdigest()
