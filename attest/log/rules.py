"""Who may append what. Verifiers count every logged withdrawal, so the right to log one is checked here."""

from collections.abc import Iterable
from datetime import datetime

from attest.errors import AttestError
from attest.log.index import KINDS, needed_key
from attest.log.reader import LogReader
from attest.model.statements.predicates import (
    Attempt,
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
from attest.model.statements.subject import ENTRY, Subject, key_ref, short_id, short_ref
from attest.model.times import CLOCK_SKEW, format_instant
from attest.model.trust.types import Principal, Trust
from attest.verify.integrity import SignedEntry, VerifiedEntry

AnyEntry = SignedEntry | VerifiedEntry


def check_signer(trust: Trust, key_id: str, name: str | None = None) -> Principal:
    """Returns the owner of a key, or refuses one that `trust` does not list or revokes. `name` is for the message."""
    principal = trust.owner(key_id)
    if principal is None:
        whose = f" of '{name}'" if name else ""
        raise AttestError(
            "untrusted-signer",
            f"the log does not trust the key {short_id(key_id)}{whose}",
            f"trust it with `attest trust add {name or 'NAME'} --role ROLE`",
        )
    if key_id in trust.revoked:
        raise AttestError(
            "revoked-key",
            f"the trust file revokes the key {short_id(key_id)} of '{principal.name}'",
            f"make a new one with `attest key generate {principal.name} --rotate`",
        )
    return principal


def check_may_verify(principal: Principal) -> None:
    """Raises `not-allowed` unless the principal may log verdicts."""
    if "verify" not in principal.may:
        raise AttestError(
            "not-allowed", f"'{principal.name}' may not log verdicts", "use --dry-run, or --as one who may verify"
        )


def has_withdrawal(entries: Iterable[AnyEntry]) -> bool:
    """Returns True if any of the entries is a withdrawal."""
    return any(isinstance(entry.predicate, Lifecycle) and entry.predicate.withdraws for entry in entries)


class AppendChecker:
    """Checks the entries of one commit in order, so that each may refer to an earlier one that is not yet logged."""

    def __init__(self, trust: Trust, now: datetime, reader: LogReader) -> None:
        self._trust = trust
        self._now = now
        self._reader = reader
        # What this commit has accepted so far: its entries by id, and the refs of what they withdraw.
        self._accepted: dict[str, SignedEntry] = {}
        self._withdrawn_refs: set[str] = set()

    def accept_all(self, entries: Iterable[SignedEntry]) -> None:
        """Accepts every entry, or raises the first refusal and forgets them all."""
        accepted_before = len(self._accepted)
        withdrawn_before = set(self._withdrawn_refs)
        try:
            for entry in entries:
                self._accept(entry)
        except AttestError:
            self._withdrawn_refs = withdrawn_before
            while len(self._accepted) > accepted_before:
                self._accepted.popitem()
            raise

    def _accept(self, entry: SignedEntry) -> None:
        predicate = entry.predicate
        if isinstance(predicate, Seal):
            raise AttestError("not-allowed", "only the log itself appends a seal")
        # A key that is revoked in the log may still append: its bad news counts, and nothing else will.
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
            self._withdrawn_refs.add(entry.subjects[0].ref)
        elif isinstance(predicate, Lifecycle) and predicate.target is not None:
            self._check_binding(predicate, self._existing(predicate.target), entry.subjects[0])
        self._accepted[entry.id] = entry

    def _check_erasure(self, principal: Principal, change: Lifecycle, target: AnyEntry) -> None:
        """Only an admin erases, and only the target's snapshots that no verdict is computed from."""
        if "admin" not in principal.may or has_withdrawal(self._reader.about(key_ref(change.signer))):
            raise AttestError("not-allowed", "only an admin whose key is not revoked can erase", "add --as admin")
        for digest in change.erases:
            if digest not in snapshots_of(target.predicate):
                raise AttestError("unknown-snapshot", f"{short_id(target.id)} has no snapshot {short_ref(digest)}")
            if any(self._reader.newest(KINDS, mentioning=needed_key(digest))):
                message = f"verdicts are computed from {short_ref(digest)}, so it cannot be erased"
                raise AttestError("not-allowed", message, "contracts, trust files, answers and attestations stay")

    def _check_first_start(self, run: Subject) -> None:
        """Refuses a second start, which would give the run another first tree, and other inputs."""
        about_run: list[AnyEntry] = [entry for entry in self._accepted.values() if entry.subjects[0].ref == run.ref]
        about_run += self._reader.about(run.ref)
        if any(isinstance(entry.predicate, RunStart) for entry in about_run):
            raise AttestError(
                "run-exists", f"the run '{run.name}' has been started already", "give another id, or none"
            )

    def _existing(self, entry_id: str) -> AnyEntry:
        """Returns the entry with this whole id, from this commit or from the log."""
        entry: AnyEntry | None = self._accepted.get(entry_id)
        # The reader would take a shorter id for a prefix.
        if entry is None and len(entry_id) == 64:
            entry = self._reader.get(entry_id)
        if entry is None:
            raise AttestError("unknown-id", f"no entry has the id '{entry_id}'", "`attest list` shows the ids")
        return entry

    def _check_withdrawal(self, principal: Principal, change: Lifecycle, target: Subject) -> None:
        """An admin may withdraw or clear anything. Others may withdraw what is their own, and clear nothing.

        A revoked key keeps only the right to withdraw itself and what it signed.
        """
        own_key = key_ref(change.signer)
        is_key_revoked = own_key in self._withdrawn_refs or has_withdrawal(self._reader.about(own_key))
        if target.algorithm == ENTRY:
            target_key_id = self._revocable(target.hex, change).predicate.signer
        else:
            target_key_id = target.hex
        owner = self._trust.owner(target_key_id)

        if target_key_id == change.signer and not change.clear:
            return
        if is_key_revoked:
            hint = f"make a new one with `attest key generate {principal.name} --rotate`"
            raise AttestError("revoked-key", f"the key of '{principal.name}' has been revoked", hint)
        if "admin" in principal.may:
            return
        if change.clear:
            message = f"only an admin can clear, and '{principal.name}' is none"
            raise AttestError("not-allowed", message, "add --as admin")
        if owner is not None and owner.name == principal.name:
            return
        hint = "add --as admin"
        if owner is not None and owner.name != "admin":
            hint += f", or --as {owner.name} if you hold that key"
        message = f"'{principal.name}' cannot withdraw {target.name}: only its signer or an admin can"
        raise AttestError("not-allowed", message, hint)

    def _revocable(self, entry_id: str, change: Lifecycle) -> AnyEntry:
        """Returns the entry that `change` takes back, or refuses if its kind or its replacement does not allow that."""
        old = self._existing(entry_id)
        if not _can_be_taken_back(old):
            message = f"{short_id(entry_id)} is a {_irrevocable_kind(old)}, which cannot be taken back"
            raise AttestError("not-revocable", message, "capture the evidence again")
        if change.action == "supersede":
            new = self._existing(change.replacement or "")
            if new.id == old.id or type(new.predicate) is not type(old.predicate):
                hint = "name another entry of the same kind"
                raise AttestError("not-allowed", f"{short_id(new.id)} cannot supersede {short_id(old.id)}", hint)
        return old

    def _check_binding(self, binding: Lifecycle, target: AnyEntry, work: Subject) -> None:
        """A binding keeps a refutation a refutation, and moves only a quoted span to another subject."""
        evidence = target.predicate
        if not isinstance(evidence, Evidence):
            raise AttestError("not-bindable", f"{short_id(target.id)} is not evidence", "`attest list` shows the kinds")
        if evidence.polarity == "refutes" and binding.polarity == "supports":
            raise AttestError("not-bindable", "a binding cannot turn a refutation into support")
        if evidence.type != "document_span" and all(subject.ref != work.ref for subject in target.subjects):
            raise AttestError(
                "not-bindable",
                f"{short_id(target.id)} is about {target.subjects[0]}, not {work}",
                "only a document_span can be bound to another subject; capture the evidence again",
            )


def _can_be_taken_back(entry: AnyEntry) -> bool:
    if isinstance(entry.predicate, Lifecycle):
        return entry.predicate.action in ("bind", "revise")
    return isinstance(entry.predicate, Evidence | Attempt | Outcome | RunStart | ClaimList | Evaluation)


def _irrevocable_kind(entry: AnyEntry) -> str:
    if isinstance(entry.predicate, Lifecycle):
        return "revocation" if entry.predicate.withdraws else "erasure"
    return entry.predicate.kind
