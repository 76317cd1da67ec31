"""`check`'s last step: has each judge score the evidence that it has not scored yet, and logs the scores."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import structs

from attest.collect.model_judge import JudgePlace, ask_judge
from attest.collect.tree.diff import PATCH
from attest.errors import AttestError
from attest.model.collectors.command import ISOLATIONS, Isolation, RunMethod
from attest.model.collectors.tree import DiffMethod
from attest.model.contract.types import Claim, Contract, Requirement
from attest.model.results.verdict import ClaimResult, RequirementResult, Verdict
from attest.model.statements.predicates import Evaluation, Evidence
from attest.verify.scores import shown_to_judge
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.verify import Verification

# A longer patch is not sent. A part of it could lack the very lines that matter.
_MAX_PATCH_BYTES = 1 << 20


class _Unscored(NamedTuple):
    """A requirement that has evidence for its judge, and no score that counts."""

    claim: ClaimResult
    result: RequirementResult
    requirement: Requirement


def ask_judges(verification: Verification, isolation: Isolation | None) -> None:
    """Asks for each score that is missing, and logs it under the judge's own key.

    Under `deterministic_first`, a judge is asked only if the contract would hold without judges. One that cannot be
    asked, or gives no score, leaves its requirement unscored. `isolation` is what the caller asks of every command.
    """
    preview = verification.preview()
    all_else_holds = bool(verification.preview(_without_judges(verification.contract)))
    waiting = [] if preview is None else _unscored_in(preview, verification)
    due = [unscored for unscored in waiting if all_else_holds or not unscored.requirement.settings.deterministic_first]
    if len(due) < len(waiting):
        verification.workspace.notify("the judge is asked only once all else holds")
    for number, unscored in enumerate(due, start=1):
        _ask_and_log(verification, unscored, isolation or "none", f"[{number}/{len(due)}]")


def _unscored_in(verdict: Verdict, verification: Verification) -> list[_Unscored]:
    return [
        _Unscored(claim, result, verification.plan.claim(claim.id).requirements[result.position])
        for claim in verdict.claims
        for result in claim.requirements
        if result.unscored and result.basis
    ]


def _ask_and_log(verification: Verification, unscored: _Unscored, isolation: Isolation, counter: str) -> None:
    workspace = verification.workspace
    redact = verification.redactor.text
    claim, result, requirement = unscored
    judge = requirement.judge
    trust = workspace.config.trust()
    assert judge and result.subject and result.basis
    label = f"{counter} {claim.id}: {judge.principal}"
    if not (judge.command or judge.url):
        workspace.notify(f"{label} cannot be asked from here, since the contract gives it no command or url")
        return
    # The key is opened first, so that no score is asked for that could not be logged.
    key = workspace.signer(judge.principal, trust)
    evidence_ids = sorted({finding.id for finding in result.evidence if finding.supports})
    try:
        question = _question(workspace, claim, evidence_ids)
        opinion = ask_judge(judge, question, _place_for(workspace, requirement, isolation))
    except AttestError as error:
        workspace.notify(redact(f"{label} gave no score: {error}"))
        return
    evaluation = Evaluation(
        **key.stamp(),
        claim=claim.id,
        basis=result.basis,
        evidence=evidence_ids,
        score=opinion.score,
        reason=redact(opinion.reason),
        model=redact(opinion.model),
        prompt_digest=opinion.prompt_digest,
        observed_at=datetime.now(UTC),
        scope=verification.scope,
    )
    workspace.writer.submit(key.sign([result.subject], evaluation), trust)
    workspace.notify(f"{label} scores {evaluation.score:g}")


def _place_for(workspace: WorkspaceContext, requirement: Requirement, isolation: Isolation) -> JudgePlace:
    """Isolates a judge as the caller asks, and no less than its requirement's own command. Both run the tree's code."""
    place = JudgePlace(workspace.root, workspace.tree, workspace.private_paths(), isolation)
    command = requirement.collect
    if not isinstance(command, RunMethod):
        return place
    strictest = max(isolation, command.isolation, key=ISOLATIONS.index)
    return structs.replace(place, isolation=strictest, keep=command.keep, network=command.network)


def _question(workspace: WorkspaceContext, claim: ClaimResult, evidence_ids: list[str]) -> dict[str, Any]:
    """Returns what the judge is sent: the claim, the answer's own words for it, and the evidence."""
    predicates = [workspace.writer.find(entry_id).predicate for entry_id in evidence_ids]
    evidence = [_shown(workspace, predicate) for predicate in predicates if isinstance(predicate, Evidence)]
    return {"claim": claim.says or claim.id, "text": claim.covers, "evidence": sorted(evidence, key=str)}


def _shown(workspace: WorkspaceContext, evidence: Evidence) -> dict[str, object]:
    """Returns what the judge sees of one item, which for a diff includes the patch. Raises if that cannot be sent."""
    shown = shown_to_judge(evidence)
    if evidence.provenance.capture_method.name != DiffMethod.kind:
        return shown
    patch = next((snapshot for snapshot in evidence.snapshots if snapshot.name == PATCH), None)
    if patch is None:
        raise AttestError("unknown-snapshot", "the diff was logged without its patch", "collect it again")
    if patch.size > _MAX_PATCH_BYTES:
        message = f"the patch has {patch.size:,} bytes, and a judge is sent at most {_MAX_PATCH_BYTES:,}"
        raise AttestError("too-large", message, "split the change")
    return {**shown, "diff": workspace.snapshots.get(patch.digest).decode(errors="replace")}


def _without_judges(contract: Contract) -> Contract:
    def without_judge(claim: Claim) -> Claim:
        requirements = tuple(structs.replace(requirement, judge=None) for requirement in claim.requirements)
        return structs.replace(claim, requirements=requirements)

    return structs.replace(contract, claims={name: without_judge(claim) for name, claim in contract.claims.items()})
