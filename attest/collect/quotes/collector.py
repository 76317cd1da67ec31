"""A quote, found by attest itself in one revision of a source."""

import json
import re

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.quotes.reader import MEDIA_TYPES, Source, open_source
from attest.collect.quotes.search import MAX_MATCHES, Place, tidy
from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.model.collectors.parameters import SpanMethod
from attest.model.statements.predicates import Origin
from attest.model.statements.subject import Subject
from attest.model.times import parse_instant
from attest.wording import some_of

MAX_QUOTE = 10_000
_CONTEXT = 400
_MAX_SHOWN = 300


def collect_span(method: SpanMethod, context: CollectorContext) -> Observation:
    if context.redactor.recognises(method.quote):
        raise AttestError("secret-refused", "the quote looks like a secret", "it would be in every receipt")
    source = open_source(context.root / method.path, context.cache, context.notify)
    subject = context.subject or context.tree.fingerprint()
    return span_at(source, locate(source, method.quote, method.locator), method, subject, context.redactor)


def locate(source: Source, quote: str, locator: str | None) -> Place:
    if not any(map(str.isalnum, quote)) or len(quote) > MAX_QUOTE:
        raise AttestError("bad-usage", f"a quote has some words, and {MAX_QUOTE:,} characters at most", "correct it")
    searchable = source.searchable
    places, torn = source.find(quote)
    if not places:
        near = torn[0] if torn else searchable.nearest(quote)
        blank = list(map(str, searchable.document.blank_pages))
        hint = "copy the words exactly" + (
            f"; no text is on page {some_of(blank)}, which may be scanned" if blank else ""
        )
        if near is None:
            raise AttestError("quote-not-found", f"{source.name} has nothing like the quote", hint)
        place = searchable.place(near)
        how = "has the quote only as part of a longer word, a number or a denial" if torn else "does not have the quote"
        message = f'{source.name} {how}. The nearest passage, at {place.locator}: "{place.sentence[:_MAX_SHOWN]}"'
        raise AttestError("quote-not-found", message, "quote all of it" if torn else hint)
    chosen = [each for n, each in enumerate(places, start=1) if locator is None or _is_at(each, n, locator)]
    if len(chosen) == 1:
        return chosen[0]
    options = some_of([f"'{each.locator}' (match {n})" for n, each in enumerate(places, start=1)], 6)
    if not chosen:
        raise AttestError("quote-not-found", f"the quote is not at '{locator}' in {source.name}", f"it is at {options}")
    count = f"{len(chosen)}{' or more' * (len(places) == MAX_MATCHES)}"
    raise AttestError(
        "ambiguous-quote", f"{source.name} has the quote {count} times", f"pick one with --locator: {options}"
    )


def span_at(source: Source, place: Place, method: SpanMethod, subject: Subject, redactor: Redactor) -> Observation:
    (start, end), text = place.range, source.searchable.document.text
    passage = {
        "before": text[max(0, start - _CONTEXT) : start],
        "quote": text[start:end],
        "after": text[end : end + _CONTEXT],
    }
    facts = {"quote": place.text, "sentence": place.sentence, "headers": place.headers, "footnotes": place.footnotes}
    ref = method.ref or method.path
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[subject],
        refutes=method.refutes,
        facts=redactor.value({**facts, **place.where, "format": source.kind}),
        source=Origin("document", redactor.text(ref), method.revision, redactor.text(place.locator), source.digest),
        attachments=[
            Attachment("passage", json.dumps(redactor.value(passage)).encode(), "application/json"),
            Attachment(
                "source",
                source.data if source.kind == "pdf" else redactor.content(source.data),
                MEDIA_TYPES[source.kind],
            ),
        ],
        valid_at=parse_instant(method.valid_at) if method.valid_at else None,
        expires_at=parse_instant(method.expires_at) if method.expires_at else None,
    )


def _is_at(place: Place, number: int, locator: str) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"^(\w+)\s*[=:]\s*", r"\1 ", tidy(text).casefold())

    first = place.where.get("line")
    lines = range(first, (place.last_line or first) + 1) if isinstance(first, int) else ()
    own = [
        *place.parts,
        place.locator,
        f"match {number}",
        *(f"line {each}" for each in lines),
        str(place.where.get("heading")),
    ]
    known = set(map(plain, own))
    return plain(locator) in known or all(plain(each) in known for each in locator.split(","))
