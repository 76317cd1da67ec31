"""`show`: an auditor's eight questions about one entry."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from attest.errors import AttestError, IntegrityError, suggest
from attest.log.index import SEALED_KINDS, erased_key
from attest.log.reader import Reader
from attest.model.collectors import parameters as methods
from attest.model.results.verdict import Problem
from attest.model.statements.predicates import (
    ClaimList,
    Decision,
    Evaluation,
    Evidence,
    Lifecycle,
    Origin,
    Outcome,
    RunStart,
    Snapshot,
    time_of,
)
from attest.model.statements.subject import Subject, key_ref
from attest.model.statements.summary import summarise
from attest.model.trust.types import Trust
from attest.model.vocabulary import Polarity, Reason, Role, Source, State, source_of
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry
from attest.verify.standing import Item, RevocationIndex
from attest.wire import b64
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.ledger.listing import EntryLine, VerdictLine, entry_line, signer_name, verdict_line


class Signer(Struct, frozen=True):
    name: str | None
    key: str
    role: Role | None
    source: Source | None
    method: str | None


class Proof(Struct, frozen=True):
    """Signature and inclusion were checked, or there would be no dossier. `problems` are its snapshots'."""

    ok: bool
    origin: str
    index: int
    size: int
    root: str
    problems: list[Problem]
    unchecked: list[str]


class Weighing(Struct, frozen=True):
    claim: str
    polarity: Polarity
    state: State
    reason: Reason | None


class Judgement(Struct, frozen=True):
    verdict: VerdictLine
    weighed: list[Weighing]


