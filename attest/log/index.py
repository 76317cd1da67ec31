"""The keys under which an entry is found again. An audit derives them anew from the envelopes."""

from attest.model.http_api.tenants import NO_TENANT, tenants_of
from attest.model.statements.predicates import Decision, Evidence, Lifecycle, RunStart, needed_of, snapshots_of
from attest.model.statements.subject import entry_ref
from attest.verify.closure import can_be_sealed, refs_of
from attest.verify.integrity import SignedEntry

MAX_KEY = 600
RUNS = "runs"
SEALED_KINDS = ("evidence", "outcome", "run", "claims", "evaluation", "lifecycle")
KINDS = (*SEALED_KINDS, "seal", "verdict")


def start_key(run_ref: str) -> str:
    return f"start:{run_ref}"


def source_key(ref: str) -> str:
    return f"source:{ref}"


def tenant_key(tenant: str) -> str:
    return f"tenant:{tenant}"


def status_key(status: str) -> str:
    return f"status:{status}"


def name_key(name: str) -> str:
    return f"name:{name}"


def snapshot_key(digest: str) -> str:
    return f"snapshot:{digest}"


def needed_key(digest: str) -> str:
    return f"needed:{digest}"


def erased_key(digest: str) -> str:
    return f"erased:{digest}"


def claim_key(claim: str) -> str:
    return f"claim:{claim}"


def about_keys(entry: SignedEntry) -> set[str]:
    """What closures are computed from."""
    return set(refs_of(entry.subjects, entry.predicate)) if can_be_sealed(entry.predicate) else set()


def mention_keys(entry: SignedEntry) -> set[str]:
    """For looking around only. Kept apart, so that a subject's many verdicts never slow its next one."""
    said = entry.predicate
    keys = {*_by_kind(entry), *map(snapshot_key, snapshots_of(said)), *map(needed_key, needed_of(said))}
    keys.update(tenant_key(each) for each in tenants_of(said) or () if each != NO_TENANT)
    # A database limits the length of what it indexes.
    return {each for each in keys if len(each) <= MAX_KEY}


def _by_kind(entry: SignedEntry) -> set[str]:
    match entry.predicate:
        case Evidence(type="document_span", claims=claims, source=source):
            return {*map(claim_key, claims), *source.revision_refs, source_key(source.ref or "")}
        case Evidence(claims=claims):
            return set(map(claim_key, claims))
        case Lifecycle(target=str(target), claims=claims):
            return {entry_ref(target), *map(claim_key, claims)}
        case Lifecycle(action="erase", erases=digests):
            return set(map(erased_key, digests))
        case RunStart():
            return {RUNS, start_key(entry.subjects[0].ref)}
        case Decision(claims=decided, seal=seal, question=question, status=status):
            named = {status_key(status), name_key(question.subject.name), *(claim_key(each.id) for each in decided)}
            cited = {entry_ref(each.id) for claim in decided for each in claim.evidence}
            return {*(each.ref for each in question.roots), entry_ref(seal), *cited, *named}
    return set() if can_be_sealed(entry.predicate) else {subject.ref for subject in entry.subjects}
