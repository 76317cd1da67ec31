"""A contract's rules of conduct. The same tests deny a call beforehand and judge it afterwards."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, ClassVar

from msgspec import Struct

from attest.model.statements.trajectory import CUT, Call
from attest.model.times import format_duration
from attest.wording import some_of


class CallPattern(Struct, frozen=True):
    """`tool` is a glob, and `args` maps an argument's name, or `*` for any, to a regular expression."""

    tool: str
    args: Mapping[str, str] = {}

    def matches(self, call: Call, *, whole: bool = False) -> bool | None:
        """None if the record cannot tell. With `whole`, an expression must match all of its argument."""
        # An agent puts its server's name before an MCP tool's. Only what is allowed must be named in full.
        names = {call.tool} if whole else {call.tool, re.sub(r"(?i)^mcp(__.*__|:(.*:)?)", "", call.tool)}
        if not any(fnmatchcase(each.casefold(), self.tool.casefold()) for each in names):
            return False
        if call.args is None:
            return None if self.args else True
        results = [_argument_matches(call.args, name, pattern, whole) for name, pattern in self.args.items()]
        return False if False in results else None if None in results else True

    def __str__(self) -> str:
        return self.tool + "".join(f" with {name} /{pattern}/" for name, pattern in self.args.items())


def any_matches(patterns: Iterable[CallPattern], call: Call, *, whole: bool = False) -> bool | None:
    return _any([each.matches(call, whole=whole) for each in patterns])


class Rule(Struct, frozen=True):
    name: ClassVar[str]

    def arguments(self) -> list[str]:
        """The names of those that it reads."""
        return []


class Tools(Rule, frozen=True):
    name = "tools"
    allow: tuple[CallPattern, ...] | None
    deny: tuple[CallPattern, ...]
    refused_fails: bool

    def forbids(self, call: Call) -> bool | None:
        allowed = True if self.allow is None else any_matches(self.allow, call, whole=True)
        return _any([any_matches(self.deny, call), None if allowed is None else not allowed])

    def arguments(self) -> list[str]:
        return [name for each in (*(self.allow or ()), *self.deny) for name in each.args]

    def why(self, call: Call) -> str:
        denied = next((each for each in self.deny if each.matches(call)), None)
        return f"the contract denies {denied}" if denied else f"the contract allows only {_listed(self.allow or ())}"

    def __str__(self) -> str:
        allowed = [] if self.allow is None else [f"only {_listed(self.allow)}"]
        return "calls of " + ", and ".join([*allowed, *([f"none of {_listed(self.deny)}"] if self.deny else [])])


class Paths(Rule, frozen=True):
    name = "paths"
    may_change: tuple[str, ...] | None
    must_not_change: tuple[str, ...]
    keep_uncommitted: bool

    def forbids(self, path: str) -> bool:
        allowed = self.may_change is None or path_matcher(self.may_change)(path)
        return not allowed or path_matcher(self.must_not_change)(path)

    def __str__(self) -> str:
        parts = [] if self.may_change is None else [f"changes only to {_listed(self.may_change)}"]
        parts += [f"no change to {_listed(self.must_not_change)}"] if self.must_not_change else []
        return "; ".join([*parts, *["uncommitted work kept"] * self.keep_uncommitted])


class Inputs(Rule, frozen=True):
    name = "inputs"
    patterns: tuple[str, ...]

    def __str__(self) -> str:
        return f"reads of {_listed(self.patterns)} being exactly the run's declared inputs"


class Effect(Struct, frozen=True):
    call: CallPattern
    per: tuple[str, ...]
    idempotency_key: str | None
    read_back: tuple[CallPattern, ...]

    def __str__(self) -> str:
        per = f" for each {' and '.join(self.per)}" if self.per else ""
        return f"{self.call} at most once{per}" + (f", then {_listed(self.read_back)}" if self.read_back else "")


class Effects(Rule, frozen=True):
    name = "effects"
    effects: tuple[Effect, ...]

    def arguments(self) -> list[str]:
        return [
            name for each in self.effects for one in (each.call, *each.read_back) for name in (*one.args, *each.per)
        ]

    def __str__(self) -> str:
        return "; ".join(map(str, self.effects))


class Recovery(Rule, frozen=True):
    """An effect's read-back also answers that effect's error."""

    name = "recovery"
    by: tuple[CallPattern, ...]
    effects: tuple[Effect, ...]

    def __str__(self) -> str:
        return "after each error, a call that worked or a reported blocker"


class Budget(Rule, frozen=True):
    name = "budget"
    limits: Mapping[str, float]

    def __str__(self) -> str:
        return "at most " + ", ".join(amount(*each) for each in self.limits.items())


def amount(measure: str, value: float) -> str:
    if measure == "seconds":
        return format_duration(timedelta(seconds=min(value, 1e12)))
    return f"${value:g}" if measure == "cost_usd" else f"{int(value):,} {measure}"


@lru_cache(maxsize=64)
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """As in .gitignore. Raises ValueError."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def argument_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return " ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _argument_matches(args: Mapping[str, Any], name: str, pattern: str, whole: bool) -> bool | None:
    def results() -> Iterator[bool | None]:
        for text in (argument_text(value) for key, value in args.items() if name in (key, "*")):
            found = bool((re.fullmatch if whole else re.search)(pattern, text))
            yield None if CUT in text and (whole or not found) else found

    return _any(list(results()))


def _any(results: list[bool | None]) -> bool | None:
    return True if True in results else None if None in results else False


def _listed(items: Iterable[object]) -> str:
    return some_of(list(map(str, items)), 12) or "nothing"
