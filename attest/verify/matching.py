"""What is this item to this requirement: a refutation, support, or nothing? See "Items" in docs/judging.md."""

from msgspec import Struct

from attest.model.collectors import parameters as methods
from attest.model.contract.cel import ConditionError, holds, variables_of
from attest.model.contract.types import Requirement
from attest.model.results.verdict import Finding
from attest.model.statements.predicates import CaptureMethod, Evidence
from attest.model.statements.subject import Subject
from attest.verify.admission import AdmissionChecks
from attest.verify.context import JudgingContext
from attest.verify.entry_index import Binding, EvidenceItem, Exclusion
from attest.verify.findings import make_finding
from attest.verify.refutations import is_refutation, refuting_binding, weigh_refutation


class WeighedItem(Struct, frozen=True):
    """An item with what one requirement made of it."""

    item: EvidenceItem
    finding: Finding
    # True if a binding holds it against the claim. No retry answers that.
    refuted_by_binding: bool = False
    # For support, the principal that it counts for towards a threshold.
    counts_for: str | None = None


class _UnmetCondition(Struct, frozen=True):
    """Why facts do not meet `schema` or `expect`. `is_error` means that the condition could not be evaluated."""

    why: str
    is_error: bool = False


class RequirementMatcher:
    """Weighs items about one subject against one requirement."""

    def __init__(self, context: JudgingContext, requirement: Requirement, subject: Subject) -> None:
        self._context = context
        self._requirement = requirement
        self._subject = subject
        self._checks = AdmissionChecks(context, requirement, subject)

    def weigh(self, item: EvidenceItem) -> WeighedItem | None:
        """Returns how an item counts, or None if it has nothing to do with this requirement."""
        evidence = item.evidence
        collector = self._requirement.collect
        actual = evidence.provenance.capture_method
        wanted = self._collector_spellings(evidence)
        is_same_attempt = any(methods.same_attempt(actual, method) for method in wanted)
        is_collector_attempt = is_same_attempt and item.is_about_subject

        # A requirement weighs what names its claim, and every attempt of its own collector.
        if not (item.names_claim or is_collector_attempt):
            return None

        # 1. Bad news belongs here if it is an attempt of the collector or, with no collector, has the right type.
        if is_refutation(self._context, item):
            fits = is_same_attempt if collector else self._has_type(evidence)
            return self._as_refutation(item, is_collector_attempt) if fits else None

        return self._weigh_good_news(item, wanted, is_collector_attempt)

    def _weigh_good_news(
        self, item: EvidenceItem, wanted: list[CaptureMethod], is_collector_attempt: bool
    ) -> WeighedItem | None:
        evidence = item.evidence
        collector = self._requirement.collect
        is_same_method = any(methods.same_method(evidence.provenance.capture_method, method) for method in wanted)

        # 2. It must have the right type. The contract may give its collector's evidence a name of its own.
        is_named_by_contract = is_same_method and collector is not None and collector.stands_for(self._requirement.type)
        if not (self._has_type(evidence) or is_named_by_contract):
            return None

        # 3. Facts that do not meet `schema` and `expect` make it a refutation.
        if is_same_method or collector is None:
            unmet = self._unmet_condition(evidence)
            if unmet is not None:
                return self._as_refutation(item, is_collector_attempt, why=unmet.why, error=unmet.is_error)

        # 4. If it names the claim, it is support.
        return self._as_support(item) if item.names_claim else None

    def _has_type(self, evidence: Evidence) -> bool:
        return self._requirement.type in (evidence.type, *evidence.provides)

    def _collector_spellings(self, evidence: Evidence) -> list[CaptureMethod]:
        """Returns the collector as the question fills its placeholders, and as the item's own scope does.

        Without the second, leaving out a `--scope` would hide bad news.
        """
        spellings = []
        if self._checks.wanted_method is not None:
            spellings.append(self._checks.wanted_method)
        collector = self._requirement.collect
        placeholders = collector.scope_keys if collector else []
        if collector and placeholders and all(key in evidence.scope for key in placeholders):
            spellings.append(collector.filled(evidence.scope).captured())
        return spellings

    def _unmet_condition(self, evidence: Evidence) -> _UnmetCondition | None:
        return self._unmet_schema(evidence) or self._unmet_expectation(evidence)

    def _unmet_schema(self, evidence: Evidence) -> _UnmetCondition | None:
        schema = self._requirement.schema
        if schema is None:
            return None
        from attest.model.contract.facts_schema import violation

        try:
            why = violation(schema, evidence.facts)
        except ConditionError as problem:
            return _UnmetCondition(f"the schema cannot be evaluated: {problem}", is_error=True)
        return None if why is None else _UnmetCondition(why)

    def _unmet_expectation(self, evidence: Evidence) -> _UnmetCondition | None:
        expect = self._requirement.expect
        if expect is None:
            return None
        try:
            is_met = holds(expect, variables_of(evidence.facts, evidence.scope, evidence.source, self._subject))
        except ConditionError as problem:
            return _UnmetCondition(f"`{expect}` cannot be evaluated: {problem}", is_error=True)
        return None if is_met else _UnmetCondition(f"`{expect}` is false")

    def _as_refutation(
        self, item: EvidenceItem, is_collector_attempt: bool, *, why: str | None = None, error: bool = False
    ) -> WeighedItem:
        settings = self._requirement.settings
        finding = weigh_refutation(
            self._context, item, settings, is_collector_attempt=is_collector_attempt, why=why, error=error
        )
        return WeighedItem(item, finding, refuted_by_binding=refuting_binding(self._context, item) is not None)

    def _as_support(self, item: EvidenceItem) -> WeighedItem:
        """Admits an item by any one route to the claim: listing it (None), or a supporting binding."""
        index = self._context.index
        routes: list[Binding | None] = [None] if item.lists_claim else []
        routes += [binding for binding in item.bindings if not binding.refutes]
        if not routes:
            # Only refuting bindings name the claim, and they have been cleared.
            void = Exclusion("revoked", "its binding is void")
            why_void = index.why_cleared(item.bindings[0].entry) or index.why_item_distrusted(item) or void
            return WeighedItem(item, make_finding(self._context, item, "supports", why_void))

        route, exclusion = self._best_route(item, routes)
        # Whoever approved one claim has not approved another that someone else ties the approval to.
        principal = index.signer(route.entry) if route and item.evidence.claims else index.author(item)
        finding = make_finding(self._context, item, "supports", exclusion, via=route)
        return WeighedItem(item, finding, counts_for=principal.name if principal else None)

    def _best_route(self, item: EvidenceItem, routes: list[Binding | None]) -> tuple[Binding | None, Exclusion | None]:
        """Returns the first route that passes every check, or else the first route and why it fails."""
        exclusions = []
        for route in routes:
            exclusion = self._checks.why_excluded(item, route)
            if exclusion is None:
                return route, None
            exclusions.append(exclusion)
        return routes[0], exclusions[0]
