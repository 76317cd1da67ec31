"""What has happened to entries and keys since they were logged: withdrawals, clearings and bindings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from attest.model.predicates import AnyPredicate, Evidence, Lifecycle
from attest.model.subject import key_ref, short
from attest.model.terms import Reason, State
from attest.model.trust import Principal, Trust
from attest.verify.closure import can_be_sealed
from attest.verify.integrity import VerifiedEntry

P = TypeVar("P", bound=AnyPredicate)

_STATES: dict[Reason, State] = {
    "revoked": "revoked",
    "revoked-key": "revoked",
    "superseded": "superseded",
    "source-revised": "superseded",
    "stale": "expired",
}


class Objection(Struct, frozen=True):
    """Why an item does not count, and the entry that caused that, if one did."""

    reason: Reason
    detail: str
    by: str | None = None

    @property
    def state(self) -> State:
        return _STATES.get(self.reason, "rejected")


class Binding(Struct, frozen=True):
    entry: VerifiedEntry
    refutes: bool


class Item(Struct, frozen=True):
    """Evidence as one claim about one subject meets it: about that subject, or bound to it, or both."""

    entry: VerifiedEntry
    evidence: Evidence
    direct: bool
    names_claim: bool
    bindings: list[Binding]


class Standing:
    def __init__(self, entries: Sequence[VerifiedEntry], trust: Trust) -> None:
        if not all(type(entry) is VerifiedEntry for entry in entries):
            raise TypeError("only entries that passed the integrity checks can be judged")
        self.trust = trust
        self._owners = {key: each for each in trust.principals.values() for key in each.keys}
        self._by_id = {entry.id: entry for entry in entries if can_be_sealed(entry.predicate)}
        self._about: dict[str, list[VerifiedEntry]] = defaultdict(list)
        for entry in sorted(self._by_id.values(), key=lambda entry: entry.index):
            for ref in entry.refs:
                self._about[ref].append(entry)

    def about(self, ref: str, kind: type[P]) -> Iterator[tuple[VerifiedEntry, P]]:
        for entry in self._about.get(ref, ()):
            if isinstance(entry.predicate, kind):
                yield entry, entry.predicate

    def principal(self, entry: VerifiedEntry) -> Principal | None:
        return self._owners.get(entry.predicate.signer)

    def signer_name(self, entry: VerifiedEntry) -> str | None:
        principal = self.principal(entry)
        return principal.name if principal else None

    def items(self, claim: str | None, ref: str) -> list[Item]:
        bindings: dict[str, list[Binding]] = defaultdict(list)
        for entry, change in self.about(ref, Lifecycle):
            if change.target is not None and claim in change.claims:
                bindings[change.target].append(Binding(entry, change.polarity == "refutes"))
        entries = {entry.id: entry for entry, _ in self.about(ref, Evidence)}
        entries |= {target: self._by_id[target] for target in bindings if target in self._by_id}
        items = []
        for entry in sorted(entries.values(), key=lambda entry: entry.index):
            evidence, direct = entry.predicate, ref in entry.refs
            if isinstance(evidence, Evidence) and (direct or evidence.type == "document_span"):
                items.append(Item(entry, evidence, direct, direct and claim in evidence.claims, bindings[entry.id]))
        return items

    def distrust(self, entry: VerifiedEntry) -> Objection | None:
        """Why this entry's good news is void. Every logged withdrawal counts, whoever signed it and when."""
        key = entry.predicate.signer
        if key in self.trust.revoked:
            return Objection("revoked-key", f"the trust file revokes its key {short(key)}")
        if key not in self._owners:
            return Objection("untrusted-signer", f"its key {short(key)} is not in the trust file")
        for by, change in self._withdrawals(key_ref(key)):
            return Objection("revoked-key", f"its key was revoked{_because(change)}", by.id)
        for by, change in self._withdrawals(entry.ref):
            return self._objection(by, change, "withdrawn")
        return None

    def clearing(self, entry: VerifiedEntry, *, after: int = -1) -> Objection | None:
        """Why this entry's bad news is lifted. No clearing covers what was logged after it."""
        for ref in (entry.ref, key_ref(entry.predicate.signer)):
            for by, change in self._withdrawals(ref):
                if change.clear and by.index > max(entry.index, after) and self._is_admin(by):
                    return self._objection(by, change, "cleared")
        return None

    def revision(self, evidence: Evidence) -> Objection | None:
        for ref in evidence.source.revision_refs:
            for by, change in self.about(ref, Lifecycle):
                if change.action == "revise":
                    return Objection("source-revised", f"its source was revised{_because(change)}", by.id)
        return None

    def _withdrawals(self, ref: str) -> Iterator[tuple[VerifiedEntry, Lifecycle]]:
        return ((entry, change) for entry, change in self.about(ref, Lifecycle) if change.withdraws)

    def _is_admin(self, entry: VerifiedEntry) -> bool:
        """A clearing is good news, so it falls with its key. It cannot be revoked by itself."""
        principal, key = self.principal(entry), entry.predicate.signer
        revoked = key in self.trust.revoked or any(self._withdrawals(key_ref(key)))
        return principal is not None and "admin" in principal.may and not revoked

    def _objection(self, by: VerifiedEntry, change: Lifecycle, verb: str) -> Objection:
        who = self.signer_name(by) or f"key {short(change.signer)}"
        if change.action == "supersede":
            successor = short(change.replacement or "")
            return Objection("superseded", f"{verb} by {who} for {successor}{_because(change)}", by.id)
        return Objection("revoked", f"{verb} by {who}{_because(change)}", by.id)


def _because(change: Lifecycle) -> str:
    return f": {change.reason}" if change.reason else ""
