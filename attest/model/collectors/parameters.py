"""Compares and describes a collector's parameters as evidence records them, which is as plain JSON."""

import shlex
from collections.abc import Hashable
from typing import Any, cast

from attest.model.collectors.catalog import COLLECTORS
from attest.model.collectors.command import ISOLATIONS, RunMethod
from attest.model.statements.predicates import CaptureMethod

# These do not change what was tried. `is_as_strict` holds support to those of them that a contract can demand.
_CIRCUMSTANCES = ("timeout", "wait", "max_size", "isolation")
# These decide which facts attest reads from a command.
_READINGS = ("report", "fail_on", "json_facts", "output", "output_digest")


def same_method(first: CaptureMethod, second: CaptureMethod) -> bool:
    """Returns True if both are the same collector with the same parameters, apart from limits and isolation."""
    return first.name == second.name and _without_circumstances(first) == _without_circumstances(second)


def same_attempt(first: CaptureMethod, second: CaptureMethod) -> bool:
    """Returns True if both tried the same thing.

    This is the test for bad news: a command's failure counts whichever reports or outputs were asked of it.
    """
    return attempt_key(first) == attempt_key(second)


def attempt_key(method: CaptureMethod, *, same_probe: bool = True) -> Hashable:
    """Returns a value that two methods share exactly if they tried the same thing.

    With `same_probe`, read-backs that differ only in settings which cannot change what they see have the same key.
    """
    if method.name == RunMethod.kind:
        return method.name, _hashable(_what_ran(method))
    parameters = _without_circumstances(method)
    if same_probe and method.name in COLLECTORS:
        parameters = COLLECTORS[method.name].without_harmless(parameters)
    return method.name, _hashable(parameters)


def same_readings(first: CaptureMethod, second: CaptureMethod) -> bool:
    """Returns True if attest read the same reports, JSON and outputs from two commands."""
    return all(first.parameters.get(name) == second.parameters.get(name) for name in _READINGS)


def method_key(method: CaptureMethod) -> Hashable:
    """Returns a value that two methods share exactly if they are the `same_method`."""
    return method.name, _hashable(_without_circumstances(method))


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(member)) for key, member in value.items())
    if isinstance(value, list | tuple):
        return tuple(_hashable(member) for member in value)
    return cast(Hashable, value)


def is_as_strict(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
    """Returns True if `actual` was allowed no more time than `wanted` allows, and was at least as isolated."""
    wanted_timeout = wanted.parameters.get("timeout")
    if wanted_timeout is not None:
        actual_timeout = actual.parameters.get("timeout")
        within_limit = isinstance(actual_timeout, int | float) and actual_timeout <= wanted_timeout
        if not within_limit:
            return False
    return is_as_isolated(actual, wanted)


def is_as_isolated(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
    """Returns True if `actual` was at least as isolated as `wanted`. An unknown kind of isolation never is."""
    actual_isolation = actual.parameters.get("isolation", "none")
    wanted_isolation = wanted.parameters.get("isolation", "none")
    if actual_isolation not in ISOLATIONS or wanted_isolation not in ISOLATIONS:
        return False
    return ISOLATIONS.index(actual_isolation) >= ISOLATIONS.index(wanted_isolation)


def describe(method: CaptureMethod) -> str:
    """Returns it as one line for people: the command or the collector's kind, then its other parameters."""
    argv = method.parameters.get("argv")
    head = f"`{shlex.join(map(str, argv))}`" if isinstance(argv, list) else method.name
    others = {key: value for key, value in method.parameters.items() if key != "argv" and value != []}
    details = "; ".join(f"{key} {_as_text(value)}" for key, value in sorted(others.items()))
    return f"{head} ({details})" if details else head


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _without_circumstances(method: CaptureMethod) -> dict[str, Any]:
    return {key: value for key, value in method.parameters.items() if key not in _CIRCUMSTANCES}


def _what_ran(method: CaptureMethod) -> tuple[object, object, list[str]]:
    """Returns a command's words, its directory, and the variables that were given a value."""
    env = method.parameters.get("env")
    if not isinstance(env, list):
        env = []
    assignments = [variable for variable in env if "=" in str(variable)]
    return method.parameters.get("argv"), method.parameters.get("dir", "."), assignments
