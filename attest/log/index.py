"""The keys under which an entry is found again. An audit derives them anew from the envelopes."""

from attest.model.predicates import Decision, Evidence, Lifecycle, Run
from attest.model.subject import entry_ref
from attest.verify.closure import can_be_sealed, refs_of
from attest.verify.integrity import SignedEntry

RUNS = "runs"


def start_key(run_ref: str) -> str:
    return f"start:{run_ref}"


def source_key(ref: str) -> str:
    return f"source:{ref}"


def claim_key(claim: str) -> str:
    return f"claim:{claim}"


def about_keys(entry: SignedEntry) -> set[str]:
    """What closures are computed from."""
    return set(refs_of(entry.subjects, entry.predicate)) if can_be_sealed(entry.predicate) else set()


def mention_keys(entry: SignedEntry) -> set[str]:
    """For looking around only. Kept apart, so that a subject's many verdicts never slow its next one."""
    match entry.predicate:
        case Evidence(type="document_span", claims=claims, source=source):
            return {*map(claim_key, claims), *source.revision_refs, source_key(source.ref or "")}
        case Evidence(claims=claims):
            return set(map(claim_key, claims))
        case Lifecycle(target=str(target), claims=claims):
            return {entry_ref(target), *map(claim_key, claims)}
        case Run():
            return {RUNS, start_key(entry.subjects[0].ref)}
        case Decision(claims=decided, seal=seal, question=question):
            cited = {entry_ref(each.id) for claim in decided for each in claim.evidence}
            return {*(each.ref for each in question.roots), entry_ref(seal), *cited}
    return set() if can_be_sealed(entry.predicate) else {subject.ref for subject in entry.subjects}
