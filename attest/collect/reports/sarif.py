"""Reads SARIF 2.1: counts findings by their effective level, and tells whether the scan was complete."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import MAX_NAMES, bad_report
from attest.model.collectors.reports import FailOn
from attest.wording import plural, some_of

LEVELS = ("error", "warning", "note", "none")
_KINDS_OF_NO_FAILURE = ("pass", "open", "informational", "notApplicable", "review")


class _SarifObject(Struct, rename="camel"):
    """An object of the log. Only the members that attest reads are declared."""


class _HasLevel(_SarifObject):
    """A rule's configuration, or a notification from the tool."""

    level: str | None = None


class _SarifRule(_SarifObject):
    id: str | None = None
    guid: str | None = None
    default_configuration: _HasLevel | None = None


class _ToolComponent(_SarifObject):
    name: str | None = None
    guid: str | None = None
    rules: list[_SarifRule] | None = None


class _SarifTool(_SarifObject):
    driver: _ToolComponent | None = None
    extensions: list[_ToolComponent] | None = None


class _ComponentReference(_SarifObject):
    index: int = -1
    guid: str | None = None
    name: str | None = None


class _RuleReference(_SarifObject):
    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: _ComponentReference | None = None


class _RuleOverride(_SarifObject):
    descriptor: _RuleReference
    configuration: _HasLevel


class _SarifInvocation(_SarifObject):
    execution_successful: bool = True
    exit_signal_name: str | None = None
    tool_configuration_notifications: list[_HasLevel] | None = None
    rule_configuration_overrides: list[_RuleOverride] | None = None
    tool_execution_notifications: list[_HasLevel] | None = None


class _Suppression(_SarifObject):
    status: str | None = None
    state: str | None = None  # The name that drafts, and the compilers that follow them, give `status`.


class _ResultProvenance(_SarifObject):
    invocation_index: int = -1


class _SarifResult(_SarifObject):
    rule_id: str | None = None
    rule_index: int | None = None
    rule: _RuleReference | None = None
    level: str | None = None
    kind: str | None = None
    baseline_state: str | None = None
    suppressions: list[_Suppression] | None = None
    provenance: _ResultProvenance | None = None


class _ExternalFiles(_SarifObject):
    results: list[Any] | None = None


class _SarifRun(_SarifObject):
    tool: _SarifTool | None = None
    results: list[_SarifResult] | None = None
    invocations: list[_SarifInvocation] | None = None
    external_property_file_references: _ExternalFiles | None = None


class _SarifLog(_SarifObject):
    version: str = "2.1.0"
    runs: list[_SarifRun] | None = None


class Findings:
    """The findings of one scan, or of several added up."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        # A dict of None is an ordered set.
        self.rules_by_level: dict[str, dict[str, None]] = {level: {} for level in LEVELS}
        self.tools: dict[str, None] = {}
        # The reasons why a scan is incomplete.
        self.gaps: list[str] = []

    def facts(self) -> dict[str, Any]:
        """Returns the counts, and the names of the tools, which are not yet redacted."""
        counts = {key: self.counts[key] for key in (*LEVELS, "suppressed", "runs", "tool_errors")}
        return {**counts, "scan_complete": not self.gaps, "tools": list(self.tools)[:MAX_NAMES]}

    def problems(self, fail_on: FailOn) -> list[str]:
        """Returns a problem for each level with findings, from `error` down to `fail_on`, and for each gap."""
        failing_levels = () if fail_on == "none" else LEVELS[: LEVELS.index(fail_on) + 1]
        problems = []
        for level in failing_levels:
            if self.counts[level]:
                rules = list(self.rules_by_level[level])
                problems.append(f"{plural(self.counts[level], level)}: {some_of(rules, 3)}")
        return problems + self.gaps[:MAX_NAMES]


def read_sarif(data: bytes, name: str, findings: Findings) -> None:
    """Adds each run of a log to the findings. Raises `bad-report`, or msgspec's error for JSON of another shape."""
    log = msgspec.json.decode(data, type=_SarifLog)
    if not log.version.startswith("2.1"):
        raise bad_report(name, f"it is SARIF {log.version[:20]}", "have the scanner write SARIF 2.1")
    if not log.runs:
        findings.gaps.append(f"{name}: the scan is incomplete: it has no run")
    for run in log.runs or ():
        _add_run(run, name, findings)


def _add_run(run: _SarifRun, name: str, findings: Findings) -> None:
    invocations = run.invocations or []
    rules = _RunRules(run.tool or _SarifTool(), invocations)
    findings.counts["runs"] += 1
    findings.tools[rules.tool_name or "(unnamed)"] = None
    gap = _why_incomplete(run)
    if gap:
        findings.gaps.append(f"{name}: the scan is incomplete: {gap}")
    findings.counts["tool_errors"] += sum(map(_count_tool_errors, invocations))
    for result in run.results or ():
        if result.baseline_state == "absent":
            continue  # An earlier scan found it, and it is gone.
        if _is_suppressed(result):
            findings.counts["suppressed"] += 1
        else:
            _add_finding(result, rules, name, findings)


