"""For people: the nearest miss and the next command. Worked out beside a verdict, never part of it."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec import Struct

from attest.log.index import claim_key
from attest.model.collectors.parameters import GUI_NAMES, same_attempt
from attest.model.contract.types import Requirement
from attest.model.contract.warnings import misspelt_type
from attest.model.results.verdict import ClaimResult, RequirementResult, Verdict
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import COMMIT_KEY, RUN_KEY, Question
from attest.model.statements.subject import short
from attest.model.statements.summary import how_to_clear
from attest.model.trust.types import Trust
from attest.model.vocabulary import ROLES, Status, source_of, strength
from attest.subjects.resolve import is_path
from attest.verify import scope
from attest.verify.admission import wanted_method
from attest.wording import some_of
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.verify import VerifyOptions

_LOOK_BACK = 50
_CAPTURED_BY = {
    "git_diff": ("collect diff", ""),
    "changed_files": ("collect diff", ""),
    "artifact_digest": ("run", "--output FILE -- BUILD_COMMAND"),
    "test_result": ("run", "--report REPORT.xml -- TEST_COMMAND"),
    "test_report": ("run", "--report REPORT.xml -- TEST_COMMAND"),
    "test_command": ("run", "-- TEST_COMMAND"),
    "test_exit_code": ("run", "-- TEST_COMMAND"),
    "command": ("run", "-- COMMAND"),
    "scan_result": ("run", "--report SCAN.sarif -- SCAN_COMMAND"),
    "system_state": ("collect http URL", ""),
    **dict.fromkeys(
        ("attestation", "provenance", "verification_summary", "witness_collection"), ("collect attestation FILE", "")
    ),
    "sbom": ("collect sbom FILE", ""),
    "trajectory": ("collect trace FILE", ""),
    "document_span": ("collect span SOURCE --quote TEXT", ""),
    "vex": ("collect vex FILE", ""),
    "screenshot": ("collect screenshot FILE", ""),
    **dict.fromkeys(GUI_NAMES, ("run", "--report REPORT.json -- npx playwright test")),
}


class Advice(Struct, frozen=True):
    nearest: str | None
    next: list[str]


class Adviser:
    def __init__(
        self, workspace: WorkspaceContext, inquiry: VerifyOptions, verdict: Verdict, check_flags: Sequence[str]
    ) -> None:
        self._check_flags = check_flags
        assert verdict.question is not None
        self._workspace = workspace
        self._inquiry = inquiry
        self._question: Question = verdict.question
        contract = workspace.contracts.load(inquiry.contract, self._question.scope.get(RUN_KEY))
        plan = contract.plan(verdict.gate)
        self._claims = {each.id: plan.claim(each.id) for each in verdict.claims}
        self._many_claims = len(contract.claims) > 1 or contract.each
        self._trust: Trust = workspace.config.trust(inquiry.trust)

    def on(self, claim: ClaimResult, result: RequirementResult) -> Advice:
        requirement = self._claims[claim.id].requirements[result.position]
        against = [each for each in result.evidence if each.refutes]
        if result.unscored and not against:
            again = shlex.join(["attest", "check", *_flags({"subject": self._inquiry.subject})])
            return Advice(
                None,
                [again]
                if result.basis
                else ["a judge needs a key of its own: attest key generate NAME --role independent"],
            )
        if any(each.counts for each in result.scores) and not against:
            return Advice(None, ["the judge doubts it: reword the claim, or cite a passage that says it"])
        if result.type == "document_span" and not against and requirement.collect is None:
            return Advice(None, [self._capture(claim.id, result, requirement)])
        if result.rule:
            return Advice(None, [f"attest show {short(against[-1].id)}"] if against else self._for_a_rule(result))
        if against:
            last = short(against[-1].id)
            again = self._capture(claim.id, result, requirement)
            if result.status is Status.FAILED and result.supporters < result.threshold:
                return Advice(None, [f"attest show {last}", f"fix the cause, then: {again}"])
            retry = ["to let a later pass answer a failure, set `on_conflict: latest` in the contract"]
            strict = requirement.settings.on_conflict == "inconclusive" and not against[-1].error
            return Advice(None, [f"attest show {last}", how_to_clear(last), *(retry if strict else ())])
        if build := self._build_from_elsewhere(claim.id, result):
            return Advice(
                f"the build {short(build)} names this source, which is not the working tree",
                [
                    "check out that source and collect there, or if the build was a slip:",
                    f"attest revoke {short(build)} --as admin --clear --reason WHY",
                ],
            )
        if meant := requirement.collect is None and not requirement.signers and misspelt_type(result.type):
            return Advice(None, [f"did the contract mean '{meant}'?", self._capture(claim.id, result, requirement)])
        steps = [self._capture(claim.id, result, requirement)]
        if _is_attested(result.type, requirement):
            unknown = any(each.reason == "untrusted-signer" and each.signer is None for each in result.evidence)
            name = next(iter(requirement.signers), "NAME")
            trust = f"if you trust its issuer: attest trust add {name} --role independent --key FILE (or --identity)"
            return Advice(self._nearest(claim.id, result), [trust] if unknown else steps)
        if result.type in GUI_NAMES:
            steps.append("the tests need attest's fixture and reporter: attest init --template ui_validation")
        if any(each.reason == "revoked-key" for each in result.evidence[-1:]):
            steps.insert(0, f"attest key generate {result.evidence[-1].signer or 'NAME'} --rotate")
        return Advice(self._nearest(claim.id, result), steps)

    def _for_a_rule(self, result: RequirementResult) -> list[str]:
        run = self._question.scope.get(RUN_KEY)
        if run is None or self._workspace.contracts.start_of(run) is None:
            return [
                "name a run with --run (`attest list --kind run` shows them), or a --gate that has no rules",
                "to begin one: export ATTEST_RUN=$(attest start --task TASK --actor NAME)",
            ]
        if any(each.reason == "source-too-weak" for each in result.evidence):
            return ["record it by a hook or in Python, collect it --as an independent principal, or lower min_source"]
        if result.type == "paths":
            return [shlex.join(["attest", "check", "--run", run])]
        return [] if result.evidence else [shlex.join(["attest", "collect", "trace", "FILE", "--run", run])]

    def _build_from_elsewhere(self, claim: str, result: RequirementResult) -> str | None:
        source, asked = result.subject, self._question.subject
        if self._claims[claim].source_of is None or source is None or asked.is_tree:
            return None
        if source.ref == self._workspace.subject(None).ref:
            return None
        with self._workspace.log.read() as reader:
            items = ((each.id, each.predicate) for each in reader.about(asked.ref))
            return next(
                (i for i, e in items if isinstance(e, Evidence) and e.provenance.built_from == source.ref), None
            )

    def _nearest(self, claim: str, result: RequirementResult) -> str | None:
        subject, spec = result.subject, self._inquiry.subject
        if subject is None:
            return None
        with self._workspace.log.read() as reader:
            for entry in islice(reader.newest(["evidence"], mentioning=claim_key(claim)), _LOOK_BACK):
                evidence = entry.predicate
                assert isinstance(evidence, Evidence)
                if subject.ref in entry.refs or not self._is_of_type(evidence, claim, result):
                    continue
                other = next(
                    (each for each in entry.subjects if each.algorithm == subject.algorithm), entry.subjects[0]
                )
                did = f"{short(entry.id)} {'passed' if evidence.polarity == 'supports' else 'failed'}"
                is_part = bool(spec and is_path(spec)) and subject.name != other.name
                if not (other.is_tree and subject.is_tree) or is_part:
                    return f"{did} on another subject, {other}"
                changed = self._workspace.tree.changed_between(other, subject)
                return f"{did} on another tree" + (f": {some_of(changed)} changed since" if changed else f", {other}")
        return None

    def _is_of_type(self, evidence: Evidence, claim: str, result: RequirementResult) -> bool:
        requirement = self._claims[claim].requirements[result.position]
        wanted = wanted_method(requirement, self._question)
        if wanted is not None:
            return same_attempt(evidence.provenance.capture_method, wanted)
        return result.type in (evidence.type, *evidence.provides)

    def _capture(self, claim: str, result: RequirementResult, requirement: Requirement) -> str:
        """The command that would supply this requirement."""
        inquiry, collect = self._inquiry, requirement.collect
        typed = collect is None and result.type not in _CAPTURED_BY
        signer, remark = self._signer(result, requirement, "agent" if typed else "harness", observed=not typed)
        # Whoever wraps an attestation is not its signer.
        signer, remark = ([], "") if _is_attested(result.type, requirement) else (signer, remark)
        if collect is not None and not signer:
            asked = {
                "subject": inquiry.subject,
                "contract": inquiry.contract,
                "trust": inquiry.trust,
                "gate": inquiry.gate,
            }
            several = ["--only-missing"] if len(self._claims) > 1 else []
            return shlex.join(
                [
                    "attest",
                    "check",
                    *self._check_flags,
                    *several,
                    *_flags(asked),
                    *self._scope_flags(claim, requirement, {}),
                ]
            )
        if collect is not None:
            values = scope.present_values(self._question, requirement.settings)
            words = collect.filled(dict.fromkeys(collect.scope_keys, "VALUE") | values).words
            command, tail = (words[:1], words[1:]) if "--" in words else (words, [])
        else:
            command, tail = map(str.split, _CAPTURED_BY.get(result.type, (f"record --type {result.type}", "")))
        about = inquiry.subject if result.subject == self._question.subject else None
        flags = _flags({"claim": claim if self._many_claims else None, "subject": about, "contract": inquiry.contract})
        scoped = self._scope_flags(claim, requirement, requirement.settings.scope)
        return shlex.join(["attest", *command, *flags, *scoped, *signer, *tail]) + remark

    def _scope_flags(self, claim: str, requirement: Requirement, fixed: Mapping[str, str]) -> list[str]:
        needed = [key for key in requirement.settings.binding if key != COMMIT_KEY]
        needed += requirement.collect.scope_keys if requirement.collect else []
        needed += [RUN_KEY] if self._claims[claim].about_run else []
        present = scope.present_values(self._question, requirement.settings)
        values = {**{key: "VALUE" for key in needed if key not in present}, **self._question.scope, **fixed}
        return [
            word
            for key, value in values.items()
            for word in (("--run", value) if key == RUN_KEY else ("--scope", f"{key}={value}"))
        ]

    def _signer(
        self, result: RequirementResult, requirement: Requirement, default: str, *, observed: bool
    ) -> tuple[list[str], str]:
        """The `--as` of someone whose word would count, and a remark if there is nobody."""
        floor = strength(requirement.settings.min_source)
        roles = [role for role in ROLES if strength(source_of(role, observed=observed)) >= floor]
        if not roles:
            return [], "  # but typed facts are never independent: this needs a `collect:`"
        principals = self._trust.principals
        heard = {each.signer for each in result.evidence if each.supports}
        anyone = (default, *(name for name in principals if name != "admin"))
        names = [name for name in requirement.signers or anyone if name not in heard]
        able = [name for name in names if name in principals and principals[name].role in roles]
        if able:
            return ([] if able[0] == default else ["--as", able[0]]), ""
        name = next((name for name in names if name not in principals), "NAME")
        if name == "NAME" and requirement.signers:
            return ["--as", names[0] if names else name], f"  # but it needs the role {roles[0]} in the trust file"
        held = name != "NAME" and name in self._workspace.keyring.names()
        return ["--as", name], f"  # first: attest {'trust add' if held else 'key generate'} {name} --role {roles[0]}"


def _is_attested(wanted: str, requirement: Requirement) -> bool:
    if requirement.collect is not None:
        return requirement.collect.kind == "attestation"
    return _CAPTURED_BY.get(wanted, ("",))[0].startswith("collect attestation")


def _flags(values: Mapping[str, object]) -> list[str]:
    return [word for name, value in values.items() if value is not None for word in (f"--{name}", str(value))]
