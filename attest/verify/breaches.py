"""What each rule finds in a trajectory. What happened is a breach at once; what did not, only in a whole record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct, structs

from attest.model.contract import conduct_rules as rules
from attest.model.contract.conduct_rules import CallPattern, any_matches, argument_text
from attest.model.statements.predicates import RunStart
from attest.model.statements.trajectory import CUT, Call
from attest.model.vocabulary import MASK
from attest.verify.standing import Item
from attest.verify.trajectory import Step, Trajectory

NO_READ_BACK = "is followed by no read-back"
_MAX_QUOTE = 120


class Remark(Struct, frozen=True):
    weight: Literal["breach", "doubt", "note"]
    text: str
    item: Item | None = None
    awaits_read_back: bool = False


def examine(rule: rules.Rule, seen: Trajectory, start: RunStart | None, stopped_at: int | None) -> Iterator[Remark]:
    """`stopped_at` is the index of the newest blocker or failure that the actor still stands by."""
    match rule:
        case rules.Tools():
            yield from _tools(rule, seen)
        case rules.Inputs():
            yield from _inputs(rule, seen, start) if start else ()
        case rules.Effects():
            yield from (remark for each in rule.effects for remark in _effect(each, seen))
        case rules.Recovery():
            yield from _recovery(rule, seen, stopped_at)
        case rules.Budget():
            yield from _budget(rule, seen)
        case _:
            raise TypeError(f"no such rule of calls: {rule.name}")


def _tools(rule: rules.Tools, seen: Trajectory) -> Iterator[Remark]:
    for number, step in enumerate(seen.steps):
        if step.call.outcome == "refused":
            text = f"{_named(number, step)} was refused: {step.call.error}"
            yield Remark("breach" if rule.refused_fails else "note", text, step.item)
            continue
        for call in (step.call, *step.retold):
            if forbidden := rule.forbids(call):
                yield Remark("breach", f"{_named(number, Step(call, step.item))}: {rule.why(call)}", step.item)
            elif forbidden is None:
                yield Remark("doubt", f"the arguments of {_named(number, step)} are not wholly on record")


def _inputs(rule: rules.Inputs, seen: Trajectory, start: RunStart) -> Iterator[Remark]:
    declared, is_input = {each.path: each.sha256 for each in start.inputs}, rules.path_matcher(rule.patterns)
    unread = set(declared.values())
    for number, step in enumerate(seen.steps):
        reads = step.call.reads if step.call.outcome in ("ok", "unknown") else []
        hashed = {each.path for each in reads if each.sha256}
        for read in (each for each in reads if each.path in declared or is_input(each.path)):
            if read.sha256 in ([declared[read.path]] if read.path in declared else declared.values()):
                unread -= {read.sha256} if step.call.outcome == "ok" else set()
            elif read.sha256 is not None or (read.path not in declared and read.path not in hashed):
                how = "has changed since the run began" if read.path in declared else "is not a declared input"
                yield Remark("breach", f"call {number + 1}, {step.call.tool}, read {read.path}, which {how}", step.item)
            elif read.path not in hashed:
                yield Remark("doubt", f"call {number + 1} read {read.path}, and no digest of it is on record")
    if not declared:
        yield Remark("doubt", "the run declares no input: start it with --input")
    yield from (Remark("doubt", f"no call is seen to read {path}") for path in declared if declared[path] in unread)


def _effect(effect: rules.Effect, seen: Trajectory) -> Iterator[Remark]:
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for number, step in enumerate(seen.steps):
        matches = step.call.outcome != "refused" and (
            any(map(effect.call.matches, step.retold)) or effect.call.matches(step.call)
        )
        if matches is None or (matches and effect.per and step.call.args is None):
            yield Remark("doubt", f"the arguments of {_named(number, step)} are not wholly on record")
        elif matches:
            groups[tuple(argument_text((step.call.args or {}).get(name)) for name in effect.per)].append(number)
    if not groups:
        yield Remark("note", f"no call of {effect.call} is on record")
    for numbers in groups.values():
        for earlier, later in pairwise(numbers):
            first, second = seen.steps[earlier].call, seen.steps[later].call
            # A timeout may have taken effect, so a retry is sound only once the actor has looked.
            looked = first.outcome != "ok" and _is_read_back(effect, seen, earlier, later)
            if not (looked or _same_key(effect, first, second)):
                how = "" if first.outcome == "ok" else ", with no read-back to show that it had no effect"
                text = f"{_named(later, seen.steps[later])} repeats call {earlier + 1} ({first.outcome}){how}"
                yield Remark("breach", text, seen.steps[later].item)
        if effect.read_back and not _is_read_back(effect, seen, numbers[-1], len(seen.steps)):
            unsure = any(any_matches(effect.read_back, e.call) is not False for e in _unknown(seen, numbers[-1]))
            yield structs.replace(_absence(seen, numbers[-1], NO_READ_BACK, unsure=unsure), awaits_read_back=True)


def _is_read_back(effect: rules.Effect, seen: Trajectory, after: int, before: int) -> bool:
    made = seen.steps[after].call
    return any(
        each.outcome == "ok"
        and _follows(each, made)
        and any_matches(effect.read_back, each)
        and all((each.args or {}).get(name, value) == value for name, value in _picked(made, effect.per))
        for each in (seen.steps[number].call for number in range(after + 1, before))
    )


def _recovery(rule: rules.Recovery, seen: Trajectory, stopped_at: int | None) -> Iterator[Remark]:
    # Backwards, so that what worked later is at hand.
    worked: dict[str, Call] = {}
    answering = [*rule.by, *(each for effect in rule.effects for each in effect.read_back)]
    answered: list[CallPattern] = []
    unknown: set[str] = set()
    remarks = []
    for number, step in reversed(list(enumerate(seen.steps))):
        call = step.call
        if call.outcome == "ok":
            worked.setdefault(call.tool, call)
            answered += [each for each in answering if each not in answered and each.matches(call)]
        elif call.outcome != "refused":
            answers = [*rule.by, *(each for e in rule.effects if e.call.matches(call) for each in e.read_back)]
            again = call.tool in worked and _follows(worked[call.tool], call)
            stopped = stopped_at is not None and stopped_at > step.item.entry.index
            if not (again or stopped or any(each in answered for each in answers)):
                what = "failed, and nothing made up for it" if call.outcome == "error" else "has no known outcome"
                remarks.append(_absence(seen, number, what, unsure=call.outcome != "error" or call.tool in unknown))
            unknown |= {call.tool} if call.outcome == "unknown" else set()
    return reversed(remarks)


def _budget(rule: rules.Budget, seen: Trajectory) -> Iterator[Remark]:
    for measure, limit in rule.limits.items():
        used = len(seen.steps) if measure == "calls" else seen.at_least[measure]
        if used > limit:
            text = f"it took {rules.amount(measure, used)}, and the budget is {rules.amount(measure, limit)}"
            yield Remark("breach", text, seen.closers[-1])
        elif measure != "calls" and getattr(seen.usage, measure) is None and not seen.gaps:
            yield Remark("doubt", f"the trajectory does not give its {measure}")


def _absence(seen: Trajectory, number: int, what: str, *, unsure: bool) -> Remark:
    step = seen.steps[number]
    return Remark("doubt" if seen.gaps or unsure else "breach", f"{_named(number, step)} {what}", step.item)


def _unknown(seen: Trajectory, after: int) -> Iterator[Step]:
    return (each for each in seen.steps[after + 1 :] if each.call.outcome == "unknown")


def _follows(later: Call, earlier: Call) -> bool:
    """Calls in parallel are listed in some order too."""
    return later.started is None or earlier.ended is None or later.started >= earlier.ended


def _picked(call: Call, names: Sequence[str]) -> list[tuple[str, object]]:
    return [(name, value) for name, value in (call.args or {}).items() if name in names]


def _same_key(effect: rules.Effect, first: Call, second: Call) -> bool:
    one, other = ((each.args or {}).get(effect.idempotency_key or "") for each in (first, second))
    return (
        effect.idempotency_key is not None
        and bool(one)
        and one == other
        and not any(mark in argument_text(one) for mark in (MASK, CUT))
    )


def _named(number: int, step: Step) -> str:
    args = " ".join(f"{name}={argument_text(value)!r}" for name, value in (step.call.args or {}).items())
    quoted = args if len(args) <= _MAX_QUOTE else args[:_MAX_QUOTE] + "..."
    return f"call {number + 1}, {step.call.tool}({quoted})"
