"""Captures evidence under a contract, which gives the claims, the subject and what to redact."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.observation import Observation
from attest.errors import AttestError
from attest.log import rules
from attest.model.collectors.command import STANDARD_OUTPUT, RunMethod
from attest.model.collectors.method import Method
from attest.model.contract.types import Claim, EvidenceSettings, Requirement
from attest.model.statements.subject import RUN, Subject, key_ref
from attest.model.summary import summarise
from attest.model.vocabulary import Polarity
from attest.workspace.capture.choose_claims import choose_claims
from attest.workspace.capture.signer import CaptureOptions, StatementSigner
from attest.workspace.context.backends import unless_unreachable
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import refuse_secrets

_JSON_FIELDS = ("id", "polarity", "facts", "type", "claims", "subjects", "summary")


class Captured(Struct, frozen=True):
    """An item of evidence that was just signed.

    Attributes:
        id: The entry's id.
        polarity: `supports` or `refutes`, as the collector saw it.
        facts: What was observed or typed, after redaction.
        type: The type of evidence, such as `test_result`.
        claims: The ids of the claims that it names. A candidate has none.
        subjects: What it is about, with the main subject first.
        summary: One line about it, for people.
        error: Why a declared report or output could not be read, if one could not.
        others: The further items, where one file gave several.
        unmet: True if a condition of the contract will turn it into a refutation.
        interrupted: True if a signal, such as Ctrl-C, stopped the collector. The item then refutes.
    """

    id: str
    polarity: Polarity
    facts: dict[str, Any]
    type: str
    claims: list[str]
    subjects: list[Subject]
    summary: str
    error: AttestError | None = None
    others: "list[Captured]" = []
    unmet: bool = False
    interrupted: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that `--json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins({name: getattr(self, name) for name in _JSON_FIELDS})
        if self.others:
            fields["others"] = [item.to_dict() for item in self.others]
        return fields


class ContractCollector(Struct, frozen=True):
    """A collector that the contract names. `method` has its placeholders filled from the capture's scope."""

    claim: Claim
    requirement: Requirement
    method: Method


class Capture(StatementSigner):
    """Signs evidence under the contract that applies, if there is one.

    Making one refuses a bad key, scope or contract, before anything runs or is logged. Pass `may_fingerprint=False`
    if no tree will be fingerprinted, which spares a search for leftover reports.
    """

    def __init__(self, workspace: WorkspaceContext, options: CaptureOptions, *, may_fingerprint: bool = True) -> None:
        super().__init__(workspace, options)
        self.contract = workspace.contracts.load_if_any(options.contract, self.run)
        self.redactor = workspace.config.redactor(self.contract.redact if self.contract else ())
        refuse_secrets(self.redactor, self.explicit_scope, None)
        if may_fingerprint and self._should_exclude_reports():
            self._exclude_leftover_reports()

    def contract_collectors(self) -> list[ContractCollector]:
        """Returns those of the contract's collectors whose placeholders this scope can fill."""
        if self.contract is None:
            return []
        collectors = []
        for claim, requirement in self.contract.plan().requirements():
            values = {**self.scope, **requirement.settings.scope, **self.explicit_scope}
            if requirement.collect is not None and values.keys() >= set(requirement.collect.scope_keys):
                collectors.append(ContractCollector(claim, requirement, requirement.collect.filled(values)))
        return collectors

    def contract_claims(self, claims: Sequence[str]) -> list[Claim]:
        """Returns the contract's claims with these ids, and skips the ids that it lacks."""
        if self.contract is None:
            return []
        return [self.contract.claims[name] for name in claims if name in self.contract.claims]

    def claims(self, collected_for: Sequence[Claim] = ()) -> list[str]:
        """Returns the ids of the claims that the item will name, by the rules of `choose_claims`."""
        return choose_claims(self.workspace, self.options, self.contract, collected_for)

    def subject(self, claims: Sequence[str]) -> Subject | None:
        """Returns the subject that the caller named, or else the run if all of `claims` are about it.

        None stands for the working tree, which a collector fingerprints at the moment that suits it.
        """
        if self.options.subject is not None:
            subject = self.workspace.subject(self.options.subject)
            refuse_secrets(self.redactor, {}, subject)
            return subject
        if not claims or self.run is None or self.contract is None:
            return None
        known = self.contract.claims
        if all(name in known and known[name].about_run for name in claims):
            return Subject.labelled(RUN, self.run)
        return None

    def store(self, observation: Observation, claims: list[str], scope: dict[str, str] | None = None) -> Captured:
        """Does what `log` does, and describes the item for the caller."""
        entry = self.log(observation, claims, scope)
        return Captured(
            id=entry.id,
            polarity="refutes" if observation.refutes else "supports",
            facts=observation.facts,
            type=observation.names[0],
            claims=claims,
            subjects=entry.subjects,
            summary=summarise(entry.predicate, entry.subjects[0]),
            error=observation.read_error,
            interrupted=observation.interrupted,
        )

    def warn_if_void(self, settings: Sequence[EvidenceSettings]) -> None:
        """Tells the user if the item cannot support: its scope fits none of `settings`, or its key is revoked."""
        lacking = [self._scope_lacking_for(setting) for setting in settings]
        if lacking and all(lacking):
            self.workspace.notify(f"to support, this item would need --scope {' --scope '.join(lacking[0])}")
        # It is only a notice, so a busy program need not ask the log for it every time.
        if self.writes_to_log and self.workspace.is_due(f"revocation of {self.key.public.id}"):
            self._warn_if_key_is_revoked()

    def _scope_lacking_for(self, settings: EvidenceSettings) -> list[str]:
        return [f"{key}={value}" for key, value in settings.scope.items() if self.scope.get(key) != value]

    def _warn_if_key_is_revoked(self) -> None:
        signer = self.options.signer
        with unless_unreachable(), self.workspace.log.read() as reader:
            if rules.has_withdrawal(reader.about(key_ref(self.key.public.id))):
                self.workspace.notify(
                    f"the key of '{signer}' is revoked, so this item can support nothing; "
                    f"make a new one with `attest key generate {signer} --rotate`"
                )

    def _should_exclude_reports(self) -> bool:
        """False for an item about a run, and for one in a batch that names its subject. The search runs git."""
        subject = self.options.subject
        if not subject:
            return True
        return not (self.workspace.writer.in_batch or str(subject).startswith("run:"))

    def _exclude_leftover_reports(self) -> None:
        """Has git ignore the reports that the contract's commands left in the tree earlier.

        It must come before any fingerprint. Done later, it would leave this item on a tree that nobody asks about.
        """
        workspace = self.workspace
        repository = workspace.tree.repository
        patterns = [
            workspace.root / collector.method.dir / pattern
            for collector in self.contract_collectors()
            if isinstance(collector.method, RunMethod)
            for pattern in collector.method.report
            if pattern != STANDARD_OUTPUT
        ]
        in_tree = [path.resolve() for path in patterns if not path.is_relative_to(workspace.locations.directory)]
        if repository is None:
            return
        untracked = repository.untracked_matching(in_tree)
        if untracked:
            from attest.collect.reports.reader import is_report

            workspace.outputs.exclude([path for path in untracked if is_report(path)])
