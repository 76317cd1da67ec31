"""Words the command that would supply the evidence for an unmet requirement."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attest.model.collectors.catalog import EXAMPLES
from attest.model.collectors.command import RunMethod
from attest.model.collectors.supply_chain import AttestationMethod
from attest.model.contract.types import Claim, Contract, Requirement
from attest.model.results.verdict import RequirementResult, Verdict
from attest.model.statements.question import COMMIT_KEY, RUN_KEY
from attest.model.vocabulary import ROLES, Role, source_of, strength
from attest.verify.scope import present_values
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.verify import VerifyOptions


class _SignerChoice(NamedTuple):
    """Whom to sign as. `name` is None for the command's default. `remark` says what must be done first, if anything."""

    name: str | None = None
    remark: str | None = None


class CommandSuggester:
    """Words commands that keep the subject, scope and contract of one verdict's question.

    `check_flags` are those that a suggested `attest check` should repeat, such as `--isolated`.
    """

    def __init__(
        self,
        workspace: WorkspaceContext,
        options: VerifyOptions,
        verdict: Verdict,
        contract: Contract,
        check_flags: Sequence[str],
    ) -> None:
        assert verdict.question is not None
        self._keyring = workspace.keyring
        self._options = options
        self._question = verdict.question
        self._check_flags = check_flags
        self._judged_several_claims = len(verdict.claims) > 1
        self._must_name_claim = len(contract.claims) > 1 or contract.is_for_answers
        self._principals = workspace.config.trust(options.trust).principals

    def command_for(self, claim: Claim, claim_id: str, result: RequirementResult) -> str:
        """Returns the command line that would supply a requirement. An answer's claims share one `claim`."""
        requirement = claim.requirements[result.position]
        signer = self._choose_signer(result, requirement)
        if requirement.collect is not None and signer.name is None:
            return self._check_command(claim, requirement)

        command, tail = self._capture_words(result.type, requirement)
        is_about_asked_subject = result.subject == self._question.subject
        words = ["attest", *command]
        words += flags(
            claim=claim_id if self._must_name_claim else None,
            subject=self._options.subject if is_about_asked_subject else None,
            contract=self._options.contract,
        )
        words += self._scope_flags(claim, requirement, requirement.settings.scope)
        if signer.name is not None:
            words += ["--as", signer.name]
        line = shlex.join([*words, *tail])
        return line if signer.remark is None else f"{line}  # {signer.remark}"

    def _check_command(self, claim: Claim, requirement: Requirement) -> str:
        options = self._options
        words = ["attest", "check", *self._check_flags]
        if self._judged_several_claims:
            words.append("--only-missing")
        words += flags(subject=options.subject, contract=options.contract, trust=options.trust, gate=options.gate)
        words += self._scope_flags(claim, requirement, {})
        return shlex.join(words)

    def _capture_words(self, evidence_type: str, requirement: Requirement) -> tuple[list[str], list[str]]:
        """Returns the words of a capture command that go before the shared flags, and those that go after them."""
        if requirement.collect is not None:
            placeholders = dict.fromkeys(requirement.collect.scope_keys, "VALUE")
            method = requirement.collect.filled(placeholders | present_values(self._question, requirement.settings))
            if isinstance(method, RunMethod):
                # Flags must come before the `--` that starts the command.
                command, *tail = method.words
                return [command], tail
            return method.words, []
        example = EXAMPLES.get(evidence_type)
        if example is None:
            return ["record", "--type", evidence_type], []
        return example.command.split(), example.tail.split()

    def _scope_flags(self, claim: Claim, requirement: Requirement, fixed_scope: Mapping[str, str]) -> list[str]:
        """Returns the question's scope and `fixed_scope` as flags, with VALUE for each needed key that has no value."""
        needed_keys = [key for key in requirement.settings.binding if key != COMMIT_KEY]
        if requirement.collect is not None:
            needed_keys += requirement.collect.scope_keys
        if claim.about_run:
            needed_keys.append(RUN_KEY)
        present = present_values(self._question, requirement.settings)
        placeholders = {key: "VALUE" for key in needed_keys if key not in present}
        words = []
        for key, value in {**placeholders, **self._question.scope, **fixed_scope}.items():
            if key == RUN_KEY:
                words += ["--run", value]
            else:
                words += ["--scope", f"{key}={value}"]
        return words

    def _choose_signer(self, result: RequirementResult, requirement: Requirement) -> _SignerChoice:
        """Chooses a principal whose evidence would count, and who has not supported this requirement yet."""
        # An attestation counts as its issuer's, whoever logs it.
        if wants_attestation(result.type, requirement):
            return _SignerChoice()
        is_observed = requirement.collect is not None or result.type in EXAMPLES
        weakest = strength(requirement.settings.min_source)
        roles = [role for role in ROLES if strength(source_of(role, observed=is_observed)) >= weakest]
        if not roles:
            return _SignerChoice(remark="but typed facts are never independent: this needs a `collect:`")

        default = "harness" if is_observed else "agent"
        names = self._unheard_signers(result, requirement, default)
        for name in names:
            if name in self._principals and self._principals[name].role in roles:
                return _SignerChoice(None if name == default else name)
        return self._signer_to_set_up(names, requirement, roles[0])

    def _unheard_signers(self, result: RequirementResult, requirement: Requirement, default: str) -> list[str]:
        """Returns those who may sign for a requirement and have not supported it. `admin` is never implied."""
        allowed = requirement.signers or (default, *(name for name in self._principals if name != "admin"))
        supporters = {finding.signer for finding in result.evidence if finding.supports}
        return [name for name in allowed if name not in supporters]

    def _signer_to_set_up(self, names: list[str], requirement: Requirement, role: Role) -> _SignerChoice:
        """Says how to get a signer with `role`, where none of `names` is trusted with it."""
        for name in names:
            if name not in self._principals:
                command = "trust add" if name in self._keyring.names() else "key generate"
                return _SignerChoice(name, f"first: attest {command} {name} --role {role}")
        if requirement.signers:
            return _SignerChoice(names[0] if names else "NAME", f"but it needs the role {role} in the trust file")
        return _SignerChoice("NAME", f"first: attest key generate NAME --role {role}")


def wants_attestation(evidence_type: str, requirement: Requirement) -> bool:
    """True if the requirement is met by another party's attestation."""
    if requirement.collect is not None:
        return isinstance(requirement.collect, AttestationMethod)
    return evidence_type in AttestationMethod.declaration.examples


def flags(**values: object) -> list[str]:
    """Returns `--NAME VALUE`, as two words, for each value that is not None."""
    words = []
    for name, value in values.items():
        if value is not None:
            words += [f"--{name}", str(value)]
    return words
