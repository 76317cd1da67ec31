"""Watches a run as it goes: each call is logged before it is made, and again when it ends."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from attest.collect.observation import Attachment, Observation
from attest.collect.traces import tool_call as calls
from attest.collect.traces.tool_call import ToolCall
from attest.files import hash_file
from attest.model.contract.conduct_rules import Paths, Tools
from attest.model.statements import trajectory
from attest.model.statements.predicates import CaptureMethod, Origin
from attest.model.statements.subject import RUN, Subject
from attest.model.statements.trajectory import Call, Read, Segment, Usage
from attest.subjects.resolve import PathLike
from attest.workspace.capture.signer import CaptureOptions, Signing
from attest.workspace.context.context import WorkspaceContext


class Watchlist(Struct, frozen=True):
    """All that recording needs of the run's contract. A session keeps it, so that no event has to load that."""

    redact: tuple[str, ...] = ()
    judged_arguments: frozenset[str] = frozenset()
    tools: list[Tools] = []
    paths: list[Paths] = []

    @classmethod
    def of(cls, workspace: WorkspaceContext, contract_spec: PathLike | None, run: str) -> "Watchlist":
        if (contract := workspace.contracts.load_if_any(contract_spec, run)) is None:
            return cls()
        plan = workspace.contracts.plan(contract, None, run)
        return cls(contract.redact, contract.judged_arguments, plan.rules(Tools), plan.rules(Paths))


class Recorder:
    def __init__(
        self, workspace: WorkspaceContext, request: CaptureOptions, watched: Watchlist, method: str, stream: str
    ) -> None:
        assert request.run is not None
        self._workspace, self._watched = workspace, watched
        self._run = Subject.labelled(RUN, request.run)
        self._signing, self._redactor = Signing(workspace, request), workspace.config.redactor(watched.redact)
        self._method, self._stream = method, stream

    def ask(self, seen: ToolCall, directory: Path, writes: Sequence[PathLike] = ()) -> str | None:
        """Logs the attempt. Returns why it must not be made, if the contract forbids it."""
        seen = structs.replace(seen, outcome="pending", started=datetime.now(UTC))
        refusal = self._refusal(seen, [directory / each for each in (*writes, *calls.paths_written(seen))])
        self._log(
            [structs.replace(seen, outcome="refused", result=refusal) if refusal else seen], details=bool(refusal)
        )
        return refusal

    def tell(self, seen: ToolCall) -> None:
        """Logs how a call ended."""
        self._log([structs.replace(seen, ended=seen.ended or datetime.now(UTC))], details=True)

    def close(self, usage: Usage, gaps: list[str], late: Sequence[ToolCall] = ()) -> None:
        """Says that these were all the calls so far, unless there are `gaps`. A later call opens it again."""
        told = [self._redactor.text(each) for each in gaps]
        self._log(late, details=bool(late), partial=bool(gaps), gaps=told, **structs.asdict(usage))

    def reads(self, paths: Sequence[PathLike], directory: Path) -> list[Read]:
        """The files as they are at this moment."""
        found = [Path(os.path.normpath(directory / each)) for each in paths]
        return [
            Read(
                self._workspace.from_top(each), hash_file(each) if each.is_file() and os.access(each, os.R_OK) else None
            )
            for each in found
        ]

    def _refusal(self, seen: ToolCall, writes: list[Path]) -> str | None:
        # By the real arguments, of which the log may get less.
        call = Call(seen.tool, "pending", args=calls.arguments(seen.args))
        for rule in self._watched.tools:
            if rule.forbids(call):
                return rule.why(call)
        for path in dict.fromkeys(each for one in writes for each in (Path(os.path.normpath(one)), one.resolve())):
            if any(map(path.is_relative_to, self._workspace.private_paths())):
                return "attest's log and keys are not to be written"
            for paths in self._watched.paths if path.is_relative_to(self._workspace.tree.top) else ():
                if paths.forbids(self._workspace.from_top(path)):
                    return f"{self._workspace.from_top(path)} must not change: the contract asks for {paths}"
        return None

    def _log(self, seen: Sequence[ToolCall], *, details: bool, **closing: object) -> None:
        logged = [calls.logged(each, self._redactor, self._watched.judged_arguments) for each in seen]
        attachments: list[Attachment] = [calls.attachment([each for _, each in logged])] if details else []
        segment = structs.replace(Segment(self._stream, [call for call, _ in logged]), **closing)
        observation = Observation(
            method=CaptureMethod(self._method, {}),
            names=(trajectory.TYPE,),
            subjects=[self._run],
            refutes=False,
            facts=msgspec.to_builtins(segment),
            source=Origin(self._method, self._stream),
            attachments=attachments,
        )
        # Never in a batch, which an exception would throw away.
        with self._workspace.writer.unbatched():
            self._signing.log(observation, [])
