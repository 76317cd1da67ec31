"""An MCP server for the agent that is being judged. It has no way to revoke, or to choose a key or a contract."""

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
from attest.workspace.agent_runs.hook_session import latest_run
from attest.workspace.capture import commands as gathering
from attest.workspace.capture import lifecycle as changes
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts import check as checking
from attest.workspace.verdicts import verify as judging
from attest.workspace.verdicts.verify import VerifyOptions

_INSTRUCTIONS = (
    "attest decides whether your work is done, by a contract and from evidence. Read the contract first. Call "
    "run_checks before you say that you are done, and report_blocker if you cannot finish."
)


def build(workspace: WorkspaceContext, given: VerifyOptions, isolated: bool) -> MCPServer:
    server = MCPServer("attest", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    # Pinned now, for work that has no run to pin it.
    pinned = workspace.snapshots.put(workspace.contracts.load(given.contract).text.encode())
    looks, adds = ToolAnnotations(read_only_hint=True), ToolAnnotations(destructive_hint=False)

    @contextmanager
    def asked() -> Iterator[VerifyOptions]:
        try:
            run = given.run or os.environ.get("ATTEST_RUN") or latest_run(workspace)
            start = workspace.contracts.start_of(run) if given.contract is None else None
            yield structs.replace(given, run=run, contract=(start and start.contract) or pinned)
        except AttestError as error:
            raise ToolError(str(error)) from None

    def as_the_agent(inquiry: VerifyOptions, claim: str | None = None) -> CaptureOptions:
        return CaptureOptions("agent", claim, subject=inquiry.subject, run=inquiry.run, contract=inquiry.contract)

    @server.tool(annotations=looks)
    def get_contract() -> dict[str, Any]:
        """What "done" means here: the contract's text, and its claims."""
        with asked() as inquiry:
            contract = workspace.contracts.load(inquiry.contract)
            claims = [{"id": each.id, "kind": each.kind, "says": each.says} for each in contract.claims.values()]
            return {"run": inquiry.run, "claims": claims, "contract": contract.text}

    @server.tool(annotations=looks)
    def get_status() -> dict[str, Any]:
        """What is verified so far, and what is missing or failing. It runs nothing."""
        with asked() as inquiry:
            return _told(judging.verify(workspace, structs.replace(inquiry, dry_run=True)))

    @server.tool()
    def run_checks() -> dict[str, Any]:
        """Runs the contract's checks and logs the verdict. Only SUCCESS_VERIFIED means done. Rules of conduct
        cannot be verified before you stop."""
        printed: list[bytes] = []
        with asked() as inquiry:
            verdict = checking.check(
                workspace, inquiry, checking.CheckOptions(isolated, echo=(printed.append, printed.append))
            )
            output = workspace.config.redactor(workspace.contracts.load(inquiry.contract).redact).text(
                b"".join(printed[-64:]).decode(errors="replace")
            )
            return {**_told(verdict), "output": [] if verdict else feedback.last_output(output)}

    @server.tool(annotations=adds)
    def record_self_report(
        type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """Logs facts on your own word, which most contracts do not take as proof. Set `refutes` for bad news."""
        with asked() as inquiry:
            request, source = as_the_agent(inquiry, claim), Origin("record")
            captured = gathering.record(
                workspace, request, type=type, facts=facts, refutes=refutes, source=source, times={}
            )
            return {"id": captured.id, "polarity": captured.polarity, "source": "self_report"}

    @server.tool(annotations=adds)
    def report_blocker(reason: str) -> dict[str, Any]:
        """Says that you cannot finish, and why. You may then stop."""
        if not reason.strip():
            raise ToolError("a blocker needs a reason")
        with asked() as inquiry:
            return {"id": changes.outcome(workspace, as_the_agent(inquiry), "blocked", reason), "state": "blocked"}

    return server


def _told(verdict: Verdict) -> dict[str, Any]:
    claims = [{"id": each.id, "status": each.status.value, "missing": each.missing} for each in verdict.claims]
    return {
        "status": verdict.status.value,
        "verified": bool(verdict),
        "claims": claims,
        "problems": feedback.what_is_wrong(verdict),
    }
