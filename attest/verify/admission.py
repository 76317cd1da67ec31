"""May this item count, here and now? Bad news needs only to be logged; good news needs trust."""

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from attest.model.collectors import parameters as methods
from attest.model.contract.cel import ConditionError, holds, variables_of
from attest.model.contract.types import Requirement, Settings
from attest.model.results.verdict import Finding
from attest.model.statements import trajectory
from attest.model.statements.predicates import CaptureMethod, Evidence
from attest.model.statements.question import Question
from attest.model.statements.subject import Subject, short
from attest.model.statements.summary import summarise
from attest.model.times import format_duration, format_instant
from attest.model.trust.types import Principal
from attest.model.vocabulary import Polarity, Source, source_of, strength
from attest.verify import scope
from attest.verify.standing import Binding, Item, Objection, RevocationIndex

if TYPE_CHECKING:
    from attest.verify.issuers import Link


class Case(Struct, frozen=True):
    """Everything that a verdict depends on, but for the contract."""

    standing: RevocationIndex
    question: Question
    at: datetime


class Weighed(Struct, frozen=True):
    """`flipped` marks support that a binding turned into a refutation, which no retry answers. `voice` is the
    principal that support counts for towards a threshold."""

    item: Item
    finding: Finding
    flipped: bool = False
    voice: str | None = None


def wanted_method(requirement: Requirement, question: Question) -> CaptureMethod | None:
    """None if there is no `collect`, or if the question lacks a scope value that it needs."""
    if requirement.collect is None:
        return None
    try:
        return requirement.collect.filled(scope.present_values(question, requirement.settings)).captured()
    except KeyError:
        return None


