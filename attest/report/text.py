"""Wording that the terminal and the documents share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attest.model.results.verdict import ClaimResult, Finding, OutcomeResult, RequirementResult, Score

MAX_FINDINGS = 8


def escape_unprintable(text: str) -> str:
    """Spells out each character that is not printable, such as a line break as `\\n`.

    Evidence is anyone's text. It must not move the cursor, or start a line that looks like a verdict.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def finding_lines(findings: "Sequence[Finding]") -> list[str]:
    """Describes a few findings, in their order. Refutations that count are kept first, and then the newest."""
    kept = sorted(findings, key=lambda finding: finding.refutes)[-MAX_FINDINGS:]
    lines = []
    if len(findings) > len(kept):
        lines.append(f"({len(findings) - len(kept)} more: see --json)")
    for finding in findings:
        if finding not in kept:
            continue
        lines.append(f"{finding.id[:12]} {finding.polarity}, by {_signer_name(finding.signer)}: {finding.summary}")
        explanation = [part for part in (finding.reason, finding.detail) if part]
        if explanation:
            lines.append("  " + ": ".join(explanation))
    return lines


def score_lines(result: "RequirementResult") -> list[str]:
    """Describes a few of the judges' scores on a requirement. Those that count are kept first, and come last."""
    kept = sorted(result.scores, key=lambda score: score.counts)[-MAX_FINDINGS:]
    return [_score_line(score) for score in kept]


def outcome_lines(outcomes: "Sequence[OutcomeResult]") -> list[str]:
    """Describes a few outcomes, in their order. Bad news that counts is kept first, and then the newest."""
    kept = sorted(outcomes, key=lambda outcome: outcome.counts and outcome.state != "done")[-MAX_FINDINGS:]
    return [_outcome_line(outcome) for outcome in outcomes if outcome in kept]


def findings_to_show(result: "RequirementResult") -> "list[Finding]":
    """Picks the findings to show for a requirement: all of them, unless it is met.

    Once it is, support that did not count is left out. Bad news stays on show even when it has been answered.
    """
    if result.status != "SUCCESS_VERIFIED":
        return list(result.evidence)
    return [finding for finding in result.evidence if finding.supports or finding.polarity == "refutes"]


def unmatched_findings(claim: "ClaimResult") -> "list[Finding]":
    """Picks a claim's findings that match none of its requirements: the bad news, or all if it lacks evidence."""
    matched_ids = {finding.id for result in claim.requirements for finding in result.evidence}
    unmatched = [finding for finding in claim.evidence if finding.id not in matched_ids]
    if claim.missing:
        return unmatched
    return [finding for finding in unmatched if finding.polarity == "refutes"]


def _score_line(score: "Score") -> str:
    line = f"{score.id[:12]} {_signer_name(score.signer)} ({score.model}) scores {score.score:g}"
    if score.reason:
        line += f": {score.reason[:300]}"
    if not score.counts:
        line += f" [does not count: {score.detail}]"
    return line


def _outcome_line(outcome: "OutcomeResult") -> str:
    line = f"{outcome.id[:12]} {_signer_name(outcome.signer)} says {outcome.state}"
    if outcome.reason:
        line += f": {outcome.reason}"
    if not outcome.counts:
        line += f" [does not count: {outcome.detail}]"
    elif outcome.state == "done":
        line += " [proves nothing]"
    return line


def _signer_name(signer: str | None) -> str:
    return signer or "an unknown key"
