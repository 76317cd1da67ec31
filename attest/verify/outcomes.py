"""The actor's own word. `failed` and `blocked` are bad news, and `done` proves nothing."""

from collections import defaultdict

from attest.model.contract.types import EvidenceSettings
from attest.model.results.verdict import OutcomeResult
from attest.model.statements.predicates import Outcome
from attest.model.statements.subject import short_id
from attest.model.vocabulary import Status
from attest.verify import scope
from attest.verify.context import JudgingContext
from attest.verify.integrity import VerifiedEntry


def weigh_outcomes(context: JudgingContext) -> list[OutcomeResult]:
    """Returns each outcome about the question's subject or run, in log order, and whether it counts.

    One counts unless it is cleared, is about another scope, or was taken back by a later outcome of the same key.
    Taking back a failure is good news, so the later outcome must be trusted, and must speak to the same scope.
    """
    index = context.index
    explicit = scope.explicit_scope(context.question, EvidenceSettings())
    # For each key, its later outcomes that can take one back, by which of the question's scope keys they state.
    later_by_signer: dict[str, dict[frozenset[str], VerifiedEntry]] = defaultdict(dict)
    results = []
    for entry, outcome in _newest_first(context):
        other_scope = scope.why_out_of_scope(outcome.scope, explicit)
        exclusion = index.why_cleared(entry) or other_scope
        stated_keys = frozenset(outcome.scope.keys() & explicit.keys())
        later_outcomes = later_by_signer[outcome.signer]
        successors = [later for later_keys, later in later_outcomes.items() if later_keys >= stated_keys]

        why_not_counted = None
        if exclusion is not None:
            why_not_counted = exclusion.detail
        elif successors:
            why_not_counted = f"its signer went on to {short_id(successors[0].id)}"
        results.append(
            OutcomeResult(
                id=entry.id,
                state=outcome.state,
                reason=outcome.reason,
                signer=index.signer_name(entry),
                counts=why_not_counted is None,
                detail=why_not_counted,
            )
        )

        if other_scope is None and index.why_distrusted(entry) is None:
            later_outcomes[stated_keys] = entry
    return list(reversed(results))


def apply_outcomes(status: Status, outcomes: list[OutcomeResult]) -> Status:
    """Returns the verdict's status after the actor's word. `blocked` only explains a result that is not decided."""
    states = {outcome.state for outcome in outcomes if outcome.counts}
    if "failed" in states:
        return Status.FAILED
    if "blocked" in states and status not in (Status.FAILED, Status.SUCCESS_VERIFIED):
        return Status.BLOCKED
    return status


def _newest_first(context: JudgingContext) -> list[tuple[VerifiedEntry, Outcome]]:
    """Returns the outcomes about the question's roots. One that is about both roots is listed once."""
    by_position = {}
    for root in context.question.roots:
        for entry, outcome in context.index.about(root.ref, Outcome):
            by_position[entry.index] = (entry, outcome)
    return [by_position[position] for position in sorted(by_position, reverse=True)]
