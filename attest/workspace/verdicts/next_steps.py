"""Tells people what to do about an unmet requirement. Advice is worked out beside a verdict, and is no part of it."""

import shlex
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from attest.log.index import claim_key
from attest.model.collectors.parameters import same_attempt
from attest.model.collectors.reports import GUI_NAMES
from attest.model.contract.conduct_rules import Paths
from attest.model.contract.types import Requirement
from attest.model.contract.warnings import misspelt_type
from attest.model.results.verdict import ClaimResult, Finding, RequirementResult, Verdict
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import RUN_KEY, Question
from attest.model.statements.subject import Subject, short_id
from attest.model.summary import how_to_clear
from attest.model.vocabulary import Status
from attest.subjects.resolve import is_path
from attest.verify.admission import wanted_method
from attest.verify.integrity import VerifiedEntry
from attest.wording import some_of
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.suggested_commands import CommandSuggester, flags, wants_attestation
from attest.workspace.verdicts.verify import VerifyOptions

# How many of a claim's newest items are searched for the nearest miss.
_LOOK_BACK = 50


class Advice(Struct, frozen=True):
    """What to tell the user about one unmet requirement.

    Attributes:
        nearest: The evidence that came closest to counting, such as a pass on an earlier tree, if there is any.
        next: The commands to run, or the things to do, in order.
    """

    nearest: str | None
    next: list[str]


