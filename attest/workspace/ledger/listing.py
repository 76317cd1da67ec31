"""Lists the log's entries and verdicts, one line for each."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from attest.errors import AttestError
from attest.log.index import SEALED_KINDS, claim_key
from attest.model.results.json_result import JsonResult
from attest.model.statements.predicates import (
    AnyPredicate,
    Attempt,
    Decision,
    Evidence,
    Lifecycle,
    attempt_ended_by,
    time_of,
)
from attest.model.statements.subject import Subject, short_id
from attest.model.summary import summarise
from attest.model.trust.types import Trust
from attest.model.vocabulary import Polarity, Status
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry
from attest.workspace.context.context import WorkspaceContext


class EntryLine(Struct, frozen=True):
    """One logged entry, in brief. It says what was signed, and not whether that still counts.

    Attributes:
        id: The SHA-256 of what was signed.
        index: Its place in the log, from 0.
        kind: evidence, attempt, outcome, run, claims, evaluation, lifecycle, seal or verdict.
        time: When it was observed or made.
        signer: The principal or log that signed it, or None if the key is not trusted.
        subjects: What it is about.
        type: The type of evidence, if it is evidence.
        polarity: Whether evidence or a binding supports or refutes.
        claims: The claims that evidence, an attempt or a binding names.
        summary: What it says, for people.
    """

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


class EntryList(JsonResult, frozen=True):
    """The entries that matched. It is false if there are none.

    Attributes:
        entries: The newest matches, oldest first.
        more: Whether the limit left older ones out.
    """

    entries: list[EntryLine]
    more: bool

    def __bool__(self) -> bool:
        return bool(self.entries)


class VerdictLine(Struct, frozen=True):
    """One logged verdict, in brief.

    Attributes:
        id: The verdict's entry.
        index: Its place in the log, from 0.
        time: When it was made.
        status: What was decided.
        subject: What it is about.
        gate: The gate that was asked for, if any.
        scope: The scope that was asked for.
        contract: The digest of its contract.
        signer: The principal that signed it, or None if the key is not trusted.
    """

    id: str
    index: int
    time: datetime
    status: Status
    subject: Subject
    gate: str | None
    scope: dict[str, str]
    contract: str
    signer: str | None


class VerdictList(JsonResult, frozen=True):
    """The verdicts that matched, whatever their status. It is false if there are none.

    Attributes:
        verdicts: The newest matches, oldest first.
        more: Whether the limit left older ones out.
    """

    verdicts: list[VerdictLine]
    more: bool

    def __bool__(self) -> bool:
        return bool(self.verdicts)


class _NewestEntries(NamedTuple):
    entries: list[VerifiedEntry]
    has_older: bool


def list_entries(
    workspace: WorkspaceContext, *, kinds: Sequence[str], subject: PathLike | None, claim: str | None, limit: int | None
) -> EntryList:
    """Lists the newest `limit` entries that match.

    With no `kinds`, it lists those that a seal covers, except the attempts that have a result.
    """
    hides_finished = not kinds
    kinds = kinds or SEALED_KINDS
    sealed_kinds = [kind for kind in kinds if kind in SEALED_KINDS]
    other_kinds = [kind for kind in kinds if kind not in SEALED_KINDS]
    trust = workspace.config.trust()
    ref = None if subject is None else workspace.subject(subject).ref
    with workspace.log.read() as reader:
        searches = []
        if sealed_kinds:
            mention = None if claim is None else claim_key(claim)
            search = reader.newest(sealed_kinds, about=ref, mentioning=mention)
            searches.append(_without_finished_attempts(search) if hides_finished else search)
        # The index files seals and verdicts as mentions of their subject, so they need a search of their own.
        if other_kinds and claim is None:
            searches.append(reader.newest(other_kinds, mentioning=ref))
        newest = _newest_of(searches, limit)
    return EntryList([entry_line(entry, trust) for entry in newest.entries], newest.has_older)


def list_verdicts(workspace: WorkspaceContext, *, subject: PathLike | None, limit: int | None) -> VerdictList:
    """Lists the newest `limit` verdicts on a subject, or on any."""
    trust = workspace.config.trust()
    ref = None if subject is None else workspace.subject(subject).ref
    with workspace.log.read() as reader:
        newest = _newest_of([reader.newest(["verdict"], mentioning=ref)], limit)
    return VerdictList([verdict_line(entry, trust) for entry in newest.entries], newest.has_older)


def entry_line(entry: VerifiedEntry, trust: Trust) -> EntryLine:
    """Describes an entry of any kind, with its signer named as `trust` names it."""
    predicate = entry.predicate
    polarity = None
    claims = []
    if isinstance(predicate, Evidence | Lifecycle):
        polarity = predicate.polarity
    if isinstance(predicate, Evidence | Attempt | Lifecycle):
        claims = list(predicate.claims)
    return EntryLine(
        id=entry.id,
        index=entry.index,
        kind=predicate.kind,
        time=time_of(predicate),
        signer=signer_name(entry, trust),
        subjects=entry.subjects,
        type=predicate.type if isinstance(predicate, Evidence) else None,
        polarity=polarity,
        claims=claims,
        summary=_issuer_prefix(predicate, trust) + summarise(predicate, entry.subjects[0]),
    )


def verdict_line(entry: VerifiedEntry, trust: Trust) -> VerdictLine:
    """Describes a logged verdict by its status and question. Raises `not-a-verdict` for another entry."""
    decision = decision_of(entry)
    question = decision.question
    return VerdictLine(
        id=entry.id,
        index=entry.index,
        time=decision.time,
        status=decision.status,
        subject=question.subject,
        gate=question.gate,
        scope=question.scope,
        contract=question.contract,
        signer=signer_name(entry, trust),
    )


def decision_of(entry: VerifiedEntry) -> Decision:
    """Returns what a logged verdict says. Raises `not-a-verdict` for another entry."""
    if not isinstance(entry.predicate, Decision):
        message = f"{short_id(entry.id)} is not a verdict: its kind is {entry.predicate.kind}"
        raise AttestError("not-a-verdict", message, "`attest history` lists the verdicts")
    return entry.predicate


def signer_name(entry: VerifiedEntry, trust: Trust) -> str | None:
    """Returns the name of the principal that signed an entry, or of the log for a seal. None if neither is trusted."""
    key_id = entry.predicate.signer
    owner = trust.owner(key_id)
    if owner:
        return owner.name
    return next((log.origin for log in trust.logs.values() if log.seal_key.id == key_id), None)


def _issuer_prefix(predicate: AnyPredicate, trust: Trust) -> str:
    """Returns the words that mark a summary as another party's attestation, or nothing."""
    if not (isinstance(predicate, Evidence) and predicate.wraps_attestation):
        return ""
    _, _, issuer_id = (predicate.provenance.issuer or "").partition(":")
    issuer = trust.owner(issuer_id)
    return f"issued by {issuer.name}: " if issuer else "wrapped: "


def _without_finished_attempts(newest_first: Iterable[VerifiedEntry]) -> Iterator[VerifiedEntry]:
    """Skips each attempt whose own key has logged its result, which comes first in this order."""
    ended: set[tuple[str | None, str]] = set()
    for entry in newest_first:
        signer = entry.predicate.signer
        ended.add((attempt_ended_by(entry.predicate), signer))
        if (entry.id, signer) not in ended:
            yield entry


def _newest_of(searches: Sequence[Iterable[VerifiedEntry]], limit: int | None) -> _NewestEntries:
    """Merges searches that each go from newest to oldest, and keeps the newest `limit` entries in the log's order."""
    # Reading one more than the limit shows whether any were left out.
    to_read = None if limit is None else limit + 1
    entries = [entry for search in searches for entry in islice(search, to_read)]
    entries.sort(key=lambda entry: entry.index)
    if limit is None:
        return _NewestEntries(entries, has_older=False)
    return _NewestEntries(entries[-limit:], has_older=len(entries) > limit)
