"""An MCP server for the agent that is being judged. It offers the calls of `tools.py`, and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from attest.errors import AttestError
from attest.version import __version__

if TYPE_CHECKING:
    from attest.agents.tools import AgentCalls

_INSTRUCTIONS = (
    "attest decides whether your work is done, by a contract and from evidence. Read the contract first. Call "
    "run_checks before you say that you are done, and report_blocker if you cannot finish."
)


def build_server(tools: "AgentCalls") -> MCPServer:
    """Returns a server with attest's five tools. Their docstrings are the descriptions that the agent reads."""
    server = MCPServer("attest", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    only_reads = ToolAnnotations(read_only_hint=True)
    only_adds = ToolAnnotations(destructive_hint=False)

    @server.tool(annotations=only_reads)
    def get_contract() -> dict[str, Any]:
        """What "done" means here: the contract's text, and its claims."""
        with _as_tool_errors():
            return tools.get_contract()

    @server.tool(annotations=only_reads)
    def get_status() -> dict[str, Any]:
        """What is verified so far, and what is missing or failing. It runs nothing, so rules on your calls stay
        unverified until run_checks or your stop."""
        with _as_tool_errors():
            return tools.get_status()

    @server.tool()
    def run_checks() -> dict[str, Any]:
        """Runs the contract's checks and logs the verdict. Only SUCCESS_VERIFIED means done. What you do
        afterwards is judged when you stop."""
        with _as_tool_errors():
            return tools.run_checks()

    @server.tool(annotations=only_adds)
    def record_self_report(
        type: str, facts: dict[str, Any], claim: str | None = None, refutes: bool = False
    ) -> dict[str, Any]:
        """Logs facts on your own word, which most contracts do not take as proof. Set `refutes` for bad news."""
        with _as_tool_errors():
            return tools.record_self_report(type, facts, claim, refutes)

    @server.tool(annotations=only_adds)
    def report_blocker(reason: str) -> dict[str, Any]:
        """Says that you cannot finish, and why. You may then stop."""
        if not reason.strip():
            raise ToolError("a blocker needs a reason")
        with _as_tool_errors():
            return tools.report_outcome("blocked", reason)

    return server


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Turns attest's errors into the tool's, whose text the agent is shown."""
    try:
        yield
    except AttestError as error:
        raise ToolError(str(error)) from None