class EntryDetails(Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    summary: str
    subjects: list[Subject]
    claims: list[str]
    polarity: Polarity | None
    facts: dict[str, Any]
    signer: Signer
    issuers: list[Signer]
    source: Origin | None
    snapshots: list[Snapshot]
    scope: dict[str, str]
    time: datetime
    valid_at: datetime | None
    expires_at: datetime | None
    integrity: Proof
    verdicts: list[Judgement]
    standing: str | None
    since: list[EntryLine]
    statement: dict[str, Any]


def dossier(workspace: WorkspaceContext, entry_id: str, trust_spec: PathLike | None = None) -> EntryDetails:
    trust = workspace.config.trust(trust_spec)
    with workspace.log.read() as reader:
        entry = reader.find(entry_id)
        said = entry.predicate
        evidence = said if isinstance(said, Evidence) else None
        bindings = list(reader.newest(SEALED_KINDS, mentioning=entry.ref))
        refs = [entry.ref, key_ref(said.signer), *(evidence.source.revision_refs if evidence else ())]
        refs += [each.ref for each in bindings]
        unwrapped = RevocationIndex([], trust, workspace.originals([entry])).unwrapped(entry)
        issuers = unwrapped.issuers if unwrapped else []
        refs += [each.ref for each in issuers]
        since = {each.index: each for each in (*bindings, *(e for ref in refs for e in reader.about(ref)))}
        standing = RevocationIndex(reader.closure(refs), trust, workspace.originals([entry]))
        item = (
            Item(entry, unwrapped.evidence, True, False, [], unwrapped, next(iter(issuers), None))
            if unwrapped
            else None
        )
        distrust = standing.distrust_item(item) if item else standing.distrust(entry)
        objection = standing.clearing(entry) or distrust or (evidence and standing.revision(evidence))
        line = entry_line(entry, trust)
        bound = [claim for each in bindings if isinstance(each.predicate, Lifecycle) for claim in each.predicate.claims]
        decided = [claim.id for claim in said.claims] if isinstance(said, Decision) else []
        problems, unchecked = _check_snapshots(workspace, reader, evidence.snapshots if evidence else [])
        head = reader.head
        return EntryDetails(
            id=entry.id,
            kind=said.kind,
            summary=summarise(said, entry.subjects[0]),
            subjects=entry.subjects,
            claims=list(dict.fromkeys([*line.claims, *bound, *decided])),
            polarity=line.polarity,
            facts=evidence.facts
            if evidence
            else _facts_of(said)
            if isinstance(said, RunStart | ClaimList | Evaluation)
            else {},
            signer=_signer(entry, trust),
            issuers=[
                Signer(e.principal.name, e.ref.partition(":")[2], e.principal.role, source_of(e.principal.role), None)
                for e in issuers
            ],
            source=evidence.source if evidence else None,
            snapshots=evidence.snapshots if evidence else [],
            scope=said.scope
            if isinstance(said, Evidence | Outcome | RunStart)
            else said.question.scope
            if isinstance(said, Decision)
            else {},
            time=time_of(said),
            valid_at=evidence.valid_at if evidence else None,
            expires_at=evidence.expires_at if evidence else None,
            integrity=Proof(
                not problems, head.origin, entry.index, head.size, b64.encode(head.root), problems, unchecked
            ),
            verdicts=_judgements(reader, entry, trust),
            standing=f"{objection.reason}: {objection.detail}" if objection and said.kind in SEALED_KINDS else None,
            since=[entry_line(since[index], trust) for index in sorted(since) if index != entry.index],
            statement=msgspec.json.decode(b64.decode_either_alphabet(reader.logged(entry.index).envelope.payload)),
        )


def snapshot(workspace: WorkspaceContext, entry_id: str, name: str) -> bytes:
    said = workspace.writer.find(entry_id).predicate
    digests = {each.name: each.digest for each in said.snapshots} if isinstance(said, Evidence | RunStart) else {}
    if isinstance(said, Decision):
        digests = {"contract": said.question.contract, "trust": said.trust}
    if name not in digests:
        raise AttestError("unknown-snapshot", f"this entry has no snapshot '{name}'", suggest(name, digests))
    with workspace.log.read() as reader:
        if is_erased(reader, digests[name]) and workspace.snapshots.stored(digests[name]) is None:
            raise AttestError("unknown-snapshot", f"the snapshot '{name}' was erased", "`attest show` says by whom")
    return workspace.snapshots.get(digests[name])


def _facts_of(said: RunStart | ClaimList | Evaluation) -> dict[str, Any]:
    shown_elsewhere = ("nonce", "signer", "scope", "snapshots", "observedAt")
    return {name: value for name, value in msgspec.to_builtins(said).items() if name not in shown_elsewhere}


def _signer(entry: VerifiedEntry, trust: Trust) -> Signer:
    said = entry.predicate
    owner = trust.owner(said.signer)
    source, method = None, None
    if isinstance(said, Evidence):
        source = (
            source_of(owner.role, observed=said.provenance.observed) if owner and not said.wraps_attestation else None
        )
        method = methods.describe(said.provenance.capture_method)
    return Signer(signer_name(entry, trust), said.signer, owner.role if owner else None, source, method)


def is_erased(reader: Reader, digest: str) -> bool:
    changes = (each.predicate for each in reader.newest(["lifecycle"], mentioning=erased_key(digest)))
    return any(isinstance(each, Lifecycle) and digest in each.erases for each in changes)


def _check_snapshots(
    workspace: WorkspaceContext, reader: Reader, snapshots: list[Snapshot]
) -> tuple[list[Problem], list[str]]:
    problems, unchecked = [], []
    for each in snapshots:
        try:
            unchecked += [] if workspace.snapshots.check(each.digest) else [f"{each.name} is not open to you"]
        except IntegrityError as error:
            if error.code == "missing-snapshot" and is_erased(reader, each.digest):
                unchecked.append(f"{each.name} was erased")
            else:
                problems.append(Problem.of(error))
    return problems, unchecked


def _judgements(reader: Reader, entry: VerifiedEntry, trust: Trust) -> list[Judgement]:
    """The verdicts that weighed this item. For an outcome, those on its subject since; for a verdict, itself."""
    verdicts = (
        [entry] if isinstance(entry.predicate, Decision) else list(reader.newest(["verdict"], mentioning=entry.ref))
    )
    if isinstance(entry.predicate, Outcome):
        verdicts = [each for each in reader.newest(["verdict"], mentioning=entry.refs[0]) if each.index > entry.index]
    return [
        Judgement(
            verdict_line(each, trust),
            [
                Weighing(claim.id, cited.polarity, cited.state, cited.reason)
                for claim in each.predicate.claims
                for cited in claim.evidence
                if cited.id == entry.id
            ],
        )
        for each in reversed(verdicts)
        if isinstance(each.predicate, Decision)
    ]