class _RunRules:
    """The rules of one run, across its tool's driver and extensions, and the levels that it gave them."""

    def __init__(self, tool: _SarifTool, invocations: list[_SarifInvocation]) -> None:
        driver = tool.driver or _ToolComponent()
        self.tool_name = driver.name
        self._components = [driver, *(tool.extensions or ())]
        self._tables = [_rules_by_name(component) for component in self._components]
        self._overrides = [self._overridden_levels(invocation) for invocation in invocations]

    def find(self, reference: _RuleReference) -> _SarifRule | None:
        """Looks a rule up by its index, unless its id says otherwise, and then by name in any component."""
        home = self._component_index(reference.tool_component)
        listed = self._components[home].rules or []
        indexed = listed[reference.index] if 0 <= reference.index < len(listed) else None
        names = _names_in(reference)
        if indexed and (not reference.id or indexed.id in names):
            return indexed
        for name in names:
            for table in (self._tables[home], *self._tables):
                if name in table:
                    return table[name]
        return indexed

    def level_of(self, result: _SarifResult, rule: _SarifRule | None) -> str:
        """Returns the result's own level, or else the one that its invocation or its rule sets, or else `warning`."""
        if result.level is not None:
            return result.level
        if result.kind in _KINDS_OF_NO_FAILURE:
            return "none"
        if rule is None:
            return "warning"
        default = rule.default_configuration.level if rule.default_configuration else None
        return self._overrides_for(result).get(id(rule)) or default or "warning"

    def _overridden_levels(self, invocation: _SarifInvocation) -> dict[int, str | None]:
        """Maps the `id()` of a rule to its level, since two components may each have a rule that looks the same."""
        overrides = invocation.rule_configuration_overrides or ()
        return {id(self.find(override.descriptor)): override.configuration.level for override in overrides}

    def _overrides_for(self, result: _SarifResult) -> dict[int, str | None]:
        """Returns the overrides of the invocation that gave a result. If there is only one, it need not be named."""
        index = result.provenance.invocation_index if result.provenance else -1
        if index < 0 and len(self._overrides) == 1:
            index = 0
        return self._overrides[index] if 0 <= index < len(self._overrides) else {}

    def _component_index(self, wanted: _ComponentReference | None) -> int:
        """Returns the place of a component in `_components`. It is 0, the driver's, unless another is meant."""
        if wanted is None:
            return 0
        if 0 <= wanted.index < len(self._components) - 1:
            return wanted.index + 1  # SARIF's index counts only the extensions.
        for index, component in enumerate(self._components):
            if (wanted.guid and wanted.guid == component.guid) or (wanted.name and wanted.name == component.name):
                return index
        return 0


def _add_finding(result: _SarifResult, rules: _RunRules, name: str, findings: Findings) -> None:
    rule = rules.find(_rule_reference(result))
    level = rules.level_of(result, rule).lower()
    if level not in LEVELS:
        raise bad_report(name, f"a result has the level {level[:50]!r}", f"SARIF allows {', '.join(LEVELS)}")
    findings.counts[level] += 1
    listed_id = rule.id if rule else None
    findings.rules_by_level[level][result.rule_id or listed_id or "(no rule)"] = None


def _rules_by_name(component: _ToolComponent) -> dict[str, _SarifRule]:
    """Maps each id and GUID to the first rule that has it."""
    table: dict[str, _SarifRule] = {}
    for rule in component.rules or ():
        for name in (rule.id, rule.guid):
            if name:
                table.setdefault(name, rule)
    return table


def _names_in(reference: _RuleReference) -> list[str]:
    """Returns the names that a rule may go by, the most exact first. An id may extend its rule's, as in CA5350/md5."""
    parts = (reference.id or "").split("/")
    ids = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
    return [reference.guid or "", *ids]


def _rule_reference(result: _SarifResult) -> _RuleReference:
    """Returns a result's `rule`, filled in from its `ruleId` and `ruleIndex`."""
    reference = result.rule or _RuleReference()
    index = reference.index
    if index < 0 and result.rule_index is not None:
        index = result.rule_index
    return _RuleReference(reference.id or result.rule_id, index, reference.guid, reference.tool_component)


def _is_suppressed(result: _SarifResult) -> bool:
    statuses = (suppression.status or suppression.state or "accepted" for suppression in result.suppressions or ())
    return "accepted" in statuses


def _count_tool_errors(invocation: _SarifInvocation) -> int:
    notifications = [
        *(invocation.tool_execution_notifications or ()),
        *(invocation.tool_configuration_notifications or ()),
    ]
    return [notification.level for notification in notifications].count("error")


def _why_incomplete(run: _SarifRun) -> str | None:
    for invocation in run.invocations or ():
        if not invocation.execution_successful or invocation.exit_signal_name:
            return "the scanner says that it failed"
    if run.external_property_file_references and run.external_property_file_references.results:
        return "its results are in other files"
    if run.results is None:
        return "a run has no list of results"
    return None
