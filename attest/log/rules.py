"""Who may append what. Verifiers count every logged withdrawal, so the right to log one is checked here."""

from collections.abc import Iterable
from datetime import datetime

from attest.errors import AttestError
from attest.log.index import KINDS, needed_key
from attest.log.reader import Reader
from attest.model.statements import subject as labels
from attest.model.statements.predicates import (
    ClaimList,
    Decision,
    Evaluation,
    Evidence,
    Lifecycle,
    Outcome,
    RunStart,
    Seal,
    snapshots_of,
    time_of,
)
from attest.model.statements.subject import Subject, key_ref, short, short_ref
from attest.model.times import CLOCK_SKEW, format_instant
from attest.model.trust.types import Principal, Trust
from attest.verify.integrity import SignedEntry, VerifiedEntry

Entry = SignedEntry | VerifiedEntry


def check_signer(trust: Trust, key_id: str, name: str | None = None) -> Principal:
    principal = trust.owner(key_id)
    if principal is None:
        raise AttestError(
            "untrusted-signer",
            f"the log does not trust the key {short(key_id)}" + (f" of '{name}'" if name else ""),
            f"trust it with `attest trust add {name or 'NAME'} --role ROLE`",
        )
    if key_id in trust.revoked:
        raise AttestError(
            "revoked-key",
            f"the trust file revokes the key {short(key_id)} of '{principal.name}'",
            f"make a new one with `attest key generate {principal.name} --rotate`",
        )
    return principal


def check_may_verify(principal: Principal) -> None:
    if "verify" not in principal.may:
        raise AttestError(
            "not-allowed", f"'{principal.name}' may not log verdicts", "use --dry-run, or --as one who may verify"
        )


def withdraws(entries: Iterable[Entry]) -> bool:
    return any(isinstance(each.predicate, Lifecycle) and each.predicate.withdraws for each in entries)


