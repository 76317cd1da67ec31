"""The log as a ledger: what is in it, which verdicts it holds, and whether it is whole."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct

from attest.errors import AttestError
from attest.log.index import SEALED_KINDS, claim_key
from attest.model.statements.predicates import AnyPredicate, Decision, Evidence, Lifecycle, time_of
from attest.model.statements.subject import Subject
from attest.model.statements.summary import summarise
from attest.model.trust.types import Trust
from attest.model.vocabulary import Polarity, Status
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry
from attest.workspace.context.context import WorkspaceContext


class EntryLine(Struct, frozen=True):
    id: str
    index: int
    kind: str
    time: datetime
    signer: str | None
    subjects: list[Subject]
    type: str | None
    polarity: Polarity | None
    claims: list[str]
    summary: str


class VerdictLine(Struct, frozen=True):
    id: str
    index: int
    time: datetime
    status: Status
    subject: Subject
    gate: str | None
    scope: dict[str, str]
    contract: str
    signer: str | None


def entries(
    workspace: WorkspaceContext, *, kinds: Sequence[str], subject: PathLike | None, claim: str | None, limit: int | None
) -> tuple[list[EntryLine], bool]:
    """The newest `limit` matches in log order, and whether older ones were left out."""
    kinds, trust = kinds or SEALED_KINDS, workspace.config.trust()
    ref = None if subject is None else workspace.subject(subject).ref
    with workspace.log.read() as reader:
        sealed, others = ([each for each in kinds if (each in SEALED_KINDS) is wanted] for wanted in (True, False))
        searches = []
        if sealed:
            searches.append(reader.newest(sealed, about=ref, mentioning=None if claim is None else claim_key(claim)))
        if others and claim is None:
            searches.append(reader.newest(others, mentioning=ref))
        found, more = _page([each for search in searches for each in _first(search, limit)], limit)
    return [entry_line(each, trust) for each in found], more


def history(
    workspace: WorkspaceContext, *, subject: PathLike | None, limit: int | None
) -> tuple[list[VerdictLine], bool]:
    trust = workspace.config.trust()
    ref = None if subject is None else workspace.subject(subject).ref
    with workspace.log.read() as reader:
        found, more = _page(_first(reader.newest(["verdict"], mentioning=ref), limit), limit)
    return [verdict_line(each, trust) for each in found], more


def entry_line(entry: VerifiedEntry, trust: Trust) -> EntryLine:
    said = entry.predicate
    about_claims = said if isinstance(said, Evidence | Lifecycle) else None
    return EntryLine(
        id=entry.id,
        index=entry.index,
        kind=said.kind,
        time=time_of(said),
        signer=signer_name(entry, trust),
        subjects=entry.subjects,
        type=said.type if isinstance(said, Evidence) else None,
        polarity=about_claims.polarity if about_claims else None,
        claims=list(about_claims.claims) if about_claims else [],
        summary=_issued_by(said, trust) + summarise(said, entry.subjects[0]),
    )


def _issued_by(said: AnyPredicate, trust: Trust) -> str:
    if not (isinstance(said, Evidence) and said.wraps_attestation):
        return ""
    issuer = trust.owner((said.provenance.issuer or "").partition(":")[2])
    return f"issued by {issuer.name}: " if issuer else "wrapped: "


def verdict_line(entry: VerifiedEntry, trust: Trust) -> VerdictLine:
    decision = decision_of(entry)
    asked = decision.question
    return VerdictLine(
        entry.id,
        entry.index,
        decision.time,
        decision.status,
        asked.subject,
        asked.gate,
        asked.scope,
        asked.contract,
        signer_name(entry, trust),
    )


def decision_of(entry: VerifiedEntry) -> Decision:
    if not isinstance(entry.predicate, Decision):
        message = f"{entry.id[:12]} is not a verdict: its kind is {entry.predicate.kind}"
        raise AttestError("not-a-verdict", message, "`attest history` lists the verdicts")
    return entry.predicate


def signer_name(entry: VerifiedEntry, trust: Trust) -> str | None:
    key = entry.predicate.signer
    owner = trust.owner(key)
    return owner.name if owner else next((log.origin for log in trust.logs.values() if log.seal_key.id == key), None)


def _first(found: Iterable[VerifiedEntry], limit: int | None) -> list[VerifiedEntry]:
    return list(islice(found, None if limit is None else limit + 1))


def _page(found: list[VerifiedEntry], limit: int | None) -> tuple[list[VerifiedEntry], bool]:
    found.sort(key=lambda entry: entry.index)
    return (found, False) if limit is None else (found[-limit:], len(found) > limit)
