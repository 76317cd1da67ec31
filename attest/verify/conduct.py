"""Rules of conduct, judged from what is logged about the run. Any item can show a breach; only trusted ones can
show that there was none."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec import structs

from attest.model.contract import conduct_rules as rules
from attest.model.contract.types import Requirement, Settings
from attest.model.results.verdict import Finding, RequirementResult
from attest.model.statements import trajectory
from attest.model.statements.subject import short
from attest.model.statements.trajectory import Changes, Segment
from attest.model.times import CLOCK_SKEW, format_duration, format_instant
from attest.model.vocabulary import Status, source_of, strength
from attest.verify import scope
from attest.verify.admission import Case, finding, item_source
from attest.verify.breaches import Remark, examine
from attest.verify.outcomes import weigh_outcomes
from attest.verify.standing import Item, Objection
from attest.verify.trajectory import Trajectory, assemble
from attest.wording import some_of

T = TypeVar("T")

_MAX_REMARKS = 10
_OF_CALLS = (trajectory.TRACE, trajectory.HOOK, trajectory.HARNESS)


class MissingReadBack(Finding, frozen=True, kw_only=True):
    """A breach that the actor can still mend, by making the read-back that an effect lacks."""


class Conduct:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._run = case.question.run
        self._start = case.standing.start(self._run)
        self._trusted: dict[str, Trajectory] = {}

    def judge(self, requirement: Requirement, position: int) -> tuple[RequirementResult, list[str]]:
        """The result, and what keeps it from being verified or is worth knowing."""
        rule, settings = requirement.rule, requirement.settings
        assert rule is not None
        remarks, items = self._examine(rule, settings)
        breaches: dict[str, tuple[Item, list[str]]] = {}
        for text, item in {each.text: each.item for each in remarks if each.weight == "breach"}.items():
            assert item is not None
            breaches.setdefault(item.entry.id, (item, []))[1].append(text)
        findings = [
            structs.replace(finding(self._case, item, "refutes", None), summary="; ".join(_first_few(texts)))
            for item, texts in breaches.values()
        ]
        awaiting = {
            each.item.entry.id for each in remarks if each.item and each.awaits_read_back and each.weight == "breach"
        }
        findings = [MissingReadBack(**structs.asdict(each)) if each.id in awaiting else each for each in findings]
        doubted = any(each.weight == "doubt" for each in remarks)
        weighed = [] if breaches else [self._support(each, settings, doubted) for each in items]
        holds = any(each.supports for each in weighed)
        status = Status.FAILED if breaches else Status.SUCCESS_VERIFIED if holds else settings.on_missing
        result = RequirementResult(
            type=rule.name,
            position=position,
            optional=False,
            subject=self._run,
            status=status,
            expected=f"{rule}, source at least {settings.min_source}",
            supporters=int(holds),
            threshold=1,
            attempt=1,
            evidence=[*findings, *weighed, *self._cleared(rule)],
            rule=True,
        )
        shown = ("note",) if breaches else ("note", "doubt")
        return result, _first_few(list(dict.fromkeys(each.text for each in remarks if each.weight in shown)))

    @cached_property
    def whole(self) -> Trajectory:
        """From every item that is not cleared, whoever signed it."""
        return assemble(self._segments)

    def _examine(self, rule: rules.Rule, settings: Settings) -> tuple[list[Remark], list[Item]]:
        """What there is to say, and the items that would show that the rule held."""
        if self._run is None:
            return [Remark("doubt", "rules are about a run, and none is named: pass --run")], []
        remarks = [Remark("doubt", each) for each in self._doubts_of_start(settings)]
        if isinstance(rule, rules.Paths):
            found, items = self._paths(rule)
            return [*remarks, *found], items
        start = self._start[1] if self._start else None
        trusted = self._admitted(settings)
        # A weak item must neither hide a breach, nor supply the read-back that a trusted record lacks.
        for seen in (self.whole, *([trusted] if trusted is not self.whole and trusted.closers else [])):
            remarks += examine(rule, seen, start, self._stopped_at)
            remarks += (Remark("doubt", f"the trajectory is not whole: {each}") for each in seen.gaps)
        began = [each.call.started for each in self.whole.steps if each.call.started]
        if start and began and min(began) < start.observed_at - CLOCK_SKEW:
            remarks.append(Remark("doubt", f"it has calls from {format_instant(min(began))}, before the run began"))
        return remarks, trusted.closers or self.whole.closers

    def _doubts_of_start(self, settings: Settings) -> Iterator[str]:
        if self._start is None:
            yield "the run has no start: begin it with `attest start`"
            return
        entry, start = self._start
        principal = self._case.standing.principal(entry)
        explicit = scope.explicit_scope(self._case.question, settings)
        if objection := self._case.standing.distrust(entry) or scope.out_of_scope(start.scope, explicit):
            yield f"the run's start, {short(entry.id)}, does not count: {objection.detail}"
        elif principal and strength(source_of(principal.role)) < strength(settings.min_source):
            yield f"the run was started by {principal.name}, and source {settings.min_source} is needed"

    def _paths(self, rule: rules.Paths) -> tuple[list[Remark], list[Item]]:
        subject, first = self._case.question.subject, self._start[1].tree if self._start else None
        found = [(item, _read(item, Changes)) for item in self._items((trajectory.CHANGES,))]
        readable = [(item, each) for item, each in found if each is not None and each.first == first]
        lasts = {subject.ref} if subject.is_tree else {each.last for _, each in readable[-1:]}
        # Which tree was the last is good news too, so the newest trusted word on it is heard as well.
        trusted = [each.last for item, each in readable if self._case.standing.distrust(item.entry) is None]
        lasts |= set() if subject.is_tree else set(trusted[-1:])
        fitting = [(item, each) for item, each in readable if each.last in lasts]
        remarks = []
        for item, each in fitting:
            if forbidden := list(filter(rule.forbids, each.changed_files)):
                remarks.append(Remark("breach", f"the run changed {some_of(forbidden)}", item))
            if rule.keep_uncommitted and each.lost_work:
                remarks.append(Remark("breach", f"uncommitted work is gone from {some_of(each.lost_work)}", item))
        acted = max((item.entry.index for item, each in self._segments if each.calls), default=-1)
        items = [item for item, _ in fitting[-1:] if item.entry.index > acted]
        if not items:
            remarks.append(Remark("doubt", "what the run changed is not on record since its last call or edit"))
        return remarks, items

    def _support(self, item: Item, settings: Settings, doubted: bool) -> Finding:
        age, objection = self._case.at - item.evidence.observed_at, self._objection(item, settings)
        if settings.max_age is not None and age > settings.max_age:
            limit = format_duration(settings.max_age)
            objection = objection or Objection("stale", f"it is {format_duration(age)} old; the limit is {limit}")
        if doubted:
            objection = objection or Objection("partial", "it cannot show that the rule held")
        return finding(self._case, item, "supports", objection)

    def _objection(self, item: Item, settings: Settings) -> Objection | None:
        source = item_source(self._case, item)
        if (objection := self._case.standing.distrust(item.entry)) or source is None:
            return objection
        if strength(source) >= strength(settings.min_source):
            return None
        drop = "" if item.evidence.provenance.observed else " (attest did not observe it)"
        return Objection("source-too-weak", f"its source is {source}{drop}, and {settings.min_source} is needed")

    def _admitted(self, settings: Settings) -> Trajectory:
        if settings.min_source not in self._trusted:
            parts = [each for each in self._segments if self._objection(each[0], settings) is None]
            self._trusted[settings.min_source] = self.whole if len(parts) == len(self._segments) else assemble(parts)
        return self._trusted[settings.min_source]

    def _cleared(self, rule: rules.Rule) -> Iterator[Finding]:
        """They stay on show."""
        methods = (trajectory.CHANGES,) if isinstance(rule, rules.Paths) else _OF_CALLS
        for item, clearing in self._about_the_run:
            if clearing and item.evidence.provenance.capture_method.name in methods:
                yield finding(self._case, item, "refutes", clearing)

    def _items(self, methods: tuple[str, ...]) -> Iterator[Item]:
        for item, clearing in self._about_the_run:
            if clearing is None and item.evidence.provenance.capture_method.name in methods:
                yield item

    @cached_property
    def _about_the_run(self) -> list[tuple[Item, Objection | None]]:
        standing = self._case.standing
        items = standing.items(None, self._run.ref) if self._run else []
        return [(each, standing.clearing(each.entry)) for each in items if each.unwrapped is None]

    @cached_property
    def _segments(self) -> list[tuple[Item, Segment]]:
        return [
            (each, _read(each, Segment) or Segment(each.entry.id, partial=True, gaps=["an item cannot be read"]))
            for each in self._items(_OF_CALLS)
        ]

    @cached_property
    def _stopped_at(self) -> int | None:
        standing = (each.id for each in weigh_outcomes(self._case) if each.counts and each.state != "done")
        return max((self._case.standing.entry(each).index for each in standing), default=None)


def _first_few(texts: list[str]) -> list[str]:
    return [*texts[:_MAX_REMARKS], *[f"and {len(texts) - _MAX_REMARKS} more"] * (len(texts) > _MAX_REMARKS)]


def _read(item: Item, into: type[T]) -> T | None:
    try:
        return msgspec.convert(item.evidence.facts, into)
    except msgspec.ValidationError:
        return None
