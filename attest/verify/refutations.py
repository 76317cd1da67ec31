"""Does this bad news count? Yes, unless an admin cleared it, or it is about another scope, project or base.

Its signer, strength and age are never consulted, and no withdrawal lifts it.
"""

from attest.model.contract.types import EvidenceSettings
from attest.model.statements.subject import Subject
from attest.verify import scope
from attest.verify.attempts import why_no_answer
from attest.verify.context import JudgingContext
from attest.verify.entry_index import Binding, EvidenceItem, Exclusion
from attest.verify.findings import WeighedItem, make_finding
from attest.verify.kept_tests import why_refutation_has_other_base


def is_refutation(context: JudgingContext, item: EvidenceItem) -> bool:
    """True if the item refutes, by its own word or by a binding."""
    return item.evidence.polarity == "refutes" or refuting_binding(context, item) is not None


def refuting_binding(context: JudgingContext, item: EvidenceItem) -> Binding | None:
    """Returns a binding that holds the item against the claim, unless an admin has since cleared either of them."""
    index = context.index
    for binding in item.bindings:
        if not binding.refutes:
            continue
        if not index.why_cleared(binding.entry) and not index.why_cleared(item.entry, after=binding.entry.index):
            return binding
    return None


def weigh_refutation(
    context: JudgingContext,
    item: EvidenceItem,
    subject: Subject,
    settings: EvidenceSettings,
    *,
    is_collector_attempt: bool = False,
    why: str | None = None,
    error: bool = False,
) -> WeighedItem:
    """Weighs an item that tells against a claim.

    `is_collector_attempt` says that it came from the requirement's own collector, and so needs no binding to reach
    the claim. `why` and `error` are as in `make_finding`.
    """
    binding = refuting_binding(context, item)
    if binding is None:
        exclusion = _why_lifted(context, item, is_collector_attempt)
    else:
        exclusion = None
        why = f"bound as a refutation by {context.index.signer_name(binding.entry) or 'an unknown key'}"
    exclusion = (
        exclusion
        or scope.why_other_project(context, item, subject, is_bad_news=True)
        or scope.why_about_another_scope(context, item, settings, names_claim=item.names_claim)
        or why_refutation_has_other_base(context, item, subject)
        or why_no_answer(item)
    )
    binding_id = binding.entry.id if binding else None
    finding = make_finding(context, item, "refutes", exclusion, why=why, error=error, by=binding_id)
    return WeighedItem(item, finding, refuted_by_binding=binding is not None)


def _why_lifted(context: JudgingContext, item: EvidenceItem, is_collector_attempt: bool) -> Exclusion | None:
    """Says why it no longer counts: it was cleared, or it reaches the claim only through bindings that all were."""
    cleared = context.index.why_cleared(item.entry)
    if cleared is not None:
        return cleared
    if item.lists_claim or is_collector_attempt or not item.bindings:
        return None
    clearings = [context.index.why_cleared(binding.entry) for binding in item.bindings]
    return clearings[0] if all(clearings) else None
