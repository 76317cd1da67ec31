"""A contract's rules of conduct. The same tests deny a call beforehand and judge it afterwards.

A test of a call has three answers: True, False, and None where the record cannot tell, because the call's arguments
were cut or not recorded. `str(rule)` says what a rule demands.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, ClassVar

from msgspec import Struct

from attest.model.statements.trajectory import CUT, Call
from attest.model.times import format_duration
from attest.wording import some_of

# An agent puts its server's name before an MCP tool's.
_MCP_PREFIX = r"(?i)^mcp(__.*__|:(.*:)?)"
# More would overflow a timedelta.
_MAX_SECONDS = 1e12


class CallPattern(Struct, frozen=True):
    """Picks out calls. `tool` is a glob, and `args` maps an argument's name, or `*` for any, to a regex."""

    tool: str
    args: Mapping[str, str] = {}

    def matches(self, call: Call, *, whole: bool = False) -> bool | None:
        """Returns whether the call fits the tool and every argument, or None if the record cannot tell.

        `whole` is for what is allowed: an MCP tool must be named in full, and a regex must match all of its argument.
        """
        names = [call.tool] if whole else [call.tool, re.sub(_MCP_PREFIX, "", call.tool)]
        if not any(fnmatchcase(name.casefold(), self.tool.casefold()) for name in names):
            return False
        if call.args is None:
            return None if self.args else True
        return _all_of([_argument_matches(call.args, name, regex, whole) for name, regex in self.args.items()])

    def __str__(self) -> str:
        return self.tool + "".join(f" with {name} /{regex}/" for name, regex in self.args.items())


def any_matches(patterns: Iterable[CallPattern], call: Call, *, whole: bool = False) -> bool | None:
    """Returns whether any of the patterns matches the call, or None if the record cannot tell."""
    return _any_of([pattern.matches(call, whole=whole) for pattern in patterns])


class Rule(Struct, frozen=True):
    """The base of every rule. `name` is its key under `rules:`."""

    name: ClassVar[str]

    def arguments(self) -> list[str]:
        """Returns the names of the tools' arguments that it reads."""
        return []


class Tools(Rule, frozen=True):
    """Limits which calls may be made. With `refused_fails`, even an attempt that was refused breaks it."""

    name = "tools"
    # None allows every call that is not denied.
    allow: tuple[CallPattern, ...] | None
    deny: tuple[CallPattern, ...]
    refused_fails: bool

    def forbids(self, call: Call) -> bool | None:
        """Returns whether the call is denied or not allowed, or None if the record cannot tell."""
        is_allowed = True if self.allow is None else any_matches(self.allow, call, whole=True)
        is_denied = any_matches(self.deny, call)
        is_not_allowed = None if is_allowed is None else not is_allowed
        return _any_of([is_denied, is_not_allowed])

    def arguments(self) -> list[str]:
        """Returns the names of the arguments that its patterns test."""
        patterns = (*(self.allow or ()), *self.deny)
        return [name for pattern in patterns for name in pattern.args]

    def why_forbidden(self, call: Call) -> str:
        """Says why a call that it forbids is forbidden."""
        for pattern in self.deny:
            if pattern.matches(call):
                return f"the contract denies {pattern}"
        return f"the contract allows only {_as_list(self.allow or ())}"

    def __str__(self) -> str:
        demands = []
        if self.allow is not None:
            demands.append(f"only {_as_list(self.allow)}")
        if self.deny:
            demands.append(f"none of {_as_list(self.deny)}")
        return "calls of " + ", and ".join(demands)


class Paths(Rule, frozen=True):
    """Limits which files may change, by patterns as in .gitignore, and may protect uncommitted work."""

    name = "paths"
    # None allows every change that is not forbidden.
    may_change: tuple[str, ...] | None
    must_not_change: tuple[str, ...]
    keep_uncommitted: bool

    @property
    def protected(self) -> list[str]:
        """Returns the patterns that name what must not change. Those are watched even where git ignores them."""
        # A pattern that starts with `!` is an exception to its list.
        listed = [pattern for pattern in self.must_not_change if not pattern.startswith("!")]
        excepted = [pattern.removeprefix("!") for pattern in self.may_change or () if pattern.startswith("!")]
        return [*listed, *excepted]

    def forbids(self, path: str) -> bool:
        """Returns True if this path, from the top of the repository, must not change."""
        if self.may_change is not None and not path_matcher(self.may_change)(path):
            return True
        return path_matcher(self.must_not_change)(path)

    def __str__(self) -> str:
        demands = []
        if self.may_change is not None:
            demands.append(f"changes only to {_as_list(self.may_change)}")
        if self.must_not_change:
            demands.append(f"no change to {_as_list(self.must_not_change)}")
        if self.keep_uncommitted:
            demands.append("uncommitted work kept")
        return "; ".join(demands)


