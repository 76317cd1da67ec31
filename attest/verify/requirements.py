"""Is it enough? One requirement's status, from the items weighed against it."""

from msgspec import structs

from attest.model.collectors import parameters as methods
from attest.model.contract.types import Claim, OnConflict, Requirement
from attest.model.results.verdict import Finding, RequirementResult
from attest.model.statements.question import Question
from attest.model.statements.subject import Subject, short
from attest.model.times import format_duration
from attest.model.vocabulary import Status, strength, worst
from attest.verify import scope
from attest.verify.admission import Case, RequirementMatcher, Weighed
from attest.verify.judges import with_scores
from attest.verify.standing import Item
from attest.wording import some_of


def judge_requirement(
    case: Case, claim: Claim, position: int, subject: Subject | None, items: list[Item]
) -> RequirementResult:
    """With no `subject` (no build, or no run), nothing can be about it, and the requirement is missing."""
    requirement = claim.requirements[position]
    weighed = (
        [] if subject is None else list(filter(None, map(RequirementMatcher(case, requirement, subject).weigh, items)))
    )
    if requirement.numbers_match:
        weighed = _with_numbers_matched(claim.says or "", weighed)
    support = [each for each in weighed if each.finding.supports]
    retries = requirement.settings.on_conflict == "latest"
    findings = [_after_retry(each, support, requirement) if retries else each.finding for each in weighed]
    cancelled = sum(before.finding is not after for before, after in zip(weighed, findings, strict=True))
    supporters = len({each.voice for each in support})
    result = RequirementResult(
        type=requirement.type,
        position=position,
        optional=requirement.optional,
        subject=subject,
        status=_status(requirement, supporters >= requirement.threshold, findings),
        expected=describe(requirement, case.question),
        supporters=supporters,
        threshold=requirement.threshold,
        attempt=cancelled + 1,
        evidence=findings,
    )
    return with_scores(case, claim, requirement, result)


def _with_numbers_matched(says: str, weighed: list[Weighed]) -> list[Weighed]:
    """The admitted spans give the numbers between them, or none of them supports."""
    from attest.model.language.quantities import unsupported

    facts = [each.item.evidence.facts for each in weighed if each.finding.supports]
    parts = ([each.get("quote"), *_listed(each.get("headers")), *_listed(each.get("footnotes"))] for each in facts)
    lacking = unsupported(says, [" ; ".join(one for one in each if isinstance(one, str)) for each in parts])
    if not lacking:
        return weighed
    rejected = {"state": "rejected", "reason": "numbers-differ", "detail": f"no span has {some_of(lacking)}"}
    return [
        structs.replace(e, finding=structs.replace(e.finding, **rejected)) if e.finding.supports else e for e in weighed
    ]


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def refuted(*, supported: bool, on_conflict: OnConflict) -> Status:
    return Status.INCONCLUSIVE if supported and on_conflict != "refute" else Status.FAILED


def _status(requirement: Requirement, enough: bool, findings: list[Finding]) -> Status:
    settings = requirement.settings
    statuses = [Status.SUCCESS_VERIFIED if enough or requirement.optional else settings.on_missing]
    for finding in findings:
        if finding.refutes:
            against = refuted(supported=enough, on_conflict=settings.on_conflict)
            statuses.append(Status.INCONCLUSIVE if finding.error else against)
    return worst(statuses)


def _after_retry(failure: Weighed, support: list[Weighed], requirement: Requirement) -> Finding:
    if failure.finding.refutes and not failure.flipped:
        for retry in support:
            if _cancels(retry, failure, requirement):
                detail = f"a later attempt passed: {short(retry.finding.id)}"
                return structs.replace(
                    failure.finding, state="superseded", reason="superseded", detail=detail, by=retry.finding.id
                )
    return failure.finding


def _cancels(retry: Weighed, failure: Weighed, requirement: Requirement) -> bool:
    new, old = retry.item, failure.item
    # Both orders are needed: a position can be gained by holding an item back, and a time by lying.
    later = new.entry.index > old.entry.index and new.evidence.observed_at > old.evidence.observed_at
    again, before = new.evidence.provenance.capture_method, old.evidence.provenance.capture_method
    if requirement.collect is not None:
        same_method = methods.same_attempt(again, before)
    else:
        same_method = new.evidence.type == old.evidence.type and methods.same_method(again, before)
    as_strong = strength(retry.finding.source or "self_report") >= strength(failure.finding.source or "independent")
    wrapped = [each.unwrapped for each in (new, old) if each.unwrapped]
    later = later and all(each.time for each in wrapped)
    same_voice = not (requirement.signers or wrapped) or retry.finding.signer == failure.finding.signer
    return later and same_method and methods.as_isolated(again, before) and as_strong and same_voice


def describe(requirement: Requirement, question: Question) -> str:
    settings = requirement.settings
    parts = [requirement.type]
    if requirement.collect is not None:
        parts[0] += f" from `attest {requirement.collect}`"
    if requirement.expect is not None:
        parts.append(f"where `{requirement.expect}`")
    parts += ["with facts that fit the schema"] * (requirement.schema is not None)
    parts += ["with the claim's numbers"] * requirement.numbers_match
    if requirement.judge is not None:
        parts.append(f"scored {requirement.judge.min:g} or more by {requirement.judge.principal}")
    if requirement.signers:
        parts.append(f"signed by {requirement.threshold} of {', '.join(requirement.signers)}")
    elif requirement.threshold > 1:
        parts.append(f"signed by {requirement.threshold} principals")
    parts.append(f"source at least {settings.min_source}")
    explicit = scope.explicit_scope(question, settings)
    parts += [f"{key}={value}" for key, values in explicit.items() for value in values]
    if bound := [key for key in settings.binding if key not in explicit]:
        parts.append(f"for the present {' and '.join(bound)}")
    if settings.max_age is not None:
        parts.append(f"at most {format_duration(settings.max_age)} old")
    return ", ".join(parts)
