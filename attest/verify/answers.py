"""The claims that an answer makes, for a contract's `each`, and whether they cover all that it says."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from attest.errors import AttestError
from attest.model.contract.types import Claim
from attest.model.language.quantities import unsupported
from attest.model.language.sentences import CJK, NEGATION, without_marks
from attest.model.results.verdict import ClaimResult
from attest.model.statements.predicates import ClaimList, Listed
from attest.model.vocabulary import Status, source_of, strength
from attest.verify.admission import Case
from attest.wire.text import decode_text
from attest.wording import some_of

COVERAGE = "answer"
_MAX_QUOTE = 80
_TORN = re.compile(rf"(?<=[^\W_{CJK}])[^\W_{CJK}]|(?<=\d)[.,]\d|(?<=\d[.,])\d")


class Made(Struct, frozen=True):
    """`label` is its id, made unique where two lists give one id to different words."""

    label: str
    listed: Listed
    covers: str


def claims_made(case: Case, template: Claim) -> tuple[list[Made], ClaimResult]:
    """Every claim of every list that is not cleared, and the result for the answer as a whole."""
    standing, subject = case.standing, case.question.subject
    lists = [(entry, each) for entry, each in standing.about(subject.ref, ClaimList) if not standing.clearing(entry)]
    try:
        text = decode_text(standing.original(subject.ref), "the answer") if lists else ""
    except AttestError:
        text = ""
    every = list(dict.fromkeys(claim for _, each in lists for claim in each.claims))
    # That a list is whole is good news.
    floor = strength(template.settings.min_source)
    trusted = [
        claim
        for entry, each in lists
        if (signer := standing.principal(entry))
        and not standing.distrust(entry)
        and strength(source_of(signer.role)) >= floor
        for claim in each.claims
    ]
    if not every or not text:
        notes = ["its list of claims is empty" if lists else "no list of its claims is logged"]
    elif not trusted:
        notes = [f"no list of its claims is from a trusted source of {template.settings.min_source} or more"]
    else:
        gaps = [f'"{each[:_MAX_QUOTE]}"' for each in _uncovered(text, list(dict.fromkeys(trusted)))]
        notes = [f"no claim covers {some_of(gaps)}"] if gaps else []
    exempt = [
        e
        for e in every
        if e.offsets and e.says == text[slice(*e.offsets)] and any(re.fullmatch(p, e.says) for p in template.exempt)
    ]
    every = [each for each in every if each not in exempt]
    notes += ["every claim of it is exempt"] * bool(exempt and not every)
    uses: Counter[str] = Counter()
    made = []
    for each in every:
        uses[each.id] += 1
        label = each.id if uses[each.id] == 1 else f"{each.id} ({uses[each.id]})"
        made.append(Made(label, each, text[slice(*each.offsets)] if each.offsets else ""))
    whole = ClaimResult(
        id=COVERAGE,
        status=template.settings.on_missing if notes else Status.SUCCESS_VERIFIED,
        missing=["claims"] if notes else [],
        evidence=[],
        kind="evidence",
        says="Its claims cover all that it says",
        requires=[],
        requirements=[],
        notes=[*notes, *(f'exempt by the contract: "{each.says[:_MAX_QUOTE]}"' for each in exempt)],
    )
    return made, whole


def _uncovered(text: str, claims: list[Listed]) -> Iterator[str]:
    placed = [(*each.offsets, each.says) for each in claims if each.offsets]
    rest = list(without_marks(text))
    for start, end, _ in placed:
        rest[start:end] = "\n" * len(rest[start:end])
    yield from (each.strip() for each in re.split("\n+", "".join(rest)) if any(map(str.isalnum, each)))
    for start, end, says in placed:
        # "$5" and "0." do not cover "$50.".
        for edge in (start, end):
            if _TORN.match(text, edge):
                yield text[max(0, edge - 10) : edge + 10]
        # A claim may put a passage in other words, but not leave out its numbers or its denials.
        if says != text[start:end]:
            others = [other for a, b, other in placed if a < end and start < b]
            yield from unsupported(text[start:end], others)
            yield from _denials(text[start:end])[sum(len(_denials(each)) for each in others) :]


def _denials(text: str) -> list[str]:
    return re.findall(NEGATION, text.casefold().replace("\u2019", "'"))
