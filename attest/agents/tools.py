"""What the agent that is being judged may ask of attest. It cannot approve, revoke, or choose a key or a contract.

`mcp.py` serves these calls as tools. Each returns a dict that JSON can carry, or raises `AttestError`.
"""

import os
from typing import Any, Protocol

from msgspec import structs

from attest.agents import feedback
from attest.agents.closing import observed_line
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Origin
from attest.model.vocabulary import OutcomeState
from attest.workspace.agent_runs.open_sessions import calls_so_far_as_whole
from attest.workspace.agent_runs.run_check import check_work, judge_work, place_judged
from attest.workspace.agent_runs.session_state import latest_run
from attest.workspace.capture import commands, lifecycle
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions
from attest.workspace.verdicts.verify import VerifyOptions

# How many of the last pieces of the checks' output are searched for lines to quote.
_KEPT_CHUNKS = 64


class AgentCalls(Protocol):
    """The calls of `AgentTools`, for an object that passes them on to another process."""

    def get_contract(self) -> dict[str, Any]:
        """See `AgentTools.get_contract`."""

    def get_status(self) -> dict[str, Any]:
        """See `AgentTools.get_status`."""

    def run_checks(self) -> dict[str, Any]:
        """See `AgentTools.run_checks`."""

    def record_self_report(
        self, type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """See `AgentTools.record_self_report`."""

    def report_outcome(self, state: OutcomeState, reason: str | None = None) -> dict[str, Any]:
        """See `AgentTools.report_outcome`."""


class AgentTools:
    """Answers an agent's calls in one workspace. `options` and `isolated` are its operator's, and never the agent's."""

    def __init__(self, workspace: WorkspaceContext, options: VerifyOptions, isolated: bool = False) -> None:
        self._workspace = workspace
        self._options = options
        self._isolated = isolated
        # Pinned now, for work that has no run to pin it.
        self._startup_contract = workspace.contracts.keep(options.contract, workspace.contracts.load(options.contract))

    def get_contract(self) -> dict[str, Any]:
        """Returns the run, the contract's claims and its text."""
        options = self._current_options()
        contract = self._workspace.contracts.load(options.contract)
        claims = [{"id": claim.id, "kind": claim.kind, "says": claim.says} for claim in contract.claims.values()]
        return {"run": options.run, "claims": claims, "contract": contract.text}

    def get_status(self) -> dict[str, Any]:
        """Judges what is logged. It runs and logs nothing."""
        options = self._current_options(to_judge=True)
        verdict = judge_work(self._workspace, options)
        return _verdict_for_agent(self._workspace, options, verdict)

    def run_checks(self) -> dict[str, Any]:
        """Runs the contract's checks and logs the verdict. `output` quotes what they printed, unless it is verified."""
        workspace = self._workspace
        options = self._current_options(to_judge=True)
        chunks: list[bytes] = []
        check_options = CheckOptions(self._isolated, output=(chunks.append, chunks.append))
        with calls_so_far_as_whole(workspace, options.run, options.signer):
            # Asking is the way to have a flaky test run again, or one whose cause was mended outside the tree.
            verdict = check_work(workspace, options, check_options, afresh=True)
        redactor = workspace.config.redactor(workspace.contracts.load(options.contract))
        printed = redactor.text(b"".join(chunks[-_KEPT_CHUNKS:]).decode(errors="replace"))
        output = [] if verdict else feedback.last_output(printed)
        return {**_verdict_for_agent(workspace, options, verdict), "output": output}

    def record_self_report(
        self, type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """Logs facts as `agent`."""
        as_agent = _as_agent(self._current_options(), claim)
        captured = commands.record(
            self._workspace, as_agent, type=type, facts=facts, refutes=refutes, source=Origin("record"), times={}
        )
        return {"id": captured.id, "polarity": captured.polarity, "source": "self_report"}

    def report_outcome(self, state: OutcomeState, reason: str | None = None) -> dict[str, Any]:
        """Logs `done`, `failed` or `blocked` as `agent`. Raises `bad-usage` for another state."""
        entry_id = lifecycle.log_outcome(self._workspace, _as_agent(self._current_options()), state, reason)
        return {"id": entry_id, "state": state}

    def _current_options(self, *, to_judge: bool = False) -> VerifyOptions:
        """Fills in the run that is going on, and the contract: that run's own, unless the operator gave one."""
        workspace = self._workspace
        run = self._options.run or os.environ.get("ATTEST_RUN") or latest_run(workspace)
        contract = self._startup_contract
        if self._options.contract is None:
            contract = workspace.contracts.pinned_digest(run, to_judge=to_judge) or contract
        return structs.replace(self._options, run=run, contract=contract)


def _as_agent(options: VerifyOptions, claim: str | None = None) -> CaptureOptions:
    return CaptureOptions("agent", claim, subject=options.subject, run=options.run, contract=options.contract)


def _verdict_for_agent(workspace: WorkspaceContext, options: VerifyOptions, verdict: Verdict) -> dict[str, Any]:
    claims = [{"id": claim.id, "status": claim.status.value, "missing": claim.missing} for claim in verdict.claims]
    return {
        "status": verdict.status.value,
        "verified": bool(verdict),
        "exit_code": verdict.exit_code,
        "claims": claims,
        "problems": feedback.what_is_wrong(place_judged(workspace, verdict), options, verdict),
        "observed": observed_line(workspace, verdict),
    }
