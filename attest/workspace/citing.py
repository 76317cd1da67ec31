"""`Workspace.cite`: from an answer and its retrieved chunks to a verdict, with a citation for each sentence."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct, structs

from attest.collect.sources.matching import Match, Passages
from attest.collect.sources.reading import open_source, source_of
from attest.collect.span import span_at
from attest.errors import AttestError
from attest.model.methods import SpanMethod
from attest.model.predicates import Evidence, Listed
from attest.model.question import RUN_KEY
from attest.model.subject import Subject
from attest.model.terms import Polarity, Reason, Status
from attest.model.times import parse_instant
from attest.model.verdict import ClaimResult, Verdict
from attest.verify.scope import ANYONE, permits
from attest.workspace import answers, checking
from attest.workspace.capture import Capture, Request
from attest.workspace.judging import Inquiry
from attest.workspace.site import Site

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
    site: Site, answer: str, given: Sequence[str | Mapping[str, Any]], claims: Any, inquiry: Inquiry
) -> CitedAnswer:
    chunks = _chunks(given)
    request = Request(inquiry.signer, scope=inquiry.scope, run=inquiry.run, contract=inquiry.contract)
    capture = Capture(site, request)
    if capture.contract is None or not capture.contract.each:
        hint = "`attest init --template cited_answer` writes one"
        raise AttestError("bad-contract", "citing needs a contract with 'each'", hint)
    judged = all(
        each.judge
        for _, each in capture.contract.plan().requirements()
        if each.type == "document_span" and not each.optional
    )
    passages, nearest = Passages([each.text for each in chunks]), {}
    with site.batch():
        made = answers.log_claims(site, request, answer.encode(), "answer", claims)
        for listed in made.claims:
            matches = passages.matches(listed.says)
            matches.sort(key=lambda each: not _is_open(chunks[each.chunk], capture.explicit))
            chosen = _chosen(matches, chunks, capture.explicit, judged)
            for match, refutes in chosen:
                _log_span(capture, made.subject, listed, chunks[match.chunk], match, refutes)
            if not chosen and matches and _is_open(chunks[matches[0].chunk], capture.explicit):
                nearest[listed.id] = matches[0].passage
    verdict = checking.check(site, structs.replace(inquiry, subject=made.subject.ref), checking.Manner())
    return CitedAnswer(
        verdict, [_citation(site, each, nearest.get(each.id)) for each in verdict.claims if each.requirements]
    )


def _chunks(given: Sequence[str | Mapping[str, Any]]) -> list[Chunk]:
    try:
        plain = msgspec.to_builtins(given, enc_hook=os.fspath)
        return [Chunk(each) if isinstance(each, str) else each for each in msgspec.convert(plain, list[str | Chunk])]
    except (msgspec.ValidationError, TypeError) as error:
        hint = f"each is a string, or a dict of {', '.join(Chunk.__struct_fields__)}"
        raise AttestError("bad-usage", f"cannot read the chunks: {error}", hint) from None


def _chosen(
    matches: list[Match], chunks: list[Chunk], asker: Mapping[str, str], judged: bool
) -> list[tuple[Match, bool]]:
    """What to log, each with whether it refutes. The verifier decides what is admitted."""
    usable = [each for each in matches if _is_open(chunks[each.chunk], asker)]
    support = [each for each in usable if each.restates and each.same_numbers][:_MAX_SPANS]
    if support:
        sources = {chunks[each.chunk].ref or chunks[each.chunk].path or each.chunk for each in support}
        others = (e for e in usable if (chunks[e.chunk].ref or chunks[e.chunk].path or e.chunk) not in sources)
        return [*((each, False) for each in support), *((each, True) for each in others if each.contradicts)]
    if judged and (worth := [each for each in usable if each.share >= _WORTH_ASKING][:_MAX_SPANS]):
        return [(each, False) for each in worth]
    # It will be rejected, for a reason that the verdict gives. What the asker may not see stays out of it.
    shown = [each for each in matches if each.restates and permits(chunks[each.chunk].scope, asker)]
    return [(each, False) for each in shown[:1]]


def _is_open(chunk: Chunk, asker: Mapping[str, str]) -> bool:
    now = datetime.now(UTC)
    in_force = not (chunk.valid_at and parse_instant(chunk.valid_at) > now) and not (
        chunk.expires_at and parse_instant(chunk.expires_at) <= now
    )
    return in_force and permits(chunk.scope, asker)


def _log_span(capture: Capture, answer: Subject, listed: Listed, chunk: Chunk, match: Match, refutes: bool) -> None:
    site = capture.site
    if chunk.path is None:
        source = source_of(chunk.text.encode(errors="replace"), "a chunk", None, site.notify, "text")
    else:
        source = open_source(site.cwd / chunk.path, site.cache, site.notify)
    places = source.searchable.find(match.passage)[0]
    if not places:
        site.notify(f"{listed.id}: {source.name} does not have this passage of its chunk: {match.passage[:100]}")
        return
    path = "chunk" if chunk.path is None else os.path.relpath(site.cwd / chunk.path, site.root)
    quote = capture.redactor.text(places[0].text)
    method = SpanMethod(path, quote, None, chunk.ref, chunk.revision, chunk.valid_at, chunk.expires_at, refutes)
    seen = span_at(source, places[0], method, answer, capture.redactor)
    # A chunk that states no value for one of the asker's keys is open to anyone.
    ambient = capture.scope
    capture.scope = {**ambient, **{key: ANYONE for key in capture.explicit if key != RUN_KEY}, **chunk.scope}
    try:
        capture.store(seen, [listed.id])
    finally:
        capture.scope = ambient


def _citation(site: Site, claim: ClaimResult, nearest: str | None) -> Citation:
    spans: dict[Span, Span] = {}
    for found in sorted(claim.evidence, key=lambda each: each.reason is not None):
        said = site.find(found.id).predicate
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
