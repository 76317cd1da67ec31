"""The actor's own word. `failed` and `blocked` are bad news; `done` proves nothing."""

from attest.model.contract.types import Settings
from attest.model.results.verdict import OutcomeResult
from attest.model.statements.predicates import Outcome
from attest.model.statements.subject import short
from attest.model.vocabulary import Status
from attest.verify import scope
from attest.verify.admission import Case
from attest.verify.integrity import VerifiedEntry


def weigh_outcomes(case: Case) -> list[OutcomeResult]:
    standing = case.standing
    explicit = scope.explicit_scope(case.question, Settings())
    found = {
        entry.index: (entry, outcome)
        for root in case.question.roots
        for entry, outcome in standing.about(root.ref, Outcome)
    }
    successors: dict[str, dict[frozenset[str], VerifiedEntry]] = {}
    results = []
    for _, (entry, outcome) in sorted(found.items(), reverse=True):
        elsewhere = scope.out_of_scope(outcome.scope, explicit)
        objection = standing.clearing(entry) or elsewhere
        # Taking back a failure is good news, so it must speak to the same scope, under a good key.
        stated = frozenset(outcome.scope.keys() & explicit.keys())
        later = successors.setdefault(outcome.signer, {})
        successor = next((each for keys, each in later.items() if keys >= stated), None)
        if elsewhere is None and standing.distrust(entry) is None:
            later[stated] = entry
        replaced = f"its signer went on to {short(successor.id)}" if successor else None
        detail = objection.detail if objection else replaced
        results.append(
            OutcomeResult(
                id=entry.id,
                state=outcome.state,
                reason=outcome.reason,
                signer=standing.signer_name(entry),
                counts=detail is None,
                detail=detail,
            )
        )
    return results[::-1]


def with_outcomes(status: Status, outcomes: list[OutcomeResult]) -> Status:
    states = {each.state for each in outcomes if each.counts}
    if "failed" in states:
        return Status.FAILED
    if "blocked" in states and status not in (Status.FAILED, Status.SUCCESS_VERIFIED):
        return Status.BLOCKED
    return status
