"""A judge's scores. They are read from the log, can only lower a result, and are never evidence."""

import hashlib
from collections.abc import Sequence

from msgspec import structs

from attest.model.contract.types import Claim, Judge, Requirement
from attest.model.results.verdict import RequirementResult, Score
from attest.model.statements.predicates import ClaimList, Evaluation, Evidence
from attest.model.statements.subject import Subject, short
from attest.model.vocabulary import Status, worst
from attest.verify.admission import Case
from attest.verify.integrity import VerifiedEntry
from attest.wire import strictjson


def shown_to_judge(evidence: Evidence) -> dict[str, object]:
    if evidence.type != "document_span":
        return {"type": evidence.type, "facts": evidence.facts}
    return {
        name: evidence.facts[name]
        for name in ("quote", "sentence", "heading", "headers", "footnotes")
        if evidence.facts.get(name)
    }


def basis_of(claim: Claim, evidence: Sequence[Evidence]) -> str:
    """By content, so that quoting the same sentence again, or more of it, does not earn another throw of the dice."""
    shown = (shown_to_judge(each) for each in evidence)
    items = sorted({strictjson.encode({**each, "quote": None} if "sentence" in each else each) for each in shown})
    return hashlib.sha256(b"\n".join([strictjson.encode([claim.says or claim.id, claim.covers]), *items])).hexdigest()


def with_scores(case: Case, claim: Claim, requirement: Requirement, result: RequirementResult) -> RequirementResult:
    judge, subject, standing = requirement.judge, result.subject, case.standing
    support = [standing.entry(each.id) for each in result.evidence if each.supports]
    if judge is None or subject is None or not support:
        return result
    basis = basis_of(claim, [each.predicate for each in support if isinstance(each.predicate, Evidence)])
    bias = _bias(case, judge, claim, subject, support)
    scores = []
    for entry, said in standing.about(subject.ref, Evaluation):
        if said.basis == basis or said.claim == claim.id:
            why = "it is of other evidence" if said.basis != basis else _set_aside(case, judge, entry, said, bias)
            scores.append(
                Score(entry.id, said.score, said.reason, said.model, standing.signer_name(entry), why is None, why)
            )
    passing = {each.score >= judge.min for each in scores if each.counts}
    if False not in passing:
        status = Status.SUCCESS_VERIFIED if passing else requirement.settings.on_missing
    else:
        status = (
            Status.INCONCLUSIVE if True in passing and requirement.settings.on_conflict != "refute" else Status.FAILED
        )
    unscored = None if passing else bias or f"{judge.principal} has not scored this evidence"
    return structs.replace(
        result, status=worst((result.status, status)), scores=scores, unscored=unscored, basis=None if bias else basis
    )


def _set_aside(case: Case, judge: Judge, entry: VerifiedEntry, said: Evaluation, bias: str | None) -> str | None:
    """A low score is bad news, whoever gave it."""
    standing = case.standing
    if said.score < judge.min:
        clearing = standing.clearing(entry)
        return clearing.detail if clearing else None
    if objection := standing.distrust(entry):
        return objection.detail
    return bias if standing.signer_name(entry) == judge.principal else f"it is not by {judge.principal}"


def _bias(case: Case, judge: Judge, claim: Claim, subject: Subject, support: list[VerifiedEntry]) -> str | None:
    standing, name = case.standing, judge.principal
    principal, start = standing.trust.principals.get(name), standing.start(case.question.run)
    if principal is None:
        return f"the judge '{name}' is not in the trust file"
    if principal.role == "agent" or (start and start[1].actor == name):
        return f"{name} is the actor, and cannot be its own judge"
    bindings = (each.entry for item in standing.items(claim.id, subject.ref) for each in item.bindings)
    for entry in (*support, *bindings, *(entry for entry, _ in standing.about(subject.ref, ClaimList))):
        if standing.signer_name(entry) == name:
            return f"{name} signed {short(entry.id)}, and cannot be its own judge"
    return None
