"""A claim is the worst of its requirements, the claims that it requires, and whatever else refutes it.

This is the section "Claims" of docs/judging.md.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from attest.model.collectors.parameters import describe
from attest.model.contract.types import Claim
from attest.model.results.verdict import ClaimResult, Finding, RequirementResult
from attest.model.statements.predicates import Evidence
from attest.model.statements.subject import Subject
from attest.model.vocabulary import Status, worst
from attest.verify.conduct.rules import RuleChecker
from attest.verify.context import JudgingContext
from attest.verify.entry_index import EvidenceItem, Exclusion
from attest.verify.findings import make_finding
from attest.verify.refutations import is_refutation, weigh_refutation
from attest.verify.requirements import judge_requirement, status_when_refuted


class JudgedClaim(Struct, frozen=True):
    """A claim's result, and the subjects that it was judged on."""

    result: ClaimResult
    subjects: list[Subject]


class _ClaimTally:
    """What the steps of `judge_claim` have found so far."""

    def __init__(self) -> None:
        self.requirements: list[RequirementResult] = []
        # Findings about items that name the claim, and fit none of its requirements.
        self.unmatched: list[Finding] = []
        # The statuses that bear on the claim besides those of its requirements.
        self.other_statuses: list[Status] = []
        self.notes: list[str] = []


def judge_claim(
    context: JudgingContext, claim: Claim, earlier: Mapping[str, JudgedClaim], rule_checker: RuleChecker
) -> JudgedClaim:
    """Judges one claim. `earlier` holds, by id, every claim that this one depends on."""
    tally = _ClaimTally()

    # 1. The claims that it requires.
    for required_id in claim.requires:
        status = earlier[required_id].result.status
        tally.other_statuses.append(status)
        if status is not Status.SUCCESS_VERIFIED:
            tally.notes.append(f"it requires {required_id}, which is {status}")

    # 2. Its evidence, for every subject that it must hold for. With none, each requirement shows as missing.
    subjects, why_subjects_unknown = _subjects_of(context, claim, earlier)
    for subject in subjects:
        _judge_evidence(context, claim, subject, tally)
    if not subjects:
        _judge_evidence(context, claim, None, tally)

    # 3. Its rules of conduct.
    for position, requirement in enumerate(claim.requirements):
        if requirement.rule:
            result, notes = rule_checker.judge(requirement, position)
            tally.requirements.append(result)
            tally.notes += [note for note in notes if note not in tally.notes]

    # 4. If we cannot tell all that it is about, it cannot be verified.
    if why_subjects_unknown is not None:
        tally.other_statuses.append(claim.settings.on_missing)
        tally.notes.append(why_subjects_unknown)

    return JudgedClaim(_result_of(claim, tally), subjects)


def _judge_evidence(context: JudgingContext, claim: Claim, subject: Subject | None, tally: _ClaimTally) -> None:
    """Adds to the tally each requirement's result for one subject, and the items that fit none of them."""
    items = context.index.items(claim.id, subject.ref) if subject else []
    if claim.covers is not None:
        # An answer has many claims and many spans, and no collector through which one could meet another's.
        items = [item for item in items if item.names_claim]
    findings: list[Finding] = []
    for position, requirement in enumerate(claim.requirements):
        if not requirement.rule:
            result = judge_requirement(context, claim, position, subject, items)
            tally.requirements.append(result)
            findings += result.evidence

    unmatched = _weigh_unmatched(context, claim, items, matched_ids={finding.id for finding in findings})
    tally.unmatched += unmatched
    if any(finding.refutes for finding in unmatched):
        supported = any(finding.supports for finding in findings)
        tally.other_statuses.append(status_when_refuted(supported=supported, on_conflict=claim.settings.on_conflict))


def _weigh_unmatched(
    context: JudgingContext, claim: Claim, items: list[EvidenceItem], matched_ids: set[str]
) -> list[Finding]:
    """Weighs the items that name the claim and fit no requirement. Such bad news counts, and such good news never."""
    has_only_rules = bool(claim.requirements) and all(requirement.rule for requirement in claim.requirements)
    findings = []
    for item in items:
        if item.entry.id in matched_ids or not item.names_claim:
            continue
        if is_refutation(context, item):
            why = f"it names this claim, and came from {describe(item.evidence.provenance.capture_method)}"
            findings.append(weigh_refutation(context, item, claim.settings, why=why))
        elif not has_only_rules:
            exclusion = context.index.why_item_distrusted(item) or _wrong_type(claim, item)
            findings.append(make_finding(context, item, "supports", exclusion))
    return findings


