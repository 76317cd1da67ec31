"""An MCP server for the agent that is being judged. It cannot approve, revoke, or choose a key or a contract."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from msgspec import structs

from attest.agents import feedback
from attest.errors import AttestError
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Origin
from attest.version import __version__
from attest.workspace.agent_runs.session_state import latest_run
from attest.workspace.capture import commands, lifecycle
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions, check
from attest.workspace.verdicts.verify import VerifyOptions, verify

_INSTRUCTIONS = (
    "attest decides whether your work is done, by a contract and from evidence. Read the contract first. Call "
    "run_checks before you say that you are done, and report_blocker if you cannot finish."
)
# How many of the last pieces of the checks' output are searched for lines to quote.
_KEPT_CHUNKS = 64


def build_server(workspace: WorkspaceContext, server_options: VerifyOptions, isolated: bool) -> MCPServer:
    """Returns a server with attest's five tools. Their docstrings are the descriptions that the agent reads."""
    server = MCPServer("attest", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    # Pinned now, for work that has no run to pin it.
    startup_contract = workspace.contracts.keep(
        server_options.contract, workspace.contracts.load(server_options.contract)
    )
    only_reads = ToolAnnotations(read_only_hint=True)
    only_adds = ToolAnnotations(destructive_hint=False)

    @contextmanager
    def tool_call(*, to_judge: bool = False) -> Iterator[VerifyOptions]:
        """Yields the options for one call of a tool, and turns attest's errors into the tool's."""
        try:
            yield _current_options(workspace, server_options, startup_contract, to_judge=to_judge)
        except AttestError as error:
            raise ToolError(str(error)) from None

    @server.tool(annotations=only_reads)
    def get_contract() -> dict[str, Any]:
        """What "done" means here: the contract's text, and its claims."""
        with tool_call() as options:
            contract = workspace.contracts.load(options.contract)
            claims = [{"id": claim.id, "kind": claim.kind, "says": claim.says} for claim in contract.claims.values()]
            return {"run": options.run, "claims": claims, "contract": contract.text}

    @server.tool(annotations=only_reads)
    def get_status() -> dict[str, Any]:
        """What is verified so far, and what is missing or failing. It runs nothing."""
        with tool_call(to_judge=True) as options:
            verdict = verify(workspace, structs.replace(options, dry_run=True))
            return _verdict_for_agent(workspace, options, verdict)

    @server.tool()
    def run_checks() -> dict[str, Any]:
        """Runs the contract's checks and logs the verdict. Only SUCCESS_VERIFIED means done. Rules of conduct
        cannot be verified before you stop."""
        with tool_call(to_judge=True) as options:
            return _run_checks(workspace, options, isolated)

    @server.tool(annotations=only_adds)
    def record_self_report(
        type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """Logs facts on your own word, which most contracts do not take as proof. Set `refutes` for bad news."""
        with tool_call() as options:
            as_agent = _as_agent(options, claim)
            captured = commands.record(
                workspace, as_agent, type=type, facts=facts, refutes=refutes, source=Origin("record"), times={}
            )
            return {"id": captured.id, "polarity": captured.polarity, "source": "self_report"}

    @server.tool(annotations=only_adds)
    def report_blocker(reason: str) -> dict[str, Any]:
        """Says that you cannot finish, and why. You may then stop."""
        if not reason.strip():
            raise ToolError("a blocker needs a reason")
        with tool_call() as options:
            entry_id = lifecycle.log_outcome(workspace, _as_agent(options), "blocked", reason)
            return {"id": entry_id, "state": "blocked"}

    return server


def _current_options(
    workspace: WorkspaceContext, options: VerifyOptions, startup_contract: str, *, to_judge: bool
) -> VerifyOptions:
    """Fills in the run that is going on, and the contract: that run's own, unless the server was given one."""
    run = options.run or os.environ.get("ATTEST_RUN") or latest_run(workspace)
    contract = startup_contract
    if options.contract is None:
        contract = workspace.contracts.pinned_digest(run, to_judge=to_judge) or startup_contract
    return structs.replace(options, run=run, contract=contract)


def _as_agent(options: VerifyOptions, claim: str | None = None) -> CaptureOptions:
    return CaptureOptions("agent", claim, subject=options.subject, run=options.run, contract=options.contract)


def _run_checks(workspace: WorkspaceContext, options: VerifyOptions, isolated: bool) -> dict[str, Any]:
    chunks: list[bytes] = []
    verdict = check(workspace, options, CheckOptions(isolated, output=(chunks.append, chunks.append)))
    redactor = workspace.config.redactor(workspace.contracts.load(options.contract).redact)
    printed = redactor.text(b"".join(chunks[-_KEPT_CHUNKS:]).decode(errors="replace"))
    output = [] if verdict else feedback.last_output(printed)
    return {**_verdict_for_agent(workspace, options, verdict), "output": output}


def _verdict_for_agent(workspace: WorkspaceContext, options: VerifyOptions, verdict: Verdict) -> dict[str, Any]:
    claims = [{"id": claim.id, "status": claim.status.value, "missing": claim.missing} for claim in verdict.claims]
    return {
        "status": verdict.status.value,
        "verified": bool(verdict),
        "claims": claims,
        "problems": feedback.what_is_wrong(workspace, options, verdict),
    }