class RequirementMatcher:
    """Weighs items about one subject against one requirement."""

    def __init__(self, case: Case, requirement: Requirement, subject: Subject) -> None:
        self.case = case
        self.requirement = requirement
        self.settings = requirement.settings
        self.subject = subject
        self.method = wanted_method(requirement, case.question)

    def weigh(self, item: Item) -> Weighed | None:
        """None if the item has nothing to do with this requirement."""
        evidence, collect = item.evidence, self.requirement.collect
        actual = evidence.provenance.capture_method
        fitting = [each for each in (self.method, self._as_it_was_asked(evidence)) if each is not None]
        attempted = any(methods.same_attempt(actual, each) for each in fitting)
        exact = any(methods.same_method(actual, each) for each in fitting)
        typed = self.requirement.type in (evidence.type, *evidence.provides)
        named = item.names_claim or bool(item.bindings)
        collected = attempted and item.direct
        if not (named or collected):
            return None
        if evidence.polarity == "refutes" or refuting_binding(self.case, item):
            fits = attempted if collect else typed
            return weigh_refutation(self.case, item, self.settings, collected=collected) if fits else None
        if exact and collect is not None:
            typed = typed or collect.stands_for(self.requirement.type)
        if not typed:
            return None
        if (exact or collect is None) and (lowered := self._lowered(item, collected)) is not None:
            return lowered
        return self._admit(item) if named else None

    def _as_it_was_asked(self, evidence: Evidence) -> CaptureMethod | None:
        """The collector as the item's own scope fills it, so that leaving out a `--scope` hides no bad news."""
        collect = self.requirement.collect
        if collect is None or not collect.scope_keys or not evidence.scope.keys() >= set(collect.scope_keys):
            return None
        return collect.filled(evidence.scope).captured()

    def _lowered(self, item: Item, collected: bool) -> Weighed | None:
        schema, expect, evidence = self.requirement.schema, self.requirement.expect, item.evidence
        why, error, failing = None, False, "the schema"
        try:
            if schema is not None:
                from attest.model.contract.facts_schema import violation

                why = violation(schema, evidence.facts)
            if why is None and expect is not None:
                failing = f"`{expect}`"
                variables = variables_of(evidence.facts, evidence.scope, evidence.source, self.subject)
                why = None if holds(expect, variables) else f"{failing} is false"
        except ConditionError as problem:
            why, error = f"{failing} cannot be evaluated: {problem}", True
        if why is None:
            return None
        return weigh_refutation(self.case, item, self.settings, collected=collected, why=why, error=error)

    def _admit(self, item: Item) -> Weighed:
        """The item reaches the claim by naming it, or through any one binding."""
        standing = self.case.standing
        routes: list[Binding | None] = [None] if item.names_claim else []
        routes += [each for each in item.bindings if not each.refutes]
        if not routes:
            objection = standing.clearing(item.bindings[0].entry) or standing.distrust_item(item)
            objection = objection or Objection("revoked", "its binding is void")
            return Weighed(item, finding(self.case, item, "supports", objection))
        tried = [(route, self._objection(item, route)) for route in routes]
        route, objection = next((each for each in tried if each[1] is None), tried[0])
        # Whoever approved one claim has not approved another that someone else ties the approval to.
        speaker = standing.principal(route.entry) if route and item.evidence.claims else standing.author(item)
        admitted = finding(self.case, item, "supports", objection, via=route)
        return Weighed(item, admitted, voice=speaker.name if speaker else None)

    def _objection(self, item: Item, via: Binding | None) -> Objection | None:
        return (
            self._signers(item, via)
            or self._strength(item, via)
            or scope.unstated(item.evidence, self.subject, self.case.question, self.settings)
            or self._method(item.evidence)
            or self._age(item)
            or _partial(item.evidence)
            or self.case.standing.revision(item.evidence)
        )

    def _signers(self, item: Item, via: Binding | None) -> Objection | None:
        standing = self.case.standing
        objection = standing.distrust_item(item) or self._not_a_signer(standing.author(item)) or self._unlinked(item)
        if objection is None and via is not None:
            objection = standing.distrust(via.entry) or self._not_a_signer(standing.principal(via.entry))
            if objection is not None:
                return structs.replace(objection, detail=f"its binding {short(via.entry.id)}: {objection.detail}")
        return objection

    def _not_a_signer(self, principal: Principal | None) -> Objection | None:
        signers = self.requirement.signers
        if principal is None or not signers or principal.name in signers:
            return None
        return Objection("untrusted-signer", f"{principal.name} is not among {', '.join(signers)}")

    def _unlinked(self, item: Item) -> Objection | None:
        found = _link(self.case, item, self.subject.ref)
        if found is not None and not found.holds:
            return Objection("untrusted-signer", "what its issuer signed is about something else")
        return self.case.standing.distrust(item.entry) if found is not None and found.by_wrapper else None

    def _strength(self, item: Item, via: Binding | None) -> Objection | None:
        source, floor = item_source(self.case, item, via), self.settings.min_source
        found, wrapper = _link(self.case, item, self.subject.ref), self.case.standing.principal(item.entry)
        if found and found.by_wrapper and wrapper and strength(source_of(wrapper.role)) < strength(floor):
            why = f"only {wrapper.name} says that its issuer's digest is this subject's; name the file with --subject"
            return Objection("source-too-weak", why)
        if source is not None and strength(source) >= strength(floor):
            return None
        drop = "" if item.evidence.provenance.observed or item.unwrapped else " (attest did not observe it)"
        return Objection("source-too-weak", f"its source is {source}{drop}, and {floor} is needed")

    def _method(self, evidence: Evidence) -> Objection | None:
        actual, collect = evidence.provenance.capture_method, self.requirement.collect
        if collect is None:
            return None
        if self.method is None:
            return Objection("wrong-method", f"the contract's collector needs --scope {collect.scope_keys[0]}=VALUE")
        if methods.same_method(actual, self.method) and methods.as_strict(actual, self.method):
            return None
        return Objection(
            "wrong-method", f"it came from {methods.describe(actual)}, not {methods.describe(self.method)}"
        )

    def _age(self, item: Item) -> Objection | None:
        evidence, at, max_age = item.evidence, self.case.at, self.settings.max_age
        if max_age is not None and item.unwrapped and item.unwrapped.time is None:
            return Objection("stale", "its issuer gives it no time, so it cannot be shown to be fresh")
        age = at - evidence.observed_at
        if max_age is not None and age > max_age:
            return Objection("stale", f"it is {format_duration(age)} old; the limit is {format_duration(max_age)}")
        if evidence.expires_at is not None and evidence.expires_at <= at:
            return Objection("stale", f"it expired at {format_instant(evidence.expires_at)}")
        starts = max(evidence.observed_at, evidence.valid_at or evidence.observed_at)
        if starts > at:
            return Objection("not-yet-valid", f"it holds only from {format_instant(starts)}")
        return None


