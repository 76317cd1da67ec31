"""Compares and describes a collector's parameters as evidence records them, which is as plain JSON."""

import shlex
from typing import Any

# BEGIN FORWARDED: these are defined in the files that they are imported from. Import them from there.
from attest.model.collectors.command import ISOLATIONS as ISOLATIONS
from attest.model.collectors.command import STANDARD_OUTPUT as STANDARD_OUTPUT
from attest.model.collectors.command import Isolation as Isolation
from attest.model.collectors.command import RunMethod as RunMethod
from attest.model.collectors.method import UNFILLED as UNFILLED
from attest.model.collectors.method import Method as Method
from attest.model.collectors.method import map_strings as map_strings
from attest.model.collectors.quotes import SpanMethod as SpanMethod
from attest.model.collectors.reports import GUI_NAMES as GUI_NAMES
from attest.model.collectors.reports import TEST_NAMES as TEST_NAMES
from attest.model.collectors.reports import FailOn as FailOn
from attest.model.collectors.reports import ReportMethod as ReportMethod
from attest.model.collectors.supply_chain import AttestationMethod as AttestationMethod
from attest.model.collectors.supply_chain import SbomMethod as SbomMethod
from attest.model.collectors.supply_chain import VexMethod as VexMethod
from attest.model.collectors.traces import TraceMethod as TraceMethod
from attest.model.collectors.tree import DiffMethod as DiffMethod
from attest.model.collectors.tree import FileMethod as FileMethod
from attest.model.collectors.tree import ScreenshotMethod as ScreenshotMethod

# END FORWARDED
from attest.model.statements.predicates import CaptureMethod

# The capture method of facts that were typed, and that no collector saw.
RECORDED = CaptureMethod("record", {})

# These do not change what was tried. `as_strict` holds support to those of them that a contract can demand.
_CIRCUMSTANCES = ("timeout", "wait", "max_size", "isolation")


def same_method(first: CaptureMethod, second: CaptureMethod) -> bool:
    """Returns True if both are the same collector with the same parameters, apart from limits and isolation."""
    return first.name == second.name and _without_circumstances(first) == _without_circumstances(second)


def same_attempt(first: CaptureMethod, second: CaptureMethod) -> bool:
    """Returns True if both tried the same thing.

    This is the test for bad news: a command's failure counts whichever reports or outputs were asked of it.
    """
    if first.name == second.name == RunMethod.kind:
        return _what_ran(first) == _what_ran(second)
    return same_method(first, second)


def as_strict(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
    """Returns True if `actual` was allowed no more time than `wanted` allows, and was at least as isolated."""
    wanted_timeout = wanted.parameters.get("timeout")
    if wanted_timeout is not None:
        actual_timeout = actual.parameters.get("timeout")
        within_limit = isinstance(actual_timeout, int | float) and actual_timeout <= wanted_timeout
        if not within_limit:
            return False
    return as_isolated(actual, wanted)


def as_isolated(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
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
