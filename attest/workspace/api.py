"""The public Python API: `attest.Workspace`."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from attest.model.collectors.parameters import FailOn
from attest.model.statements.predicates import Origin
from attest.model.trust.file import to_yaml
from attest.model.vocabulary import OutcomeState
from attest.subjects.resolve import PathLike
from attest.workspace.capture import commands as gathering
from attest.workspace.capture import lifecycle as changes
from attest.workspace.capture.evidence import Captured
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

if TYPE_CHECKING:
    from attest.collect.observation import Sink
    from attest.model.results.verdict import Verdict
    from attest.workspace.agent_runs.python_harness import Run
    from attest.workspace.citations.cite import CitedAnswer

Claims = str | Sequence[str] | None
Scope = Mapping[str, str] | None
Paths = PathLike | Sequence[PathLike]


class Workspace:
    """A project's log, keys, trust and contract. Get one from `init` or `open`.

    Arguments mean what the flags of the same name do; `signer` is `--as`. Relative paths are taken from the
    directory that was opened. Bad input raises AttestError. Notices go to the logger `attest`, at INFO.
    """

    def __init__(self, workspace: WorkspaceContext) -> None:
        self._workspace = workspace

    @classmethod
    def init(
        cls,
        path: PathLike = ".",
        *,
        origin: str | None = None,
        keys: PathLike | None = None,
        template: str | None = None,
    ) -> Self:
        """Makes what is lacking (contract, keys, log) and opens the workspace. `keys` overrides ATTEST_KEYS."""
        from attest.workspace.setup.init import init

        return cls(init(path, origin=origin, keys=keys, template=template)[0])

    @classmethod
    def open(cls, path: PathLike = ".", *, keys: PathLike | None = None) -> Self:
        """Opens the workspace that `path` lies in."""
        return cls(WorkspaceContext.open(path, keys))

    @property
    def root(self) -> Path:
        return self._workspace.root

    def close(self) -> None:
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def batch(self) -> AbstractContextManager[None]:
        """Logs what this thread captures inside the block in one commit at its end.

        If the block raises or the log refuses an entry, only the failures that attest itself observed are logged.
        """
        return self._workspace.writer.batch()

    def start(
        self,
        *,
        task: str,
        actor: str,
        agent_version: str | None = None,
        inputs: Paths = (),
        risk: str | None = None,
        run: str | None = None,
        scope: Scope = None,
        contract: PathLike | None = None,
        signer: str = "harness",
    ) -> "Run":
        """Logs the start of a run, with its first tree, inputs and contract. Use what it returns in a `with`."""
        from attest.workspace.agent_runs.python_harness import Run
        from attest.workspace.capture import runs

        brief = runs.RunOptions(task, actor, agent_version, _several(inputs), risk)
        with self._workspace.writer.unbatched():
            started = runs.start(
                self._workspace, CaptureOptions(signer, scope=scope, run=run, contract=contract), brief
            )
        return Run(self._workspace, CaptureOptions(signer, scope=scope, run=started.run))

    def record(
        self,
        *,
        type: str,
        claim: Claims = None,
        facts: Mapping[str, Any] | None = None,
        subject: PathLike | None = None,
        signer: str = "agent",
        refutes: bool = False,
        candidate: bool = False,
        scope: Scope = None,
        run: str | None = None,
        contract: PathLike | None = None,
        ref: str | None = None,
        revision: str | None = None,
        observed_at: str | datetime | None = None,
        valid_at: str | datetime | None = None,
        expires_at: str | datetime | None = None,
    ) -> Captured:
        """Logs facts that attest did not observe, which count one level below the signer's role."""
        request = CaptureOptions(signer, claim, candidate, subject, scope, run, contract)
        return gathering.record(
            self._workspace,
            request,
            type=type,
            facts=facts or {},
            refutes=refutes,
            source=Origin("record", ref, revision),
            times={"observed_at": observed_at, "valid_at": valid_at, "expires_at": expires_at},
        )

    def run(
        self,
        command: str | Sequence[PathLike],
        *,
        claim: Claims = None,
        report: Paths = (),
        output: Paths = (),
        output_digest: Paths = (),
        json_facts: bool = False,
        fail_on: FailOn | None = None,
        timeout: str | float | timedelta | None = None,
        expect_exit: int | None = None,
        subject: PathLike | None = None,
        signer: str = "harness",
        candidate: bool = False,
        scope: Scope = None,
        run: str | None = None,
        contract: PathLike | None = None,
        echo: bool = False,
    ) -> Captured:
        """Runs a command, without a shell, and logs how it went. A failure is returned as `refutes`, not raised."""
        from attest.model.contract.load_collectors import split_command

        return gathering.run(
            self._workspace,
            CaptureOptions(signer, claim, candidate, subject, scope, run, contract),
            split_command(command) if isinstance(command, str) else [os.fspath(word) for word in command],
            report=_several(report),
            output=_several(output),
            output_digest=_several(output_digest),
            json_facts=json_facts,
            fail_on=fail_on,
            timeout=timeout,
            expect_exit=expect_exit,
            echo=_terminal() if echo else None,
        )

    def collect(
        self,
        kind: str,
        *,
        claim: Claims = None,
        subject: PathLike | None = None,
        signer: str = "harness",
        candidate: bool = False,
        scope: Scope = None,
        run: str | None = None,
        contract: PathLike | None = None,
        expect: str | None = None,
        **parameters: Any,
    ) -> Captured:
        """Runs a collector, such as `http`. Its parameters have the names that a contract gives them."""
        request = CaptureOptions(signer, claim, candidate, subject, scope, run, contract, expect=expect)
        return gathering.collect(self._workspace, request, kind, parameters)

    def cite(
        self,
        answer: str,
        chunks: Sequence[str | Mapping[str, Any]],
        *,
        claims: Sequence[str | Mapping[str, Any]] | None = None,
        scope: Scope = None,
        run: str | None = None,
        contract: PathLike | None = None,
        gate: str | None = None,
        signer: str = "harness",
        receipt: PathLike | None = None,
    ) -> "CitedAnswer":
        """Ties each sentence of `answer` to a passage of its retrieved `chunks`, and checks it.

        A chunk is its text, or a dict of text, ref, revision, path, scope, valid_at and expires_at. The result has
        the `verdict` and `citations`, and is true only if the verdict is.
        """
        from attest.workspace.citations.cite import cite
        from attest.workspace.verdicts.verify import VerifyOptions

        return cite(
            self._workspace,
            answer,
            chunks,
            claims,
            VerifyOptions(None, contract, None, gate, scope, run, signer, receipt),
        )

    def import_items(self, files: Paths) -> list[str]:
        """Logs the items that `--out` wrote elsewhere, all or none, and returns their ids."""
        from attest.workspace.capture.item_files import import_items

        return [each.id for each in import_items(self._workspace, _several(files))]

    def outcome(
        self,
        state: OutcomeState,
        *,
        reason: str | None = None,
        subject: PathLike | None = None,
        signer: str = "agent",
        scope: Scope = None,
        run: str | None = None,
    ) -> str:
        """Logs the actor's own word on its work, and returns the entry's id."""
        return changes.outcome(
            self._workspace, CaptureOptions(signer, subject=subject, scope=scope, run=run), state, reason
        )

    def revoke(self, id: str, *, reason: str, clear: bool = False, signer: str = "harness") -> str:
        """Withdraws an entry's good news; with `clear`, an admin lifts its bad news too. Returns the new id."""
        return changes.revoke(self._workspace, id, reason=reason, clear=clear, signer=signer)

    def verify(
        self,
        *,
        subject: PathLike | None = None,
        contract: PathLike | None = None,
        trust: PathLike | None = None,
        gate: str | None = None,
        scope: Scope = None,
        run: str | None = None,
        signer: str = "harness",
        receipt: PathLike | None = None,
        snapshots: bool = False,
        dry_run: bool = False,
        tsa: str | None = None,
    ) -> "Verdict":
        """Judges what is logged. The verdict is true only if its status is SUCCESS_VERIFIED."""
        from attest.workspace.verdicts.verify import VerifyOptions, verify

        return verify(
            self._workspace,
            VerifyOptions(subject, contract, trust, gate, scope, run, signer, receipt, snapshots, dry_run, tsa),
        )

    def check(
        self,
        *,
        subject: PathLike | None = None,
        contract: PathLike | None = None,
        trust: PathLike | None = None,
        gate: str | None = None,
        scope: Scope = None,
        run: str | None = None,
        signer: str = "harness",
        receipt: PathLike | None = None,
        snapshots: bool = False,
        tsa: str | None = None,
        isolated: bool = False,
        sandbox: bool = True,
        only_missing: bool = False,
        echo: bool = False,
    ) -> "Verdict":
        """Runs the contract's collectors, then verifies."""
        from attest.workspace.verdicts.check import CheckOptions, check
        from attest.workspace.verdicts.verify import VerifyOptions

        inquiry = VerifyOptions(subject, contract, trust, gate, scope, run, signer, receipt, snapshots, tsa=tsa)
        return check(
            self._workspace, inquiry, CheckOptions(isolated, sandbox, only_missing, _terminal() if echo else None)
        )

    def export_trust(self) -> str:
        """The trust file that a recipient needs, as YAML. It holds no private key."""
        from attest.workspace.setup.keys_and_trust import exported_trust

        return to_yaml(exported_trust(self._workspace))


def _several(paths: Paths) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _terminal() -> "tuple[Sink, Sink]":
    from attest.collect.command.process import sink_to

    return sink_to(sys.stdout), sink_to(sys.stderr)
