"""`Workspace.cite`: from an answer and its retrieved chunks to a verdict, with a citation for each sentence."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct, structs

from attest.collect.quotes.collector import span_at
from attest.collect.quotes.match_passages import Match, Passages, wording
from attest.collect.quotes.reader import Source, open_source, source_of
from attest.collect.quotes.search import Place
from attest.errors import AttestError
from attest.model.collectors.parameters import SpanMethod
from attest.model.results.verdict import ClaimResult, Verdict
from attest.model.statements.predicates import Evidence, Listed
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import Subject
from attest.model.times import parse_instant
from attest.model.vocabulary import Polarity, Reason, Status
from attest.verify.scope import ANYONE, permits
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.citations import list_claims as answers
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts import check as checking
from attest.workspace.verdicts.verify import VerifyOptions

# With a judge to decide, a passage that has this much of a sentence's words is worth asking about.
_WORTH_ASKING = 0.3
_MAX_SPANS = 3


class Chunk(Struct, forbid_unknown_fields=True):
    text: str
    ref: str | None = None
    revision: str | None = None
    path: str | None = None
    scope: dict[str, str] = {}
    valid_at: str | None = None
    expires_at: str | None = None


class Span(Struct, frozen=True):
    """`reason` is None if it is admitted."""

    id: str
    quote: str
    ref: str | None
    revision: str | None
    locator: str | None
    digest: str | None
    polarity: Polarity
    reason: Reason | None


class Citation(Struct, frozen=True):
    """One sentence. `nearest` is the closest passage, where none was good enough to cite."""

    claim: str
    says: str
    offsets: tuple[int, int] | None
    status: Status
    spans: list[Span]
    nearest: str | None


class CitedAnswer(Struct, frozen=True):
    """True only if its verdict is."""

    verdict: Verdict
    citations: list[Citation]

    def __bool__(self) -> bool:
        return bool(self.verdict)


def cite(
    workspace: WorkspaceContext,
    answer: str,
    given: Sequence[str | Mapping[str, Any]],
    claims: Any,
    inquiry: VerifyOptions,
) -> CitedAnswer:
    chunks, answer = _chunks(given), answer.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    request = CaptureOptions(inquiry.signer, scope=inquiry.scope, run=inquiry.run, contract=inquiry.contract)
    capture = Capture(workspace, request)
    if capture.contract is None or not capture.contract.each:
        hint = "`attest init --template cited_answer` writes one"
        raise AttestError("bad-contract", "citing needs a contract with 'each'", hint)
    judged = all(
        each.judge
        for _, each in capture.contract.plan().requirements()
        if each.type == "document_span" and not each.optional
    )
    passages, nearest = Passages([each.text for each in chunks]), {}
    with workspace.writer.batch():
        made = answers.log_claims(workspace, request, answer.encode(), "answer", claims)
        for listed in made.claims:
            matches = [
                each for each in passages.matches(listed.says) if permits(chunks[each.chunk].scope, capture.explicit)
            ]
            own_words = wording(answer[slice(*listed.offsets)] if listed.offsets else listed.says) == wording(
                listed.says
            )
            chosen = _chosen(matches, chunks, judged) if judged or own_words else []
            logged = [_log_span(capture, made.subject, listed, chunks[e.chunk], e, judged) for e in chosen]
            if matches and not any(logged):
                nearest[listed.id] = matches[0].passage
    verdict = checking.check(workspace, structs.replace(inquiry, subject=made.subject.ref), checking.CheckOptions())
    return CitedAnswer(
        verdict, [_citation(workspace, each, nearest.get(each.id)) for each in verdict.claims if each.requirements]
    )


def _chunks(given: Sequence[str | Mapping[str, Any]]) -> list[Chunk]:
    try:
        plain = msgspec.to_builtins(given, enc_hook=os.fspath)
        return [Chunk(each) if isinstance(each, str) else each for each in msgspec.convert(plain, list[str | Chunk])]
    except (msgspec.ValidationError, TypeError) as error:
        hint = f"each is a string, or a dict of {', '.join(Chunk.__struct_fields__)}"
        raise AttestError("bad-usage", f"cannot read the chunks: {error}", hint) from None


def _chosen(matches: list[Match], chunks: list[Chunk], judged: bool) -> list[Match]:
    """What to log. The verifier decides what is admitted."""
    usable = [each for each in matches if _is_in_force(chunks[each.chunk])]
    support = [each for each in usable if each.restates]
    if judged and not support:
        support = [each for each in usable if each.share >= _WORTH_ASKING and not each.contradicts]
    # One that is out of date is logged to be rejected, so that the verdict says why.
    support = support or [each for each in matches if each.restates][:1]
    return [*support[:_MAX_SPANS], *(each for each in usable if each.contradicts)]


def _is_in_force(chunk: Chunk) -> bool:
    first, last = (parse_instant(each) if each else None for each in (chunk.valid_at, chunk.expires_at))
    now = datetime.now(UTC)
    return (first is None or first <= now) and (last is None or now < last)


def _found(workspace: WorkspaceContext, chunk: Chunk, match: Match) -> tuple[Source, Place, str] | None:
    """The source, the place and its path. Bad news that the file lacks is taken from the chunk itself."""
    if chunk.path is not None:
        source = open_source(workspace.cwd / chunk.path, workspace.cache, workspace.notify)
        places, within = source.find(match.passage)[0], [each.range for each in source.find(chunk.text)[0]]
        places = [e for e in places if any(a <= e.range[0] < b for a, b in within)] or places
        # A sentence may mean something else under another heading.
        if len({(e.where.get("heading"), *e.headers, *e.footnotes) for e in places}) == 1:
            return source, places[0], os.path.relpath(workspace.cwd / chunk.path, workspace.root)
        if not match.contradicts:
            return None
    source = source_of(chunk.text.encode(errors="replace"), "a chunk", None, workspace.notify, "text")
    start = chunk.text.replace("\r\n", "\n").find(match.passage.replace("\r\n", "\n"))
    return source, source.searchable.place((start, start + len(match.passage.replace("\r\n", "\n")))), "chunk"


def _log_span(capture: Capture, answer: Subject, listed: Listed, chunk: Chunk, match: Match, judged: bool) -> bool:
    if (found := _found(capture.workspace, chunk, match)) is None:
        capture.workspace.notify(
            f"{listed.id}: {chunk.path} does not have this passage in one place: {match.passage[:100]}"
        )
        return False
    source, place, path = found
    # In a PDF, a heading runs into the sentence below it.
    begins_a_line = place.text[0].isupper() and source.searchable.document.text[: place.range[0]].endswith("\n")
    sentence = place.sentence[place.sentence.find(place.text) :] if begins_a_line else place.sentence
    qualified = place.footnotes or len(wording(sentence).frame) > len(wording(place.text).frame)
    if qualified and not (judged or match.contradicts):
        return False
    quote = capture.redactor.text(place.text)
    method = SpanMethod(
        path, quote, None, chunk.ref, chunk.revision, chunk.valid_at, chunk.expires_at, match.contradicts
    )
    seen = span_at(source, place, method, answer, capture.redactor)
    # A chunk that states no value for one of the asker's keys is open to anyone.
    ambient = capture.scope
    capture.scope = {**ambient, **{key: ANYONE for key in capture.explicit if key != RUN_KEY}, **chunk.scope}
    try:
        capture.store(seen, [listed.id])
    finally:
        capture.scope = ambient
    return True


def _citation(workspace: WorkspaceContext, claim: ClaimResult, nearest: str | None) -> Citation:
    spans: dict[Span, Span] = {}
    for found in sorted(claim.evidence, key=lambda each: each.reason is not None):
        said = workspace.writer.find(found.id).predicate
        if isinstance(said, Evidence) and said.type == "document_span" and found.reason != "wrong-scope":
            where = said.source
            span = Span(
                found.id,
                said.facts.get("quote", ""),
                where.ref,
                where.revision,
                where.locator,
                where.content_digest,
                found.polarity,
                found.reason,
            )
            spans.setdefault(structs.replace(span, id=""), span)
    return Citation(claim.id, claim.says or "", claim.offsets, claim.status, list(spans.values()), nearest)
