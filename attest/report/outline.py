"""A verdict as labelled lines, for the formats that lay them out."""

from collections.abc import Iterable

from attest.model.results.verdict import ClaimResult, Verdict
from attest.model.times import format_instant
from attest.report.text import finding_lines, harmless, outcome_lines, strays, worth_showing

# Each label is ours, and each line is anyone's.
Outline = list[tuple[str, list[str]]]


def of_verdict(verdict: Verdict) -> Outline:
    question, log = verdict.question, verdict.log
    broken = [f"broken, {each.code}: {each.message}" for each in verdict.integrity.problems]
    when = f", {format_instant(verdict.time)}" if verdict.time else ""
    return _tidy(
        {
            "subject": [f"{verdict.subject.name} ({verdict.subject.ref})"] if verdict.subject else [],
            "integrity": broken or ([f"intact: log {log.origin} at size {log.size}{when}"] if log else []),
            "because": verdict.notes,
            "contract": [question.contract] if question else [],
            "gate": [question.gate] if question and question.gate else [],
            "scope": [f"{key}={value}" for key, value in question.scope.items()] if question else [],
            "outcome": outcome_lines(verdict.outcomes),
            "aside": finding_lines(verdict.unplaced),
            "verdict": [verdict.id or "not logged"],
            "not checked": verdict.not_checked,
        }.items()
    )


def of_claim(claim: ClaimResult) -> Outline:
    parts = [("says", [claim.says] if claim.says else [])]
    for result in claim.requirements:
        found = finding_lines(worth_showing(result))
        if result.status == "SUCCESS_VERIFIED":
            parts.append(("met" if result.supporters else "optional", [result.type, *found]))
        else:
            parts += [("expected", [result.expected]), ("found", found or ["nothing"])]
    return _tidy([*parts, ("other", finding_lines(strays(claim))), ("note", claim.notes)])


def _tidy(parts: Iterable[tuple[str, list[str]]]) -> Outline:
    return [(label, [harmless(each.strip()) for each in lines]) for label, lines in parts if lines]
