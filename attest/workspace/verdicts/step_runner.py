"""Runs the steps that steps.py planned, and skips those that are blocked or hold already."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from attest.collect import globs
from attest.collect.observation import OutputSink
from attest.files import hash_file
from attest.model.collectors.command import RunMethod
from attest.model.collectors.method import Method
from attest.model.collectors.parameters import is_as_isolated
from attest.model.results.verdict import RequirementResult, Verdict
from attest.model.statements.predicates import Evidence
from attest.model.statements.subject import short_id
from attest.model.vocabulary import Status
from attest.subjects.resolve import file_named
from attest.workspace.capture.collection import run_collector
from attest.workspace.capture.evidence import Capture, Captured
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.steps import CollectorStep, PlannedSteps, ServedRequirement
from attest.workspace.verdicts.verify import Verification

_REFUTED = (Status.FAILED, Status.INCONCLUSIVE)


class StepRunner:
    """Runs one plan's steps in order, and remembers what they refuted and built.

    With a `verification`, it can also see what the log held before. `output` gets what commands print.
    """

    def __init__(
        self,
        workspace: WorkspaceContext,
        options: CaptureOptions,
        output: tuple[OutputSink, OutputSink] | None,
        verification: Verification | None = None,
        *,
        only_missing: bool = False,
    ) -> None:
        self._workspace = workspace
        self._options = options
        self._output = output
        self._verification = verification
        self._only_missing = only_missing
        self._refuted_claims: set[str] = set()
        self._built_files: list[Path] = []

    def run(self, steps: PlannedSteps) -> Iterator[Captured]:
        """Yields every item once it is logged. After logging an interrupted step, it raises KeyboardInterrupt."""
        for number, (step, served) in enumerate(steps.items(), start=1):
            claims = list(dict.fromkeys(requirement.claim.id for requirement in served))
            label = f"[{number}/{len(steps)}] {', '.join(claims)}"
            preview = self._preview_if_needed(served)
            statuses = {} if preview is None else {claim.id: claim.status for claim in preview.claims}

            blocker = self._blocking_claim(step, served, statuses)
            if blocker is not None:
                if blocker in self._refuted_claims or statuses[blocker] in _REFUTED:
                    self._workspace.notify(f"{label}: skipped, since {blocker} is refuted")
                    self._refuted_claims.update(claims)
                else:
                    self._workspace.notify(f"{label}: skipped, since {blocker} is not verified")
                continue

            if self._only_missing and preview is not None:
                earlier_support = self._earlier_support(preview, step, served)
                if earlier_support:
                    self._workspace.notify(f"{label}: already holds")
                    for evidence in earlier_support:
                        self._remember_built_files(step.method, evidence.facts)
                    continue

            self._workspace.notify(f"{label}: {step.method}")
            captured = self._collect(step, claims)
            yield structs.replace(captured, others=[])
            yield from captured.others

    def _preview_if_needed(self, served: list[ServedRequirement]) -> Verdict | None:
        """Returns the verdict so far, if there can be one and it could cause this step to be skipped."""
        if self._verification is None:
            return None
        if self._only_missing or any(requirement.claim.requires for requirement in served):
            return self._verification.preview()
        return None

    def _blocking_claim(
        self, step: CollectorStep, served: list[ServedRequirement], statuses: Mapping[str, Status]
    ) -> str | None:
        """Returns a required claim that blocks the step, or None unless every claim that it serves is blocked.

        A refuted claim blocks any step: a probe of what was never deployed only adds a failure. A command is blocked
        by any claim that is not verified, since it may be the deployment itself.
        """
        if isinstance(step.method, RunMethod):
            unmet = {name for name, status in statuses.items() if status is not Status.SUCCESS_VERIFIED}
        else:
            unmet = {name for name, status in statuses.items() if status in _REFUTED}
        unmet |= self._refuted_claims
        # A step does not wait for a claim that it collects for itself.
        unmet -= {requirement.claim.id for requirement in served}
        blockers = [unmet.intersection(requirement.claim.requires) for requirement in served]
        return min(blockers[0]) if all(blockers) else None

    def _earlier_support(
        self, preview: Verdict, step: CollectorStep, served: list[ServedRequirement]
    ) -> list[Evidence]:
        """Returns the evidence by which the step's requirements hold already, or nothing unless they all do."""
        results_by_claim = {claim.id: claim.requirements for claim in preview.claims}
        support: list[Evidence] = []
        for claim, position in served:
            # A claim about an artifact's source has one result for each source.
            results = [result for result in results_by_claim.get(claim.id, ()) if result.position == position]
            if not results:
                return []
            for result in results:
                evidence = self._support_as_isolated_as(step.method, result)
                if result.status is not Status.SUCCESS_VERIFIED or not evidence:
                    return []
                support += evidence
        return support

    def _support_as_isolated_as(self, method: Method, result: RequirementResult) -> list[Evidence]:
        """Returns a requirement's admitted support, without what was less isolated than this step would be."""
        predicates = [self._workspace.writer.find(item.id).predicate for item in result.evidence if item.supports]
        return [
            predicate
            for predicate in predicates
            if isinstance(predicate, Evidence)
            and is_as_isolated(predicate.provenance.capture_method, method.captured())
        ]

    def _collect(self, step: CollectorStep, claims: list[str]) -> Captured:
        """Runs a step's collector, and notes what follows from its result for the steps to come."""
        workspace = self._workspace
        capture = Capture(
            workspace, structs.replace(self._options, claim=None, subject=step.subject, scope=dict(step.scope))
        )
        carried = list(self._built_files)
        subject_file = file_named(step.subject, workspace.cwd)
        if subject_file is not None:
            carried.append(subject_file)
        captured = run_collector(capture, step.method, claims, self._output, carried)
        for item in (captured, *captured.others):
            workspace.notify(f"{short_id(item.id)} {item.polarity}: {item.summary}")
        if captured.interrupted:
            # The collector caught the signal in order to log its failure, so nothing else would stop the next step.
            raise KeyboardInterrupt
        if captured.polarity == "refutes" or captured.unmet:
            self._refuted_claims.update(claims)
        if captured.polarity == "supports":
            self._remember_built_files(step.method, captured.facts)
        return captured

    def _remember_built_files(self, method: Method, facts: Mapping[str, Any]) -> None:
        """Notes what a build hands on to later isolated commands: its unchanged outputs, and its digest files."""
        if not isinstance(method, RunMethod):
            return
        directory = Path(os.path.normpath(self._workspace.root / method.dir))
        outputs = facts.get("outputs", {})
        digests = {Path(os.path.normpath(directory / name)): digest for name, digest in outputs.items()}
        self._built_files += [path for path, digest in digests.items() if path.is_file() and hash_file(path) == digest]
        for pattern in method.output_digest:
            self._built_files += globs.matching_files(pattern, directory)