def _partial(evidence: Evidence) -> Objection | None:
    """A condition such as "no such call" would hold of any piece of a trajectory."""
    name = evidence.provenance.capture_method.name
    whole = name == trajectory.TRACE and evidence.facts.get("partial") is False
    if whole or name not in (trajectory.TRACE, trajectory.HOOK, trajectory.HARNESS):
        return None
    return Objection("partial", "it is only a part of what the actor did")


def _link(case: Case, item: Item, ref: str) -> "Link | None":
    if item.unwrapped is None or not isinstance(item.entry.predicate, Evidence):
        return None
    from attest.verify.issuers import link

    asked = case.question
    return link(item.unwrapped, item.entry.predicate, ref, asked.digests if ref == asked.subject.ref else {})


def refuting_binding(case: Case, item: Item) -> Binding | None:
    """A binding that holds the item against the claim, unless an admin has since cleared either of them."""
    clearing = case.standing.clearing
    for binding in item.bindings:
        if binding.refutes and not (clearing(binding.entry) or clearing(item.entry, after=binding.entry.index)):
            return binding
    return None


def weigh_refutation(
    case: Case, item: Item, settings: Settings, *, collected: bool = False, why: str | None = None, error: bool = False
) -> Weighed:
    """Signer, strength, age and withdrawals are not consulted: only a clearing or another scope lifts it."""
    standing = case.standing
    flip = refuting_binding(case, item)
    objection = None
    if flip is not None:
        why = f"bound as a refutation by {standing.signer_name(flip.entry) or 'an unknown key'}"
    else:
        objection = standing.clearing(item.entry)
        if objection is None and item.bindings and not (item.names_claim or collected):
            lifted = [standing.clearing(binding.entry) for binding in item.bindings]
            objection = lifted[0] if all(lifted) else None
    explicit = scope.explicit_scope(case.question, settings)
    objection = objection or scope.out_of_scope(scope.stated_scope(item.evidence, explicit), explicit)
    by = flip.entry.id if flip else None
    return Weighed(item, finding(case, item, "refutes", objection, why=why, error=error, by=by), flip is not None)


def item_source(case: Case, item: Item, via: Binding | None = None) -> Source | None:
    """None for an unknown signer. Through a binding, the weaker of the two signers."""
    signer = case.standing.author(item)
    if signer is None:
        return None
    source = source_of(signer.role, observed=item.evidence.provenance.observed or item.unwrapped is not None)
    if via is None:
        return source
    binder = case.standing.principal(via.entry)
    return min(source, source_of(binder.role), key=strength) if binder else None


def finding(
    case: Case,
    item: Item,
    polarity: Polarity,
    objection: Objection | None,
    *,
    via: Binding | None = None,
    why: str | None = None,
    error: bool = False,
    by: str | None = None,
) -> Finding:
    author = case.standing.author(item)
    return Finding(
        id=item.entry.id,
        polarity=polarity,
        source=item_source(case, item, via),
        state=objection.state if objection else "admitted",
        reason=objection.reason if objection else None,
        signer=author.name if author else None,
        summary=summarise(item.evidence, item.entry.subjects[0]),
        detail="; ".join(filter(None, (why, objection.detail if objection else None))) or None,
        error=error,
        by=objection.by if objection else by,
    )