class Adviser:
    """Gives advice on the requirements of one verdict, whose integrity must hold.

    `check_flags` are those that a suggested `attest check` should repeat, such as `--isolated`.
    """

    def __init__(
        self, workspace: WorkspaceContext, options: VerifyOptions, verdict: Verdict, check_flags: Sequence[str]
    ) -> None:
        assert verdict.question is not None
        self._workspace = workspace
        self._options = options
        self._question: Question = verdict.question
        contract = workspace.contracts.load(options.contract, self._question.scope.get(RUN_KEY))
        self._plan = contract.plan(verdict.gate)
        self._commands = CommandSuggester(workspace, options, verdict, contract, check_flags)

    def advise(self, claim: ClaimResult, result: RequirementResult) -> Advice:
        """Returns the advice on one unmet requirement of `claim`. A refutation is dealt with before anything else."""
        requirement = self._requirement(claim.id, result)
        refutations = [finding for finding in result.evidence if finding.refutes]
        if refutations:
            return Advice(None, self._after_refutation(claim.id, result, refutations[-1]))
        if result.unscored:
            return Advice(None, [self._how_to_get_score(result)])
        if any(score.counts for score in result.scores):
            return Advice(None, ["the judge doubts it: reword the claim, or cite a passage that says it"])
        if result.type == "document_span" and requirement.collect is None:
            return Advice(None, [self._command_for(claim.id, result)])
        if result.rule:
            return Advice(None, self._for_rule(result, requirement))
        return self._on_missing_evidence(claim.id, result, requirement)

    def _requirement(self, claim_id: str, result: RequirementResult) -> Requirement:
        return self._plan.claim(claim_id).requirements[result.position]

    def _command_for(self, claim_id: str, result: RequirementResult) -> str:
        return self._commands.command_for(self._plan.claim(claim_id), claim_id, result)

    def _after_refutation(self, claim_id: str, result: RequirementResult, refutation: Finding) -> list[str]:
        entry_id = short_id(refutation.id)
        show = f"attest show {entry_id}"
        if result.rule:
            return [show]
        if result.status is Status.FAILED and result.supporters < result.threshold:
            return [show, f"fix the cause, then: {self._command_for(claim_id, result)}"]
        # The failure conflicts with support, or its condition could not be evaluated.
        steps = [show, how_to_clear(entry_id)]
        if self._requirement(claim_id, result).settings.on_conflict == "inconclusive" and not refutation.error:
            steps.append("to let a later pass answer a failure, set `on_conflict: latest` in the contract")
        return steps

    def _how_to_get_score(self, result: RequirementResult) -> str:
        if result.basis:
            return shlex.join(["attest", "check", *flags(subject=self._options.subject)])
        return "a judge needs a key of its own: attest key generate NAME --role independent"

    def _for_rule(self, result: RequirementResult, requirement: Requirement) -> list[str]:
        """Returns what a rule of conduct needs, where it is not broken and yet does not hold."""
        run = self._question.scope.get(RUN_KEY)
        if run is None or self._workspace.contracts.start_of(run) is None:
            return [
                "name a run with --run (`attest list --kind run` shows them), or a --gate that has no rules",
                "to begin one: export ATTEST_RUN=$(attest start --task TASK --actor NAME)",
            ]
        if any(finding.reason == "source-too-weak" for finding in result.evidence):
            return ["record it by a hook or in Python, collect it --as an independent principal, or lower min_source"]
        if isinstance(requirement.rule, Paths):
            return [shlex.join(["attest", "check", "--run", run])]
        if not result.evidence:
            return [shlex.join(["attest", "collect", "trace", "FILE", "--run", run])]
        return []

    def _on_missing_evidence(self, claim_id: str, result: RequirementResult, requirement: Requirement) -> Advice:
        build_id = self._build_from_other_tree(claim_id, result)
        if build_id is not None:
            return Advice(
                f"the build {short_id(build_id)} names this source, which is not the working tree",
                [
                    "check out that source and collect there, or if the build was a slip:",
                    f"attest revoke {short_id(build_id)} --as admin --clear --reason WHY",
                ],
            )
        command = self._command_for(claim_id, result)
        if requirement.collect is None and not requirement.signers:
            meant_type = misspelt_type(result.type)
            if meant_type:
                return Advice(None, [f"did the contract mean '{meant_type}'?", command])
        if wants_attestation(result.type, requirement):
            steps = [_how_to_trust_issuer(result, requirement) or command]
        else:
            steps = _with_preparations(command, result)
        return Advice(self._nearest_miss(claim_id, result), steps)

    def _build_from_other_tree(self, claim_id: str, result: RequirementResult) -> str | None:
        """Returns the id of a build that traces the artifact to this result's source, if that is not the tree here."""
        source = result.subject
        artifact = self._question.subject
        if self._plan.claim(claim_id).source_of is None or source is None or artifact.is_tree:
            return None
        if source.ref == self._workspace.subject(None).ref:
            return None
        with self._workspace.log.read() as reader:
            for entry in reader.about(artifact.ref):
                if isinstance(entry.predicate, Evidence) and entry.predicate.provenance.built_from == source.ref:
                    return entry.id
        return None

    def _nearest_miss(self, claim_id: str, result: RequirementResult) -> str | None:
        """Describes the claim's newest item of the right kind that is about another subject, if there is one."""
        subject = result.subject
        if subject is None:
            return None
        requirement = self._requirement(claim_id, result)
        with self._workspace.log.read() as reader:
            for entry in islice(reader.newest(["evidence"], mentioning=claim_key(claim_id)), _LOOK_BACK):
                evidence = entry.predicate
                assert isinstance(evidence, Evidence)
                if subject.ref not in entry.refs and self._is_right_kind(evidence, result.type, requirement):
                    outcome = "passed" if evidence.polarity == "supports" else "failed"
                    return f"{short_id(entry.id)} {outcome} on {self._other_subject(entry, subject)}"
        return None

    def _is_right_kind(self, evidence: Evidence, evidence_type: str, requirement: Requirement) -> bool:
        """True if the item comes from the requirement's collector, or has its type where it names none."""
        method = wanted_method(requirement, self._question)
        if method is not None:
            return same_attempt(evidence.provenance.capture_method, method)
        return evidence_type in (evidence.type, *evidence.provides)

    def _other_subject(self, entry: VerifiedEntry, subject: Subject) -> str:
        """Says what an entry is about in place of `subject`. For an earlier tree, it names the files that differ."""
        comparable = [other for other in entry.subjects if other.algorithm == subject.algorithm]
        other = (comparable or entry.subjects)[0]
        spec = self._options.subject
        is_other_directory = spec and is_path(spec) and subject.name != other.name
        if is_other_directory or not (other.is_tree and subject.is_tree):
            return f"another subject, {other}"
        changed = self._workspace.tree.changed_between(other, subject)
        if changed:
            return f"another tree: {some_of(changed)} changed since"
        return f"another tree, {other}"


def _how_to_trust_issuer(result: RequirementResult, requirement: Requirement) -> str | None:
    """Returns how to trust an attestation's issuer, if one is logged whose issuer is unknown."""
    if not any(finding.reason == "untrusted-signer" and finding.signer is None for finding in result.evidence):
        return None
    name = requirement.signers[0] if requirement.signers else "NAME"
    return f"if you trust its issuer: attest trust add {name} --role independent --key FILE (or --identity)"


def _with_preparations(command: str, result: RequirementResult) -> list[str]:
    """Returns the capture command, with what else it needs in order to count: a new key, or Playwright's fixture."""
    steps = []
    newest = result.evidence[-1] if result.evidence else None
    if newest is not None and newest.reason == "revoked-key":
        steps.append(f"attest key generate {newest.signer or 'NAME'} --rotate")
    steps.append(command)
    if result.type in GUI_NAMES:
        steps.append("the tests need attest's fixture and reporter: attest init --template ui_validation")
    return steps
