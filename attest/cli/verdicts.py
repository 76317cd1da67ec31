"""A verdict, for people: integrity first, then each claim, with what was expected and found where it is unmet."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from attest.cli.output import say
from attest.model.question import Question
from attest.model.subject import Subject, short, short_ref
from attest.model.summary import how_to_clear
from attest.model.terms import Status
from attest.model.times import format_instant
from attest.model.verdict import ClaimResult, Finding, RequirementResult, Verdict

if TYPE_CHECKING:
    from attest.workspace.advice import Advice

Advise = Callable[[ClaimResult, RequirementResult], "Advice"]
MAX_FINDINGS = 8


def show_verdict(verdict: Verdict, advise: Advise | None = None) -> None:
    say(f"{verdict.status}  {verdict.subject or ''}".rstrip(), status=verdict.status)
    if not verdict.integrity.ok:
        field("integrity", [f"broken, {each.code}: {each.message}" for each in verdict.integrity.problems])
        field("claims", ["not judged"])
        return
    assert verdict.log is not None and verdict.time is not None and verdict.question is not None
    field("because", verdict.notes)
    field("integrity", [f"intact: log {verdict.log.origin} at size {verdict.log.size}, {format_instant(verdict.time)}"])
    if verdict.issued is not None or verdict.question.gate or verdict.question.scope:
        field("question", _question(verdict.question, received=verdict.issued is not None))
    show_claims(verdict.claims, verdict.subject, advise)
    field(
        "outcome",
        [
            f"{short(each.id)} {each.signer or 'an unknown key'} says {each.state}"
            + (f": {each.reason}" if each.reason else "")
            + (f" [does not count: {each.detail}]" if not each.counts else " [proves nothing]" * (each.state == "done"))
            for each in verdict.outcomes[-MAX_FINDINGS:]
        ],
    )
    field("aside", _findings(verdict.unplaced))
    if verdict.issued is not None:
        issued = verdict.issued
        field("issued", [f"{issued.status} by {issued.signer or 'a key that you do not know'}, as {short(issued.id)}"])
        field("unchecked", verdict.not_checked)
    else:
        field("verdict", [f"logged as {short(verdict.id)}" if verdict.id else "not logged"])


def show_claims(claims: Sequence[ClaimResult], subject: Subject | None, advise: Advise | None = None) -> None:
    for claim in claims:
        say(
            f"{'claim':10} {claim.id}: {claim.status}" + (f"  ({claim.says})" if claim.says else ""),
            status=claim.status,
        )
        shown: set[Finding] = set()
        for result in claim.requirements:
            where = f" on {result.subject}" if result.subject and result.subject != subject else ""
            if result.status is Status.SUCCESS_VERIFIED:
                # Bad news stays on show even once it is answered. Support that was passed over does not.
                news = [each for each in result.evidence if each.supports or each.polarity == "refutes"]
                if news and not shown.issuperset(news):
                    field("  met", [result.type + where, *_findings(news)])
                else:
                    field(
                        "  met" if news else "  optional",
                        [result.type + where + (", as above" if news else ": none counts")],
                    )
                shown.update(news)
            else:
                _show_unmet(claim, result, where, advise)
        placed = {each.id for result in claim.requirements for each in result.evidence}
        loose = [each for each in claim.evidence if each.id not in placed]
        field("  other", _findings([each for each in loose if each.polarity == "refutes" or claim.missing]))
        if advise and (against := [each for each in loose if each.refutes]):
            field("  next", [how_to_clear(against[-1].id)])
        field("  note", claim.notes)


def field(label: str, lines: Sequence[str]) -> None:
    for number, line in enumerate(lines):
        say(f"{'' if number else label:10} {line}")


def _show_unmet(claim: ClaimResult, result: RequirementResult, where: str, advise: Advise | None) -> None:
    field("  expected", [result.expected + where])
    count = [f"{result.supporters} of {result.threshold} principals"] if result.threshold > 1 else []
    field("  found", [*count, *_findings(result.evidence)] or ["nothing"])
    if advise is not None:
        advice = advise(claim, result)
        field("  nearest", [advice.nearest] if advice.nearest else [])
        field("  next", advice.next)


def _findings(findings: Sequence[Finding]) -> list[str]:
    """The newest few, with refutations that count ahead of anything else."""
    kept = sorted(findings, key=lambda each: each.refutes)[-MAX_FINDINGS:]
    lines = [f"({len(findings) - len(kept)} more: see --json)"] if len(findings) > len(kept) else []
    for each in (each for each in findings if each in kept):
        lines.append(f"{short(each.id)} {each.polarity}, by {each.signer or 'an unknown key'}: {each.summary}")
        if each.reason or each.detail:
            lines.append("  " + ": ".join(filter(None, (each.reason, each.detail))))
    return lines


def _question(question: Question, *, received: bool) -> list[str]:
    parts = [f"contract {short_ref(question.contract)}", f"gate {question.gate}" if question.gate else "every claim"]
    parts += [f"{key}={value}" for key, value in question.scope.items()]
    bound = [f"{key}={value}" for key, value in question.binding.items() if key not in question.scope]
    return [", ".join(parts), *([f"binding values, from the sender: {', '.join(bound)}"] if bound and received else [])]
