"""Words a baseline's findings, for the terminal, an agent and the documents."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from attest.model.statements.subject import short_id, short_ref
from attest.wording import plural

if TYPE_CHECKING:
    from attest.model.results.verdict import ChangedTest, RequirementResult
    from attest.model.statements.predicates import BaselineFinding
    from attest.model.statements.question import Question
    from attest.model.vocabulary import FindingKind

MAX_CHANGES = 5
_FIRST_LINES = 2
_LAST_LINES = 3

KIND_WORDS: "dict[FindingKind, str]" = {
    "fails": "the old test fails on this source",
    "skipped": "the old test is skipped on this source",
    "missing": "the old test no longer runs on this source",
    "removed": "the test was removed",
    "newly-skipped": "the test is now skipped",
    "runner-aware": "the source names a test runner",
    "unchecked": "no run can check this change",
}


def base_lines(question: "Question", *, short: bool = False) -> list[str]:
    """Names the question's base, if it has one."""
    if question.base is None:
        return []
    ref = short_ref(question.base) if short else question.base
    return [f"{ref}, the subject itself" if question.base == question.subject.ref else ref]


def open_lines(result: "RequirementResult") -> list[str]:
    """Describes the first few findings that nobody has accepted, and counts the rest."""
    changes = result.open_changes
    shown = changes[:MAX_CHANGES]
    lines = []
    for change, own_lines in zip(shown, _described(shown, in_brief=True), strict=True):
        lines += own_lines
        if change.detail:
            lines.append(f"  {change.detail}")
    if len(changes) > len(shown):
        baseline_id = short_id(changes[-1].evidence)
        lines.append(f"({plural(len(changes) - len(shown), 'more finding')}: attest show {baseline_id})")
    return lines


def accepted_lines(result: "RequirementResult") -> list[str]:
    """Says who accepted which findings, and why."""
    by_approval: dict[str, list[ChangedTest]] = {}
    for change in result.changed_tests:
        if change.approval is not None:
            by_approval.setdefault(change.approval, []).append(change)
    lines = []
    for approval_id, changes in by_approval.items():
        reason = changes[0].reason or "no reason is given"
        lines.append(f"{short_id(approval_id)} by {changes[0].accepted_by}: {reason}")
        lines += [f"  {_heading(change)}" for change in changes[:MAX_CHANGES]]
        if len(changes) > MAX_CHANGES:
            lines.append(f"  ({len(changes) - MAX_CHANGES} more: attest show {short_id(approval_id)})")
    return lines


def full_lines(findings: "Sequence[ChangedTest | BaselineFinding]") -> list[str]:
    """Describes every one of these findings, with its message and its old and new lines."""
    return [line for own_lines in _described(findings, in_brief=False) for line in own_lines]


def _described(findings: "Sequence[ChangedTest | BaselineFinding]", *, in_brief: bool) -> list[list[str]]:
    """Returns the lines of each finding. One changed helper can break many tests, and its lines are given once."""
    described = []
    first_with_diff: dict[str, str] = {}
    for finding in findings:
        message = _quoted(">", finding.message)
        lines = [_heading(finding), *(_gist(message) if in_brief else message)]
        if finding.diff in first_with_diff:
            lines.append(f"  the same lines as for {first_with_diff[finding.diff]}")
        elif finding.diff:
            first_with_diff[finding.diff] = finding.test
            lines += _quoted("|", finding.diff)
        described.append(lines)
    return described


def _gist(quoted: list[str]) -> list[str]:
    """Keeps the first and last lines that say something. Some runners start with the gist, and others end with it."""
    lines = [line for line in quoted if line != "  >"]
    if len(lines) <= _FIRST_LINES + _LAST_LINES + 1:
        return lines
    return [*lines[:_FIRST_LINES], "  > …", *lines[-_LAST_LINES:]]


def _heading(finding: "ChangedTest | BaselineFinding") -> str:
    return f"{finding.test}: {KIND_WORDS[finding.kind]}"


def _quoted(mark: str, text: str) -> list[str]:
    """Marks each line as a quotation, so that a test's text cannot pass for attest's own."""
    if not text:
        return []
    return [f"  {mark} {line.expandtabs(4)}".rstrip() for line in text.replace("\r\n", "\n").split("\n")]
