"""A verdict, for people: integrity first, then each claim, with what was expected and found where it is unmet."""

import shlex
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from attest.cli.output import message_lines, say, say_json
from attest.model.results.verdict import ClaimResult, Finding, RequirementResult, Verdict
from attest.model.statements.question import Question
from attest.model.statements.subject import Subject, short, short_ref
from attest.model.statements.summary import how_to_clear
from attest.model.times import format_instant
from attest.model.vocabulary import Status
from attest.report.text import finding_lines, outcome_lines, score_lines, strays, worth_showing

if TYPE_CHECKING:
    from attest.workspace.verdicts.next_steps import Advice

Advise = Callable[[ClaimResult, RequirementResult], "Advice"]


def deliver(verdict: Verdict, form: str | None, advise: Advise | None = None) -> int:
    if form == "json":
        say_json(verdict)
    elif form in ("markdown", "junit"):
        import click

        click.echo(import_module(f"attest.report.{form}").render(verdict).encode(), nl=False)
    else:
        show_verdict(verdict, advise)
    return verdict.exit_code


def show_verdict(verdict: Verdict, advise: Advise | None = None) -> None:
    say(f"{verdict.status}  {verdict.subject or ''}".rstrip(), status=verdict.status)
    if not verdict.integrity.ok:
        field(
            "integrity",
            [
                line
                for each in verdict.integrity.problems
                for line in message_lines(each.code, f"broken, {each.code}: {each.message}")
            ],
        )
        field("claims", ["not judged"])
        return
    assert verdict.log is not None and verdict.time is not None and verdict.question is not None
    field("because", verdict.notes)
    field("integrity", [f"intact: log {verdict.log.origin} at size {verdict.log.size}, {format_instant(verdict.time)}"])
    if verdict.issued is not None or verdict.question.gate or verdict.question.scope:
        field("question", _question(verdict.question, received=verdict.issued is not None))
    if verdict.gate != verdict.question.gate:
        field("gate", [f"{verdict.gate}, by the run's risk"])
    show_claims(verdict.claims, verdict.subject, advise)
    field("outcome", outcome_lines(verdict.outcomes))
    standing = [each for each in verdict.outcomes if each.counts and each.state != "done"]
    if advise and standing and verdict.status in (Status.FAILED, Status.BLOCKED):
        field(
            "  next",
            [f"once that is past, its signer says so: attest outcome done --as {standing[-1].signer or 'NAME'}"],
        )
    field("aside", finding_lines(verdict.unplaced))
    if verdict.issued is not None:
        issued = verdict.issued
        field("issued", [f"{issued.status} by {issued.signer or 'a key that you do not know'}, as {short(issued.id)}"])
        field("stamped", [format_instant(verdict.timestamp)] if verdict.timestamp else [])
        field("signed", [f"countersigned by {verdict.countersigner}"] if verdict.countersigner else [])
        if verdict.later is not None:
            field(
                "later",
                [f"{short(each.id)} {each.summary}" for each in verdict.later[-20:]] or ["nothing on this subject"],
            )
        field("unchecked", verdict.not_checked)
    else:
        field("verdict", [f"logged as {short(verdict.id)}" if verdict.id else "not logged"])


def show_claims(claims: Sequence[ClaimResult], subject: Subject | None, advise: Advise | None = None) -> None:
    for claim in claims:
        say(
            f"{'claim':10} {claim.id}: {claim.status}" + (f"  ({' '.join(claim.says.split())})" if claim.says else ""),
            status=claim.status,
        )
        shown: set[Finding] = set()
        for result in claim.requirements:
            where = f" on {result.subject}" if result.subject not in (None, subject) and not result.rule else ""
            if result.status is Status.SUCCESS_VERIFIED:
                news = worth_showing(result)
                if news and not shown.issuperset(news):
                    field("  met", [result.type + where, *finding_lines(news)])
                else:
                    field(
                        "  met" if news else "  optional",
                        [result.type + where + (", as above" if news else ": none counts")],
                    )
                shown.update(news)
            else:
                _show_unmet(claim, result, where, advise)
            field("  judge", score_lines(result))
        loose = strays(claim)
        field("  other", finding_lines(loose))
        if advise and (against := [each for each in loose if each.refutes]):
            field("  next", [how_to_clear(against[-1].id)])
        field("  note", claim.notes)
        if advise and claim.missing == ["claims"] and subject:
            field("  next", [f"attest claims {shlex.quote(subject.name)}"])


def field(label: str, lines: Sequence[str]) -> None:
    for number, line in enumerate(lines):
        say(f"{'' if number else label:10} {line}")


def _show_unmet(claim: ClaimResult, result: RequirementResult, where: str, advise: Advise | None) -> None:
    field("  expected", [result.expected + where])
    count = [f"{result.supporters} of {result.threshold} principals"] if result.threshold > 1 else []
    field("  found", [*count, *finding_lines(result.evidence)] or ["nothing"])
    if advise is not None:
        advice = advise(claim, result)
        field("  nearest", [advice.nearest] if advice.nearest else [])
        field("  next", advice.next)


def _question(question: Question, *, received: bool) -> list[str]:
    parts = [f"contract {short_ref(question.contract)}", f"gate {question.gate}" if question.gate else "every claim"]
    parts += [f"{key}={value}" for key, value in question.scope.items()]
    bound = [f"{key}={value}" for key, value in question.binding.items() if key not in question.scope]
    return [", ".join(parts), *([f"binding values, from the sender: {', '.join(bound)}"] if bound and received else [])]