def _wrong_type(claim: Claim, item: EvidenceItem) -> Exclusion:
    types = dict.fromkeys(requirement.type for requirement in claim.requirements)
    wanted = " or ".join(types) or "no evidence of its own"
    return Exclusion("wrong-method", f"its type is {item.evidence.type}, and the claim asks for {wanted}")


def _subjects_of(
    context: JudgingContext, claim: Claim, earlier: Mapping[str, JudgedClaim]
) -> tuple[list[Subject], str | None]:
    """Returns what the claim must hold for and, if that cannot be known in full, the reason."""
    if claim.about_run:
        run = context.question.run
        if run is None:
            return [], "it is about a run, and none is named: pass --run"
        return [run], None
    if claim.source_of is None:
        return [context.question.subject], None
    sources, is_established = _sources_of(context, earlier[claim.source_of])
    if is_established:
        return sources, None
    return sources, f"no build is admitted for {claim.source_of}, so its source is not established"


def _sources_of(context: JudgingContext, build_claim: JudgedClaim) -> tuple[list[Subject], bool]:
    """Returns the trees that a claim's subjects were built from, and whether each has a build that was admitted."""
    sources: dict[str, Subject] = {}
    is_established = bool(build_claim.subjects)
    for product in build_claim.subjects:
        if product.is_tree:
            sources[product.ref] = product
            continue
        # Any logged build names a source to answer for, so a build from a failing tree cannot be outvoted.
        source_by_build = _logged_builds(context, product)
        for ref in source_by_build.values():
            sources[ref] = Subject.of(ref)
        if _required_support(build_claim, product).isdisjoint(source_by_build):
            is_established = False
    return list(sources.values()), is_established


def _logged_builds(context: JudgingContext, product: Subject) -> dict[str, str]:
    """Returns the tree that each uncleared build of a product names, by the build's id."""
    builds = {}
    for entry, evidence in context.index.about(product.ref, Evidence):
        built_from = evidence.provenance.built_from
        # No issuer has signed a wrapper's `builtFrom`.
        if built_from and not evidence.wraps_attestation and not context.index.why_cleared(entry):
            builds[entry.id] = built_from
    return builds


def _required_support(claim: JudgedClaim, subject: Subject) -> set[str]:
    """Returns the ids of the admitted support for a claim's required evidence about one subject."""
    ids: set[str] = set()
    for requirement in claim.result.requirements:
        if requirement.subject == subject and not requirement.optional:
            ids.update(finding.id for finding in requirement.evidence if finding.supports)
    return ids


def _result_of(claim: Claim, tally: _ClaimTally) -> ClaimResult:
    results = tally.requirements
    findings = [finding for result in results for finding in result.evidence]
    missing_types = [result.type for result in results if _is_missing(result)]
    return ClaimResult(
        id=claim.id,
        status=worst([*tally.other_statuses, *(result.status for result in results)]),
        missing=list(dict.fromkeys(missing_types)),
        evidence=_one_finding_per_item([*findings, *tally.unmatched]),
        kind=claim.kind,
        says=claim.says,
        requires=list(claim.requires),
        requirements=results,
        notes=[*tally.notes, *_notes_on(results)],
    )


def _notes_on(results: list[RequirementResult]) -> list[str]:
    notes = [result.unscored for result in results if result.unscored]
    for result in results:
        if result.attempt > 1 and result.status is Status.SUCCESS_VERIFIED:
            notes.append(f"{result.type} passed on attempt {result.attempt}")
    return notes


def _is_missing(result: RequirementResult) -> bool:
    lacks_support = not result.optional and result.supporters < result.threshold
    return lacks_support and not any(finding.refutes for finding in result.evidence)


def _one_finding_per_item(findings: Iterable[Finding]) -> list[Finding]:
    """An item may meet several requirements. The claim shows a refutation before support, and that before the rest."""
    chosen: dict[str, Finding] = {}
    for finding in findings:
        earlier = chosen.get(finding.id)
        if earlier is None or (finding.refutes, finding.supports) > (earlier.refutes, earlier.supports):
            chosen[finding.id] = finding
    return list(chosen.values())
