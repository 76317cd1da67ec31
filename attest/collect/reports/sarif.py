"""SARIF 2.1: findings by their effective level, and whether the scan was complete."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import MAX_NAMES, bad_report
from attest.model.collectors.parameters import FailOn
from attest.wording import plural, some_of

LEVELS = ("error", "warning", "note", "none")


class _Part(Struct, rename="camel"):
    pass


class _Configuration(_Part):
    level: str | None = None


class _Rule(_Part):
    id: str | None = None
    guid: str | None = None
    default_configuration: _Configuration | None = None


class _Component(_Part):
    name: str | None = None
    guid: str | None = None
    rules: list[_Rule] | None = None


class _Tool(_Part):
    driver: _Component | None = None
    extensions: list[_Component] | None = None


class _ComponentReference(_Part):
    index: int = -1
    guid: str | None = None
    name: str | None = None


class _RuleReference(_Part):
    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: _ComponentReference | None = None


class _Override(_Part):
    descriptor: _RuleReference
    configuration: _Configuration


class _Invocation(_Part):
    execution_successful: bool = True
    exit_signal_name: str | None = None
    tool_configuration_notifications: list[_Configuration] | None = None
    rule_configuration_overrides: list[_Override] | None = None
    tool_execution_notifications: list[_Configuration] | None = None


class _Suppression(_Part):
    status: str | None = None
    state: str | None = None  # the name that drafts, and the compilers that follow them, give `status`


class _Provenance(_Part):
    invocation_index: int = -1


class _Result(_Part):
    rule_id: str | None = None
    rule_index: int | None = None
    rule: _RuleReference | None = None
    level: str | None = None
    kind: str | None = None
    baseline_state: str | None = None
    suppressions: list[_Suppression] | None = None
    provenance: _Provenance | None = None


class _External(_Part):
    results: list[Any] | None = None


class _Run(_Part):
    tool: _Tool | None = None
    results: list[_Result] | None = None
    invocations: list[_Invocation] | None = None
    external_property_file_references: _External | None = None


class _Log(_Part):
    version: str = "2.1.0"
    runs: list[_Run] | None = None


class Findings:
    """Several files add up."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.rules: dict[str, dict[str, None]] = {level: {} for level in LEVELS}
        self.tools: dict[str, None] = {}
        self.gaps: list[str] = []

    def facts(self) -> dict[str, Any]:
        counts = {key: self.counts[key] for key in (*LEVELS, "suppressed", "runs", "tool_errors")}
        return {**counts, "scan_complete": not self.gaps, "tools": list(self.tools)[:MAX_NAMES]}

    def problems(self, fail_on: FailOn) -> list[str]:
        failing = () if fail_on == "none" else LEVELS[: LEVELS.index(fail_on) + 1]
        found = [
            f"{plural(self.counts[level], level)}: {some_of(list(self.rules[level]), 3)}"
            for level in failing
            if self.counts[level]
        ]
        return [*found, *self.gaps[:MAX_NAMES]]


def read_sarif(data: bytes, name: str, findings: Findings) -> None:
    log = msgspec.json.decode(data, type=_Log)
    if not log.version.startswith("2.1"):
        raise bad_report(name, f"it is SARIF {log.version[:20]}", "have the scanner write SARIF 2.1")
    if not log.runs:
        findings.gaps.append(f"{name}: the scan is incomplete: it has no run")
    for run in log.runs or ():
        rules, invocations = _Rules(run.tool or _Tool()), run.invocations or []
        findings.counts["runs"] += 1
        findings.tools[rules.components[0].name or "(unnamed)"] = None
        if gap := _gap(run):
            findings.gaps.append(f"{name}: the scan is incomplete: {gap}")
        notifications = (
            one
            for each in invocations
            for one in (each.tool_execution_notifications or []) + (each.tool_configuration_notifications or [])
        )
        findings.counts["tool_errors"] += sum(each.level == "error" for each in notifications)
        overrides = [
            {id(rules.find(one.descriptor)): one.configuration.level for one in each.rule_configuration_overrides or ()}
            for each in invocations
        ]
        for result in run.results or ():
            if result.baseline_state == "absent":
                continue
            if any((each.status or each.state or "accepted") == "accepted" for each in result.suppressions or ()):
                findings.counts["suppressed"] += 1
                continue
            rule = rules.find(_reference(result))
            level = _level(result, rule, overrides).lower()
            if level not in LEVELS:
                raise bad_report(name, f"a result has the level {level[:50]!r}", f"SARIF allows {', '.join(LEVELS)}")
            findings.counts[level] += 1
            findings.rules[level][result.rule_id or (rule and rule.id) or "(no rule)"] = None


class _Rules:
    def __init__(self, tool: _Tool) -> None:
        self.components = [tool.driver or _Component(), *(tool.extensions or ())]
        self._by_name = [
            {key: rule for rule in reversed(each.rules or []) for key in (rule.id, rule.guid) if key}
            for each in self.components
        ]

    def find(self, reference: _RuleReference) -> _Rule | None:
        home = self._component(reference.tool_component)
        listed = self.components[home].rules or []
        indexed = listed[reference.index] if 0 <= reference.index < len(listed) else None
        # An id may add levels to its rule's, as in CA5350/md5.
        parts = (reference.id or "").split("/")
        names = [reference.guid or "", *("/".join(parts[:n]) for n in range(len(parts), 0, -1))]
        if indexed and (not reference.id or indexed.id in names):
            return indexed
        tables = (self._by_name[home], *self._by_name)
        return next((table[name] for name in names for table in tables if name in table), indexed)

    def _component(self, wanted: _ComponentReference | None) -> int:
        if wanted is None:
            return 0
        if 0 <= wanted.index < len(self.components) - 1:
            return wanted.index + 1
        for n, each in enumerate(self.components):
            if (wanted.guid and wanted.guid == each.guid) or (wanted.name and wanted.name == each.name):
                return n
        return 0


def _reference(result: _Result) -> _RuleReference:
    given = result.rule or _RuleReference()
    index = given.index if given.index >= 0 or result.rule_index is None else result.rule_index
    return _RuleReference(given.id or result.rule_id, index, given.guid, given.tool_component)


def _level(result: _Result, rule: _Rule | None, overrides: list[dict[int, str | None]]) -> str:
    if result.level is not None:
        return result.level
    if result.kind in ("pass", "open", "informational", "notApplicable", "review"):
        return "none"
    at = result.provenance.invocation_index if result.provenance else -1
    at = 0 if at < 0 and len(overrides) == 1 else at
    overridden = overrides[at].get(id(rule)) if rule and 0 <= at < len(overrides) else None
    default = rule.default_configuration.level if rule and rule.default_configuration else None
    return overridden or default or "warning"


def _gap(run: _Run) -> str | None:
    if not all(each.execution_successful and not each.exit_signal_name for each in run.invocations or ()):
        return "the scanner says that it failed"
    if run.external_property_file_references and run.external_property_file_references.results:
        return "its results are in other files"
    return "a run has no list of results" if run.results is None else None
