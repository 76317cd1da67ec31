"""Wording that the terminal and the documents share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attest.model.results.verdict import ClaimResult, Finding, OutcomeResult, RequirementResult

MAX_FINDINGS = 8


def harmless(text: str) -> str:
    """Evidence is anyone's text. It must not move the cursor, or start a line that looks like a verdict."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def finding_lines(findings: "Sequence[Finding]") -> list[str]:
    """The newest few, with refutations that count ahead of anything else."""
    kept = sorted(findings, key=lambda each: each.refutes)[-MAX_FINDINGS:]
    lines = [f"({len(findings) - len(kept)} more: see --json)"] if len(findings) > len(kept) else []
    for each in (each for each in findings if each in kept):
        lines.append(f"{each.id[:12]} {each.polarity}, by {each.signer or 'an unknown key'}: {each.summary}")
        if each.reason or each.detail:
            lines.append("  " + ": ".join(filter(None, (each.reason, each.detail))))
    return lines


def score_lines(result: "RequirementResult") -> list[str]:
    return [
        f"{each.id[:12]} {each.signer or 'an unknown key'} ({each.model}) scores {each.score:g}"
        + (f": {each.reason[:300]}" if each.reason else "")
        + ("" if each.counts else f" [does not count: {each.detail}]")
        for each in sorted(result.scores, key=lambda each: each.counts)[-MAX_FINDINGS:]
    ]


def outcome_lines(outcomes: "Sequence[OutcomeResult]") -> list[str]:
    kept = sorted(outcomes, key=lambda each: each.counts and each.state != "done")[-MAX_FINDINGS:]
    return [
        f"{each.id[:12]} {each.signer or 'an unknown key'} says {each.state}"
        + (f": {each.reason}" if each.reason else "")
        + (f" [does not count: {each.detail}]" if not each.counts else " [proves nothing]" * (each.state == "done"))
        for each in outcomes
        if each in kept
    ]


def worth_showing(result: "RequirementResult") -> "list[Finding]":
    """Bad news stays on show even once it is answered. Support that was passed over does so only while it is missed."""
    met = result.status == "SUCCESS_VERIFIED"
    return [each for each in result.evidence if not met or each.supports or each.polarity == "refutes"]


def strays(claim: "ClaimResult") -> "list[Finding]":
    placed = {each.id for result in claim.requirements for each in result.evidence}
    return [each for each in claim.evidence if each.id not in placed and (each.polarity == "refutes" or claim.missing)]
