"""From a claim's `rules:` to the rules."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NoReturn

from attest.errors import AttestError
from attest.model.collectors.spellings import Names, listed
from attest.model.contract import conduct_rules as rules
from attest.model.contract.syntax import BudgetSpec, Calls, CallSpec, PathsSpec, RulesSpec, ToolsSpec
from attest.model.times import parse_duration
from attest.model.yaml.typed import Place


def load_rules(spec: RulesSpec, claim: Place, at: Callable[[Place], AbstractContextManager[None]]) -> list[rules.Rule]:
    """`at` gives an error its place."""
    found: list[rules.Rule] = []
    for name in RulesSpec.__struct_fields__:
        with at((*claim, "rules", name)):
            found += [] if getattr(spec, name) in (None, False) else [_rule(spec, name)]
    return found


def _rule(spec: RulesSpec, name: str) -> rules.Rule:
    match name, getattr(spec, name):
        case "tools", written:
            return _tools(written)
        case "paths", written:
            return _paths(written)
        case "inputs", written:
            return rules.Inputs(_patterns(written) or _nothing(name))
        case "effects", _:
            return rules.Effects(_effects(spec) or _nothing(name))
        case "recovery", written:
            return rules.Recovery(() if written is True else _calls(written.by), _effects(spec))
    return _budget(getattr(spec, name))


def _effects(spec: RulesSpec) -> tuple[rules.Effect, ...]:
    return tuple(
        rules.Effect(_call(each.call), listed(each.per), each.idempotency_key, _calls(each.read_back))
        for each in spec.effects or ()
    )


def _tools(spec: ToolsSpec) -> rules.Tools:
    if spec.allow is None and not spec.deny:
        _nothing("tools")
    return rules.Tools(None if spec.allow is None else _calls(spec.allow), _calls(spec.deny), spec.refused == "fail")


def _paths(spec: PathsSpec) -> rules.Paths:
    if spec.may_change is None and not (spec.must_not_change or spec.keep_uncommitted):
        _nothing("paths")
    allowed = None if spec.may_change is None else _patterns(spec.may_change)
    return rules.Paths(allowed, _patterns(spec.must_not_change), spec.keep_uncommitted)


def _budget(spec: BudgetSpec) -> rules.Budget:
    limits = {
        "calls": spec.calls,
        "seconds": None if spec.time is None else parse_duration(spec.time).total_seconds(),
        "tokens": spec.tokens,
        "cost_usd": spec.cost_usd,
    }
    stated = {measure: each for measure, each in limits.items() if each is not None}
    return rules.Budget(stated or _nothing("budget"))


def _calls(spec: Calls) -> tuple[rules.CallPattern, ...]:
    return tuple(map(_call, [spec] if isinstance(spec, str) else spec))


def _call(spec: str | CallSpec) -> rules.CallPattern:
    spec = CallSpec(spec) if isinstance(spec, str) else spec
    # Such a name would match no call, and so deny none.
    if not spec.tool or re.search(r"[(),|]", spec.tool):
        hint = "name one tool, with * as a wildcard; for its arguments write {tool: Bash, args: {command: REGEX}}"
        raise AttestError("bad-contract", f"'{spec.tool}' cannot name a tool", hint)
    for name, pattern in spec.args.items():
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise AttestError("bad-contract", f"bad pattern for '{name}': {error}", "use Python's re syntax") from None
    return rules.CallPattern(spec.tool, spec.args)


def _patterns(names: Names) -> tuple[str, ...]:
    for each in listed(names):
        if not each.strip("!/ ") or re.match(r"!?(\.\.?/|~|#)|.*(\n|\{.*,.*\}|\\[^*?\[#! ])", each):
            hint = "write it as in .gitignore, from the top of the repository, such as /config.yaml or src/"
            raise AttestError("bad-contract", f"the pattern '{each}' would match no path", hint)
    return listed(names)


def _nothing(rule: str) -> NoReturn:
    raise AttestError("bad-contract", f"the rule '{rule}' demands nothing", "fill it in, or remove it")
