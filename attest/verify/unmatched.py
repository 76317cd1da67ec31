"""Items that name a claim and fit none of its requirements. Such bad news counts, and such good news never does."""

from functools import cached_property

from attest.model.collectors.parameters import describe, method_key
from attest.model.contract.types import Claim
from attest.model.results.verdict import Finding
from attest.model.statements.subject import Subject
from attest.verify import scope
from attest.verify.admission import why_not_whole
from attest.verify.context import JudgingContext
from attest.verify.entry_index import EvidenceItem, Exclusion
from attest.verify.findings import WeighedItem, make_finding
from attest.verify.refutations import is_refutation, weigh_refutation
from attest.verify.retries import PassIndex, as_answered, may_be_answered


class UnmatchedItems:
    """Weighs such items, from among all of a claim's items about one subject."""

    def __init__(self, context: JudgingContext, claim: Claim, subject: Subject, items: list[EvidenceItem]) -> None:
        self._context = scope.without_matrix_keys(context, claim.requirements)
        self._claim = claim
        self._subject = subject
        self._items = items

    def weigh(self, matched_ids: set[str]) -> list[Finding]:
        """Returns a finding for each item that names the claim, apart from those that a requirement has weighed."""
        requirements = self._claim.requirements
        has_only_rules = bool(requirements) and all(requirement.rule for requirement in requirements)
        findings = []
        for item in self._items:
            if item.entry.id in matched_ids or not item.names_claim:
                continue
            if is_refutation(self._context, item):
                findings.append(self._weigh_bad_news(item))
            elif not has_only_rules and not item.is_about_source:
                exclusion = self._context.index.why_item_distrusted(item) or self._wrong_type(item)
                findings.append(make_finding(self._context, item, "supports", exclusion))
        return findings

    def _weigh_bad_news(self, item: EvidenceItem) -> Finding:
        settings = self._claim.settings
        why = f"it names this claim, and came from {describe(item.evidence.provenance.capture_method)}"
        failure = weigh_refutation(self._context, item, self._subject, settings, why=why)
        if failure.finding.reason == "could-not-look":
            # No pass of a mistyped command can ever follow, and it has hidden nothing.
            unasked = Exclusion("wrong-method", "the claim does not ask for it")
            return make_finding(self._context, item, "refutes", unasked, why=why)
        # A typed refutation cannot be tried again, so nothing answers it.
        can_be_retried = item.is_attempt or (item.is_command and self._context.rules.own_command_retry)
        if can_be_retried and may_be_answered(failure, settings.on_conflict):
            retry = self._passes.answer_to(failure)
            if retry is not None:
                return as_answered(failure, retry)
        return failure.finding

    @cached_property
    def _passes(self) -> PassIndex:
        passes = [
            WeighedItem(item, make_finding(self._context, item, "supports", None))
            for item in self._items
            if self._is_trusted_pass(item)
        ]
        return PassIndex(
            passes, lambda item: method_key(item.evidence.provenance.capture_method), same_place=True, same_signer=False
        )

    def _is_trusted_pass(self, item: EvidenceItem) -> bool:
        context = self._context
        if not item.evidence.provenance.observed or item.unwrapped is not None or is_refutation(context, item):
            return False
        return not (
            context.index.why_item_distrusted(item)
            or why_not_whole(context, item)
            or scope.why_other_project(context, item, self._subject, is_bad_news=False)
            or scope.why_about_another_scope(context, item, self._claim.settings, names_claim=True)
        )

    def _wrong_type(self, item: EvidenceItem) -> Exclusion:
        types = dict.fromkeys(requirement.type for requirement in self._claim.requirements)
        wanted = " or ".join(types) or "no evidence of its own"
        return Exclusion("wrong-method", f"its type is {item.evidence.type}, and the claim asks for {wanted}")
