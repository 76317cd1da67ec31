"""What has happened to entries and keys since they were logged: withdrawals, clearings and bindings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from attest.model.statements.predicates import AnyPredicate, Evidence, Lifecycle, RunStart
from attest.model.statements.subject import Subject, key_ref, short
from attest.model.trust.types import Principal, Trust
from attest.model.vocabulary import Reason, State
from attest.verify.closure import can_be_sealed
from attest.verify.integrity import VerifiedEntry

if TYPE_CHECKING:
    from attest.verify.issuers import Issuer, Unwrapped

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
    # For another party's attestation, which makes one item for each trusted issuer that signed it.
    unwrapped: "Unwrapped | None" = None
    issuer: "Issuer | None" = None


class RevocationIndex:
    def __init__(self, entries: Sequence[VerifiedEntry], trust: Trust, originals: Mapping[str, bytes]) -> None:
        if not all(type(entry) is VerifiedEntry for entry in entries):
            raise TypeError("only entries that passed the integrity checks can be judged")
        self.trust = trust
        self._originals = originals
        self._unwrapped: dict[str, Unwrapped] = {}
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

    def original(self, digest: str) -> bytes:
        return self._originals[digest]

    def entry(self, entry_id: str) -> VerifiedEntry:
        return self._by_id[entry_id]

    def start(self, run: Subject | None) -> tuple[VerifiedEntry, RunStart] | None:
        """A log takes one start for each run. Of two, neither is believed."""
        starts = list(self.about(run.ref, RunStart)) if run else []
        return starts[0] if len(starts) == 1 else None

    def risk(self, run: Subject | None) -> str | None:
        """A low risk is good news, so the actor's own word on it does not count."""
        if (start := self.start(run)) is None or self.distrust(start[0]):
            return None
        principal = self.principal(start[0])
        return start[1].risk if principal and principal.role != "agent" else None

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
                place = direct, direct and claim in evidence.claims, bindings[entry.id]
                if (unwrapped := self.unwrapped(entry)) is None:
                    items.append(Item(entry, evidence, *place))
                else:
                    issuers: Sequence[Issuer | None] = unwrapped.issuers or (None,)
                    items += [Item(entry, unwrapped.evidence, *place, unwrapped, each) for each in issuers]
        return items

    def unwrapped(self, entry: VerifiedEntry) -> "Unwrapped | None":
        if not (isinstance(entry.predicate, Evidence) and entry.predicate.wraps_attestation):
            return None
        if entry.id not in self._unwrapped:
            from attest.verify.issuers import unwrap

            self._unwrapped[entry.id] = unwrap(entry.predicate, self._originals, self.trust)
        return self._unwrapped[entry.id]

    def author(self, item: Item) -> Principal | None:
        """Whose word an item is."""
        if item.unwrapped is None:
            return self.principal(item.entry)
        return item.issuer.principal if item.issuer else None

    def distrust_item(self, item: Item) -> Objection | None:
        if item.unwrapped is None:
            return self.distrust(item.entry)
        if item.issuer is None:
            return Objection("untrusted-signer", item.unwrapped.doubt or "")
        return self._revocation(item.issuer.ref, "its issuer") or self._withdrawal(item.entry)

    def distrust(self, entry: VerifiedEntry) -> Objection | None:
        """Why this entry's good news is void. Every logged withdrawal counts, whoever signed it and when."""
        key = entry.predicate.signer
        if key not in self._owners and key not in self.trust.revoked:
            return Objection("untrusted-signer", f"its key {short(key)} is not in the trust file")
        return self._revocation(key_ref(key), "its key") or self._withdrawal(entry)

    def _revocation(self, ref: str, what: str) -> Objection | None:
        if (key := ref.partition(":")[2]) in self.trust.revoked:
            return Objection("revoked-key", f"the trust file revokes {what} {short(key)}")
        for by, change in self._withdrawals(ref):
            return Objection("revoked-key", f"{what} was revoked{_because(change)}", by.id)
        return None

    def _withdrawal(self, entry: VerifiedEntry) -> Objection | None:
        for by, change in self._withdrawals(entry.ref):
            return self._objection(by, change, "withdrawn")
        return None

    def clearing(self, entry: VerifiedEntry, *, after: int = -1) -> Objection | None:
        """Why this entry's bad news is lifted. No clearing covers what was logged after it."""
        unwrapped = self.unwrapped(entry)
        issuers = unwrapped.issuers if unwrapped else []
        # An issuer's bad news is not its wrapper's to lose, nor one issuer's where several signed it.
        signers = [each.ref for each in issuers] or [key_ref(entry.predicate.signer)]
        for ref in (entry.ref, *(signers if len(signers) == 1 else ())):
            for by, change in self._withdrawals(ref):
                if change.clear and by.index > max(entry.index, after) and self._is_admin(by):
                    return self._objection(by, change, "cleared")
        return None

    def revision(self, evidence: Evidence) -> Objection | None:
        for ref in evidence.source.revision_refs:
            for by, change in self.about(ref, Lifecycle):
                if change.action == "revise" and not self.clearing(by):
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
