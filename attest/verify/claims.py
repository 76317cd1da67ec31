"""A claim is the worst of its requirements, the claims it requires, and whatever else refutes it."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from attest.model.collectors.parameters import describe
from attest.model.contract.types import Claim
from attest.model.results.verdict import ClaimResult, Finding, RequirementResult
from attest.model.statements.predicates import Evidence
from attest.model.statements.subject import Subject
from attest.model.vocabulary import Status, worst
from attest.verify.admission import Case, finding, refuting_binding, weigh_refutation
from attest.verify.conduct import Conduct
from attest.verify.requirements import judge_requirement, refuted
from attest.verify.standing import Item, Objection


class Judged(Struct, frozen=True):
    result: ClaimResult
    subjects: list[Subject]


def judge_claim(case: Case, claim: Claim, earlier: Mapping[str, Judged], conduct: Conduct) -> Judged:
    """`earlier` holds every claim that this one depends on."""
    subjects, gap = _subjects(case, claim, earlier)
    statuses = [earlier[name].result.status for name in claim.requires]
    notes = [
        f"it requires {name}, which is {status}"
        for name, status in zip(claim.requires, statuses, strict=True)
        if status is not Status.SUCCESS_VERIFIED
    ]
    results: list[RequirementResult] = []
    strays: list[Finding] = []
    targets: Sequence[Subject | None] = subjects or (None,)
    for subject in targets:
        items = case.standing.items(claim.id, subject.ref) if subject else []
        # An answer has many claims and many spans, and no collector through which one could meet another's.
        items = items if claim.covers is None else [each for each in items if each.names_claim or each.bindings]
        here = [
            judge_requirement(case, claim, n, subject, items)
            for n, each in enumerate(claim.requirements)
            if not each.rule
        ]
        placed = [each for result in here for each in result.evidence]
        loose = _fitting_no_requirement(case, claim, items, {each.id for each in placed})
        if any(each.refutes for each in loose):
            supported = any(each.supports for each in placed)
            statuses.append(refuted(supported=supported, on_conflict=claim.settings.on_conflict))
        results += here
        strays += loose
    for result, remarks in (conduct.judge(each, n) for n, each in enumerate(claim.requirements) if each.rule):
        results.append(result)
        notes += [each for each in remarks if each not in notes]
    if gap is not None:
        statuses.append(claim.settings.on_missing)
        notes.append(gap)
    notes += [each.unscored for each in results if each.unscored]
    notes += [f"{each.type} passed on attempt {each.attempt}" for each in results if _passed_on_retry(each)]
    decided = ClaimResult(
        id=claim.id,
        status=worst([*statuses, *(each.status for each in results)]),
        missing=list(dict.fromkeys(each.type for each in results if _is_missing(each))),
        evidence=_one_each([*(each for result in results for each in result.evidence), *strays]),
        kind=claim.kind,
        says=claim.says,
        requires=list(claim.requires),
        requirements=results,
        notes=notes,
    )
    return Judged(decided, subjects)


def _subjects(case: Case, claim: Claim, earlier: Mapping[str, Judged]) -> tuple[list[Subject], str | None]:
    """What the claim must hold for, and what is lacking before that is known."""
    if claim.about_run:
        run = case.question.run
        return ([run], None) if run else ([], "it is about a run, and none is named: pass --run")
    if claim.source_of is None:
        return [case.question.subject], None
    build = earlier[claim.source_of]
    sources: dict[str, Subject] = {}
    traced = bool(build.subjects)
    for product in build.subjects:
        if product.is_tree:
            sources[product.ref] = product
            continue
        admitted = {
            each.id
            for result in build.result.requirements
            for each in result.evidence
            if each.supports and result.subject == product and not result.optional
        }
        # Any logged build names a source to answer for, so a build from a failing tree cannot be outvoted.
        builds = {
            entry.id: evidence.provenance.built_from
            for entry, evidence in case.standing.about(product.ref, Evidence)
            # No issuer has signed a wrapper's `builtFrom`.
            if evidence.provenance.built_from and not (evidence.wraps_attestation or case.standing.clearing(entry))
        }
        sources |= {ref: Subject.of(ref) for ref in builds.values()}
        traced = traced and not admitted.isdisjoint(builds)
    gap = None if traced else f"no build is admitted for {claim.source_of}, so its source is not established"
    return list(sources.values()), gap


def _fitting_no_requirement(case: Case, claim: Claim, items: list[Item], placed: set[str]) -> list[Finding]:
    findings = []
    for item in items:
        if item.entry.id in placed or not (item.names_claim or item.bindings):
            continue
        if item.evidence.polarity == "refutes" or refuting_binding(case, item):
            how = describe(item.evidence.provenance.capture_method)
            why = f"it names this claim, and came from {how}"
            findings.append(weigh_refutation(case, item, claim.settings, why=why).finding)
        elif not all(each.rule for each in claim.requirements) or not claim.requirements:
            asked = " or ".join(dict.fromkeys(each.type for each in claim.requirements)) or "no evidence of its own"
            unasked = Objection("wrong-method", f"its type is {item.evidence.type}, and the claim asks for {asked}")
            findings.append(finding(case, item, "supports", case.standing.distrust_item(item) or unasked))
    return findings


def _passed_on_retry(result: RequirementResult) -> bool:
    return result.attempt > 1 and result.status is Status.SUCCESS_VERIFIED


def _is_missing(result: RequirementResult) -> bool:
    lacking = not result.optional and result.supporters < result.threshold
    return lacking and not any(each.refutes for each in result.evidence)


def _one_each(findings: Iterable[Finding]) -> list[Finding]:
    """An item may meet several requirements. The claim shows the weighing that matters most."""
    chosen: dict[str, Finding] = {}
    for each in findings:
        chosen[each.id] = max(chosen.get(each.id, each), each, key=lambda one: (one.refutes, one.supports))
    return list(chosen.values())
