"""The one path for judging: a pure function of entries, question, contract, trust and time."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import structs

from attest.model.contract.types import EACH, Claim, Contract, Plan
from attest.model.results.verdict import Finding, Integrity, LogPosition, Verdict
from attest.model.statements.predicates import Evidence, originals_of
from attest.model.statements.question import Question
from attest.model.trust.types import Trust
from attest.model.vocabulary import worst
from attest.verify.admission import Case, finding
from attest.verify.claims import Judged, judge_claim
from attest.verify.conduct import Conduct
from attest.verify.integrity import VerifiedEntry
from attest.verify.outcomes import weigh_outcomes, with_outcomes
from attest.verify.standing import Objection, RevocationIndex


def judge(
    question: Question,
    contract: Contract,
    entries: Sequence[VerifiedEntry],
    trust: Trust,
    *,
    at: datetime,
    log: LogPosition,
    originals: Mapping[str, bytes],
) -> Verdict:
    """`originals` has, by digest, each snapshot that `needed_snapshots` names."""
    if contract.digest != question.contract:
        raise ValueError("the question names another contract")
    case = Case(RevocationIndex(entries, trust, originals), question, at)
    plan, conduct = contract.plan(question.gate, case.standing.risk(question.run)), Conduct(case)
    deciding = _each(case, plan.claims[EACH], conduct) if contract.each else _named(case, plan, conduct)
    outcomes = weigh_outcomes(case)
    return Verdict(
        status=with_outcomes(worst(each.result.status for each in deciding), outcomes),
        integrity=Integrity(True, []),
        subject=question.subject,
        log=log,
        claims=[each.result for each in deciding],
        outcomes=outcomes,
        unplaced=_unplaced(case, deciding),
        question=question,
        gate=plan.gate,
        time=at,
    )


def _named(case: Case, plan: Plan, conduct: Conduct) -> list[Judged]:
    judged: dict[str, Judged] = {}
    for claim in plan.claims.values():
        judged[claim.id] = judge_claim(case, claim, judged, conduct)
    return [judged[name] for name in plan.judged]


def _each(case: Case, template: Claim, conduct: Conduct) -> list[Judged]:
    from attest.verify.answers import claims_made

    made, whole = claims_made(case, template)
    judged = [Judged(whole, [])]
    for each in made:
        claim = structs.replace(template, id=each.listed.id, says=each.listed.says, covers=each.covers)
        one = judge_claim(case, claim, {}, conduct)
        result = structs.replace(one.result, id=each.label, offsets=each.listed.offsets, covers=each.covers)
        judged.append(Judged(result, one.subjects))
    return judged


def needed_snapshots(entries: Iterable[VerifiedEntry]) -> set[str]:
    return {digest for entry in entries for digest in originals_of(entry.predicate)}


def foreign_algorithms(entries: Iterable[VerifiedEntry]) -> set[str]:
    """Those under which an asker who has the file should hash it, for `Question.digests`."""
    wrappers = (each.predicate for each in entries if isinstance(each.predicate, Evidence))
    digests = (each.facts.get("digest") for each in wrappers if each.wraps_attestation)
    return {name for each in digests if isinstance(each, dict) for name in each}


def _unplaced(case: Case, deciding: list[Judged]) -> list[Finding]:
    """Refutations that no judged claim answers for. They decide nothing, and stay on show."""
    placed = {each.id for claim in deciding for each in claim.result.evidence}
    subjects = [*case.question.roots, *(subject for claim in deciding for subject in claim.subjects)]
    findings = {}
    for ref in dict.fromkeys(subject.ref for subject in subjects):
        for item in case.standing.items(None, ref):
            if item.evidence.polarity == "refutes" and item.entry.id not in placed:
                names = ", ".join(item.evidence.claims) or "no claim"
                aside = Objection("wrong-scope", f"it names {names}, and fits no claim judged here")
                findings[item.entry.index] = finding(case, item, "refutes", case.standing.clearing(item.entry) or aside)
    return [findings[index] for index in sorted(findings)]
