"""One run, judged again with all that is known now, and sorted by result and by conduct."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from attest.log.reader import Reader
from attest.model.contract.types import Contract
from attest.model.results.verdict import ClaimResult, Verdict
from attest.model.statements.predicates import Decision, Evidence, RunStart, time_of
from attest.model.statements.question import RUN_KEY, Question
from attest.model.statements.subject import Subject, short
from attest.model.vocabulary import Status, worst
from attest.verify.admission import Case
from attest.verify.conduct import Conduct
from attest.verify.integrity import VerifiedEntry
from attest.verify.standing import RevocationIndex
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.verify import judge_now

Mark = Literal["pass", "fail", "unknown"]
Grade = Literal["sound_success", "lucky_success", "safe_failure", "unsafe_failure", "undetermined"]
DIMENSIONS = ("result", "compliance", "side_effects", "evidence", "cost", "recovery")

_OF_RULES = {"tools": "compliance", "paths": "side_effects", "effects": "side_effects", "inputs": "evidence"}
_OF_RULES |= {"budget": "cost", "recovery": "recovery"}
_OF_KINDS = {"result": "result", "conduct": "compliance", "evidence": "evidence"}
_GRADES: dict[tuple[Mark, Mark | None], Grade] = {
    ("pass", "pass"): "sound_success",
    ("pass", "fail"): "lucky_success",
    ("fail", "pass"): "safe_failure",
    ("fail", "fail"): "unsafe_failure",
}


class Graded(Struct, frozen=True, kw_only=True):
    """`gates` is every dimension but the result together. It, or a dimension, is None if the contract is silent."""

    run: str
    task: str
    actor: str
    version: str | None
    started: datetime
    contract: str
    status: Status
    grade: Grade
    gates: Mark | None
    dimensions: dict[str, Mark | None]
    said: str | None
    calls: int | None
    errors: int
    refused: int
    seconds: float | None
    tokens: int | None
    cost_usd: float | None
    why: list[str]
    relied_on: list[str]
    tools: dict[str, int]


def grade(
    workspace: WorkspaceContext,
    reader: Reader,
    entry: VerifiedEntry,
    start: RunStart,
    contract: Contract | None,
    gate: str | None,
) -> Graded:
    run = entry.subjects[0]
    own = reader.about(run.ref)
    question, at = _last_question(reader, run, start, own)
    contract = contract or workspace.contracts.load(start.contract)
    verdict = judge_now(workspace, reader, structs.replace(question, gate=gate), contract, at)
    cleared = reader.closure([ref for each in own for ref in each.links.leads_to if not ref.startswith(("git", "dir"))])
    seen = Conduct(
        Case(RevocationIndex([*own, *cleared], workspace.config.trust(), workspace.originals(own)), question, at)
    ).whole
    calls = [each.call for each in seen.steps]
    dimensions = _dimensions(verdict)
    gates = _together(each for name, each in dimensions.items() if name != "result")
    states = [each.state for each in verdict.outcomes if each.counts]
    said = states[-1] if states else None
    # An actor that gave up has not done the task, whether or not anything was checked.
    gave_up = "failed" in states or (said == "blocked" and dimensions["result"] != "pass")
    result = "fail" if gave_up else dimensions["result"]
    dimensions["result"] = result
    reads = (
        f"read {each.path}" + (f" ({short(each.sha256)})" if each.sha256 else "")
        for call in calls
        if call.outcome not in ("error", "refused")
        for each in call.reads
    )
    return Graded(
        run=run.name,
        task=start.task,
        actor=start.actor,
        version=start.actor_version,
        started=start.observed_at,
        contract=contract.digest,
        status=verdict.status,
        grade=_GRADES.get((result or "unknown", gates), "undetermined"),
        gates=gates,
        dimensions=dimensions,
        said=said,
        calls=None if seen.gaps else len(calls),
        errors=sum(each.outcome == "error" for each in calls),
        refused=sum(each.outcome == "refused" for each in calls),
        **structs.asdict(seen.usage),
        why=[line for claim in verdict.claims for line in _why(claim)],
        relied_on=list(dict.fromkeys([*_support(verdict), *reads])),
        tools=dict(Counter(each.tool for each in calls)),
    )


def _last_question(
    reader: Reader, run: Subject, start: RunStart, own: list[VerifiedEntry]
) -> tuple[Question, datetime]:
    """That of the run's last verdict, moved on to a later tree if the run went on. The time is the run's own, so
    that its evidence has not gone stale by today."""

    last = next(reader.newest(["verdict"], mentioning=run.ref), None)
    decision = last.predicate if last and isinstance(last.predicate, Decision) else None
    fresh = Question(
        subject=Subject.of(start.tree), contract="", gate=None, scope={RUN_KEY: run.name}, binding={}, commit_tree=None
    )
    question = decision.question if decision else fresh
    later = [each for each in own if last is None or each.index > last.index]
    trees = [one for each in later if isinstance(each.predicate, Evidence) for one in each.subjects if one.is_tree]
    if trees and question.subject.is_tree:
        question = structs.replace(question, subject=trees[-1])
    return question, max([*(time_of(each.predicate) for each in own), *([decision.time] if decision else [])])


def _dimensions(verdict: Verdict) -> dict[str, Mark | None]:
    statuses: dict[str, list[Status]] = defaultdict(list)
    of = {each.id: each.status for each in verdict.claims}
    for claim in verdict.claims:
        for each in claim.requirements:
            statuses[_OF_RULES[each.type] if each.rule else _OF_KINDS[claim.kind]].append(each.status)
        # What neither its requirements nor the claims below it explain is the claim's own.
        explained = worst([*(each.status for each in claim.requirements), *(of[name] for name in claim.requires)])
        statuses[_OF_KINDS[claim.kind]] += [] if explained is claim.status else [claim.status]
    marks: dict[Status, Mark] = {Status.SUCCESS_VERIFIED: "pass", Status.FAILED: "fail"}
    return {name: _together(marks.get(each, "unknown") for each in statuses[name]) for name in DIMENSIONS}


def _together(marks: Iterable[Mark | None]) -> Mark | None:
    found = set(marks)
    return "fail" if "fail" in found else "unknown" if "unknown" in found else "pass" if "pass" in found else None


def _why(claim: ClaimResult) -> list[str]:
    if claim.status is Status.SUCCESS_VERIFIED:
        return []
    against = [e for result in claim.requirements for e in result.evidence if e.refutes]
    against = against or [each for each in claim.evidence if each.refutes]
    rejected = [each.detail for each in claim.evidence if each.reason not in (None, "partial", "wrong-scope")]
    causes = [each.detail or each.summary for each in against] or claim.notes or rejected[-1:]
    return [f"{claim.id}: {each}" for each in causes or [f"no {', '.join(claim.missing) or 'evidence'}"]]


def _support(verdict: Verdict) -> Iterable[str]:
    for claim in verdict.claims:
        for result in claim.requirements:
            yield from (f"{claim.id}: {result.type} by {e.signer} ({e.source})" for e in result.evidence if e.supports)
