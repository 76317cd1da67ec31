"""Counts what attest itself observed of some work, for a user who is told how it went."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from attest.model.collectors.baseline import BaselineMethod
from attest.model.collectors.command import RunMethod
from attest.model.collectors.parameters import method_key
from attest.model.contract.types import Contract
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import Question, without_ambient
from attest.model.statements.trajectory import CHANGES
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import binding_values
from attest.workspace.verdicts.verify import judge_now

_TEST_RESULTS = ("passed", "failed", "errored", "skipped")


class ObservedCounts(Struct, frozen=True):
    """What the newest items of a verdict show.

    `tests` counts them by result, and then those `added` and `changed` since the base. `commands` counts those that
    have no report, as `passed` or `failed`. `changed_files` is None unless a rule had the run's changes logged.
    """

    tests: dict[str, int]
    commands: dict[str, int]
    changed_files: int | None


def observed_counts(workspace: WorkspaceContext, verdict: Verdict) -> ObservedCounts:
    """Adds up the items that count in a verdict. Of a command that ran more than once, only the last run is taken."""
    tests = Counter(dict.fromkeys((*_TEST_RESULTS, "added", "changed"), 0))
    commands = Counter(passed=0, failed=0)
    changed_files = None
    for evidence in _newest_items(workspace, verdict):
        facts = evidence.facts
        method_name = evidence.provenance.capture_method.name
        if method_name == BaselineMethod.kind:
            tests["added"] += _count(facts, "added_tests")
        elif method_name == CHANGES:
            changed_files = len(facts.get("changed_files", ()))
        elif any(_count(facts, result) for result in _TEST_RESULTS):
            tests.update({result: _count(facts, result) for result in _TEST_RESULTS})
        elif method_name == RunMethod.kind:
            commands["passed" if evidence.polarity == "supports" else "failed"] += 1
    results = [result for claim in verdict.claims for result in claim.requirements]
    tests["changed"] = len({change.test for result in results for change in result.changed_tests})
    return ObservedCounts(dict(+tests), dict(+commands), changed_files)


def known_failure(workspace: WorkspaceContext, contract: Contract, gate: str | None) -> Verdict | None:
    """Returns a verdict on the tree by what any run has logged, if a check is refuted in it. It runs nothing."""
    question = Question(
        subject=workspace.subject(None),
        contract=contract.digest,
        gate=gate,
        scope={},
        binding=binding_values(workspace.tree, contract.plan(gate).binding_keys, {}),
        commit_tree=None,
        project=workspace.project(),
    )
    with workspace.log.read() as reader:
        verdict = judge_now(workspace, reader, question, contract)
    is_refuted = any(finding.refutes for claim in verdict.claims for finding in claim.evidence)
    return verdict if is_refuted else None


def _newest_items(workspace: WorkspaceContext, verdict: Verdict) -> Iterator[Evidence]:
    """Yields the last item of each collector and scope that counts, unless it is only the agent's word."""
    findings = [finding for claim in verdict.claims for finding in claim.evidence]
    ids = {finding.id for finding in findings if finding.state == "admitted" and finding.source != "self_report"}
    with workspace.log.read() as reader:
        entries = sorted(map(reader.find, ids), key=lambda entry: entry.index)
    newest = {}
    for entry in entries:
        evidence = entry.predicate
        if isinstance(evidence, Evidence):
            scope = frozenset(without_ambient(evidence.scope).items())
            newest[method_key(evidence.provenance.capture_method), scope] = evidence
    yield from newest.values()


def _count(facts: dict[str, Any], name: str) -> int:
    value = facts.get(name)
    return value if isinstance(value, int) else 0