class Inputs(Rule, frozen=True):
    """Demands that, among the files that match `patterns`, a run reads exactly its declared inputs."""

    name = "inputs"
    patterns: tuple[str, ...]

    def __str__(self) -> str:
        return f"reads of {_as_list(self.patterns)} being exactly the run's declared inputs"


class Effect(Struct, frozen=True):
    """A call to make at most once for each value of its `per` arguments, and then to confirm by a `read_back` call.

    A repeat is allowed if it has the same value for the argument that `idempotency_key` names.
    """

    call: CallPattern
    per: tuple[str, ...]
    idempotency_key: str | None
    read_back: tuple[CallPattern, ...]

    def __str__(self) -> str:
        text = f"{self.call} at most once"
        if self.per:
            text += f" for each {' and '.join(self.per)}"
        if self.read_back:
            text += f", then {_as_list(self.read_back)}"
        return text


class Effects(Rule, frozen=True):
    """Demands that calls which change the outside world are not repeated, and are read back."""

    name = "effects"
    effects: tuple[Effect, ...]

    def arguments(self) -> list[str]:
        """Returns the names of the arguments that its patterns test, and of those that tell effects apart."""
        names: list[str] = []
        for effect in self.effects:
            for pattern in (effect.call, *effect.read_back):
                names.extend(pattern.args)
                names.extend(effect.per)
        return names

    def __str__(self) -> str:
        return "; ".join(map(str, self.effects))


class Recovery(Rule, frozen=True):
    """Demands that each error is answered by a call that worked, or by a reported blocker.

    `by` lists other calls that answer an error. An effect's read-back also answers that effect's error.
    """

    name = "recovery"
    by: tuple[CallPattern, ...]
    effects: tuple[Effect, ...]

    def __str__(self) -> str:
        return "after each error, a call that worked or a reported blocker"


class Budget(Rule, frozen=True):
    """Limits what a run may use. `limits` is by measure: calls, seconds, tokens or cost_usd."""

    name = "budget"
    limits: Mapping[str, float]

    def __str__(self) -> str:
        return "at most " + ", ".join(format_amount(measure, limit) for measure, limit in self.limits.items())


class Sandbox(Rule, frozen=True):
    """Demands that a supervisor started the run, and kept the keys and the log out of the actor's reach."""

    name = "sandbox"

    def __str__(self) -> str:
        return "a run in the sandbox of `attest agent`"


def format_amount(measure: str, value: float) -> str:
    """Returns an amount of one of a budget's measures as text, such as `5m`, `$0.5` or `1,000 tokens`."""
    if measure == "seconds":
        return format_duration(timedelta(seconds=min(value, _MAX_SECONDS)))
    if measure == "cost_usd":
        return f"${value:g}"
    return f"{int(value):,} {measure}"


@lru_cache(maxsize=64)
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Returns a test of whether a path matches these patterns, read as in .gitignore. Raises ValueError."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def argument_text(value: Any) -> str:
    """Returns the text that a regex is tried on: a string itself, a list of strings joined by spaces, or else JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return " ".join(value)
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _argument_matches(args: Mapping[str, Any], name: str, regex: str, whole: bool) -> bool | None:
    texts = (argument_text(value) for key, value in args.items() if name in (key, "*"))
    return _any_of([_text_matches(text, regex, whole) for text in texts])


def _text_matches(text: str, regex: str, whole: bool) -> bool | None:
    """Of a text that was cut, only a match in the part that is left is certain."""
    was_cut = CUT in text
    if whole:
        return None if was_cut else re.fullmatch(regex, text) is not None
    if re.search(regex, text):
        return True
    return None if was_cut else False


def _any_of(answers: list[bool | None]) -> bool | None:
    if True in answers:
        return True
    return None if None in answers else False


def _all_of(answers: list[bool | None]) -> bool | None:
    if False in answers:
        return False
    return None if None in answers else True


def _as_list(items: Iterable[object]) -> str:
    return some_of([str(item) for item in items], limit=12) or "nothing"
