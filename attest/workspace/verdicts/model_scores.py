"""`check`'s last step: has each judge score the evidence that it has not yet, and logs what it says."""

from datetime import UTC, datetime

from msgspec import structs

from attest.collect.model_judge import ask
from attest.errors import AttestError
from attest.model.contract.types import Claim, Contract
from attest.model.statements.predicates import Evaluation, Evidence
from attest.verify.judges import shown_to_judge
from attest.workspace.verdicts.verify import Verification


def ask_judges(hearing: Verification) -> None:
    workspace, verdict = hearing.workspace, hearing.so_far()
    all_else_holds = bool(hearing.so_far(_without_judges(hearing.contract)))
    waiting = [
        (claim, result, hearing.plan.claim(claim.id).requirements[result.position])
        for claim in (verdict.claims if verdict is not None else ())
        for result in claim.requirements
        if result.unscored and result.basis
    ]
    due = [each for each in waiting if all_else_holds or not each[2].settings.deterministic_first]
    if len(due) < len(waiting):
        workspace.notify("the judge is asked only once all else holds")
    for number, (claim, result, requirement) in enumerate(due, start=1):
        judge, trust = requirement.judge, workspace.config.trust()
        assert judge and result.subject and result.basis
        label = f"[{number}/{len(due)}] {claim.id}: {judge.principal}"
        if not (judge.command or judge.url):
            workspace.notify(f"{label} cannot be asked from here, since the contract gives it no command or url")
            continue
        key = workspace.signer(judge.principal, trust)
        ids = sorted({each.id for each in result.evidence if each.supports})
        shown = [
            shown_to_judge(said) for each in ids if isinstance(said := workspace.writer.find(each).predicate, Evidence)
        ]
        question = {"claim": claim.says or claim.id, "text": claim.covers, "evidence": sorted(shown, key=str)}
        try:
            opinion = ask(judge, question, workspace.root)
        except AttestError as error:
            workspace.notify(hearing.redactor.text(f"{label} gave no score: {error}"))
            continue
        said = Evaluation(
            **key.stamp(),
            claim=claim.id,
            basis=result.basis,
            evidence=ids,
            score=opinion.score,
            reason=hearing.redactor.text(opinion.reason),
            model=hearing.redactor.text(opinion.model),
            prompt_digest=opinion.prompt_digest,
            observed_at=datetime.now(UTC),
            scope=hearing.scope,
        )
        workspace.writer.submit(key.sign([result.subject], said), trust)
        workspace.notify(f"{label} scores {said.score:g}")


def _without_judges(contract: Contract) -> Contract:
    def stripped(claim: Claim) -> Claim:
        return structs.replace(claim, requirements=tuple(structs.replace(e, judge=None) for e in claim.requirements))

    return structs.replace(contract, claims={name: stripped(each) for name, each in contract.claims.items()})