class Gatekeeper:
    """Admits the entries of one append in order, so that each may refer to an earlier one."""

    def __init__(self, trust: Trust, now: datetime, reader: Reader) -> None:
        self._trust = trust
        self._now = now
        self._logged, self._about = reader.get, reader.about
        self._newest = reader.newest
        self._admitted: dict[str, SignedEntry] = {}
        self._revoked: set[str] = set()

    def admit_all(self, entries: Iterable[SignedEntry]) -> None:
        """All, or as if none had come."""
        count, revoked = len(self._admitted), set(self._revoked)
        try:
            for each in entries:
                self._admit(each)
        except AttestError:
            self._revoked = revoked
            while len(self._admitted) > count:
                self._admitted.popitem()
            raise

    def _admit(self, entry: SignedEntry) -> None:
        predicate = entry.predicate
        if isinstance(predicate, Seal):
            raise AttestError("not-allowed", "only the log itself appends a seal")
        # A key that is revoked in the log is still heard: its bad news counts, and nothing else will.
        principal = check_signer(self._trust, predicate.signer)
        if time_of(predicate) - self._now > CLOCK_SKEW:
            raise AttestError(
                "future-time",
                f"the entry is dated {format_instant(time_of(predicate))}, which is in the future",
                "check the date, and the clock of the machine that signed it",
            )
        if isinstance(predicate, Decision):
            check_may_verify(principal)
            if not isinstance(self._existing(predicate.seal).predicate, Seal):
                raise AttestError("not-allowed", "a verdict must rest on a seal of this log")
        elif isinstance(predicate, Lifecycle) and predicate.erases:
            self._check_erasure(principal, predicate, self._existing(entry.subjects[0].hex))
        elif isinstance(predicate, RunStart):
            self._check_first_start(entry.subjects[0])
        elif isinstance(predicate, Lifecycle) and predicate.withdraws:
            self._check_withdrawal(principal, predicate, entry.subjects[0])
            self._revoked.add(entry.subjects[0].ref)
        elif isinstance(predicate, Lifecycle) and predicate.target is not None:
            self._check_binding(predicate, self._existing(predicate.target), entry.subjects[0])
        self._admitted[entry.id] = entry

    def _check_erasure(self, principal: Principal, change: Lifecycle, target: Entry) -> None:
        if "admin" not in principal.may or withdraws(self._about(key_ref(change.signer))):
            raise AttestError("not-allowed", "only an admin whose key is not revoked can erase", "add --as admin")
        for digest in change.erases:
            if digest not in snapshots_of(target.predicate):
                raise AttestError("unknown-snapshot", f"{short(target.id)} has no snapshot {short_ref(digest)}")
            if any(self._newest(KINDS, mentioning=needed_key(digest))):
                message = f"verdicts are computed from {short_ref(digest)}, so it cannot be erased"
                raise AttestError("not-allowed", message, "contracts, trust files, answers and attestations stay")

    def _check_first_start(self, run: Subject) -> None:
        """A second start would give the run another first tree, and other inputs."""
        here = (each for each in self._admitted.values() if each.subjects[0].ref == run.ref)
        known: list[Entry] = [*here, *self._about(run.ref)]
        if any(isinstance(each.predicate, RunStart) for each in known):
            raise AttestError(
                "run-exists", f"the run '{run.name}' has been started already", "give another id, or none"
            )

    def _existing(self, entry_id: str) -> Entry:
        entry = self._admitted.get(entry_id) or (self._logged(entry_id) if len(entry_id) == 64 else None)
        if entry is None:
            raise AttestError("unknown-id", f"no entry has the id '{entry_id}'", "`attest list` shows the ids")
        return entry

    def _check_withdrawal(self, principal: Principal, change: Lifecycle, target: Subject) -> None:
        own_key = key_ref(change.signer)
        key_is_good = own_key not in self._revoked and not withdraws(self._about(own_key))
        is_admin = "admin" in principal.may and key_is_good
        owner_key = target.hex
        if target.algorithm == labels.ENTRY:
            owner_key = self._revocable(target.hex, change).predicate.signer
        owner = self._trust.owner(owner_key)
        is_own = owner_key == change.signer or (key_is_good and owner is not None and owner.name == principal.name)
        if is_admin or (is_own and not change.clear):
            return
        if not key_is_good:
            hint = f"make a new one with `attest key generate {principal.name} --rotate`"
            raise AttestError("revoked-key", f"the key of '{principal.name}' has been revoked", hint)
        if change.clear:
            raise AttestError(
                "not-allowed", f"only an admin can clear, and '{principal.name}' is none", "add --as admin"
            )
        raise AttestError(
            "not-allowed",
            f"'{principal.name}' cannot withdraw {target.name}: only its signer or an admin can",
            f"add --as admin, or --as {owner.name} if you hold that key"
            if owner and owner.name != "admin"
            else "add --as admin",
        )

    def _revocable(self, entry_id: str, change: Lifecycle) -> Entry:
        old = self._existing(entry_id)
        said = old.predicate
        if not (
            isinstance(said, Evidence | Outcome | RunStart | ClaimList | Evaluation)
            or (isinstance(said, Lifecycle) and said.action in ("bind", "revise"))
        ):
            what = ("revocation" if said.withdraws else "erasure") if isinstance(said, Lifecycle) else said.kind
            raise AttestError(
                "not-revocable",
                f"{short(entry_id)} is a {what}, which cannot be taken back",
                "capture the evidence again",
            )
        if change.action == "supersede":
            new = self._existing(change.replacement or "")
            if new.id == old.id or type(new.predicate) is not type(said):
                hint = "name another entry of the same kind"
                raise AttestError("not-allowed", f"{short(new.id)} cannot supersede {short(old.id)}", hint)
        return old

    def _check_binding(self, binding: Lifecycle, target: Entry, work: Subject) -> None:
        evidence = target.predicate
        if not isinstance(evidence, Evidence):
            raise AttestError("not-bindable", f"{short(target.id)} is not evidence", "`attest list` shows the kinds")
        if evidence.polarity == "refutes" and binding.polarity == "supports":
            raise AttestError("not-bindable", "a binding cannot turn a refutation into support")
        if evidence.type != "document_span" and all(each.ref != work.ref for each in target.subjects):
            raise AttestError(
                "not-bindable",
                f"{short(target.id)} is about {target.subjects[0]}, not {work}",
                "only a document_span can be bound to another subject; capture the evidence again",
            )
