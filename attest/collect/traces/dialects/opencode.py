"""The dialect of opencode."""

from typing import Any, ClassVar

from msgspec import structs

from attest.collect.traces.dialects.base import Dialect, HookEvent, Moment, ToolKind, ToolNames, mcp_splits
from attest.collect.traces.outcomes import outcome_of_exit_code
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig

_OWN_TOOLS_WITH_UNDERSCORE = ("apply_patch", "plan_enter", "plan_exit")


class Opencode(Dialect):
    """opencode, which has plugins in place of hooks. attest's plugin speaks Claude Code's protocol for it."""

    name = "opencode"
    tools: ClassVar[ToolNames] = {
        ToolKind.RUNS_SHELL: ("bash",),
        ToolKind.READS_FILE: ("read",),
        ToolKind.SEARCHES_FILES: ("grep",),
        ToolKind.LISTS_FILES: ("glob", "list"),
        ToolKind.WRITES_FILE: ("write", "edit"),
        ToolKind.APPLIES_PATCH: ("apply_patch",),
        ToolKind.STARTS_SUBAGENT: ("task",),
    }
    settings_file = ".opencode/plugins/attest.js"
    activation_advice = "restart opencode"

    def events(self) -> dict[str, Moment]:
        """Returns the five events that the plugin sends."""
        return {
            "chat.message": "prompt",
            "tool.execute.before": "before",
            "tool.execute.after": "after",
            "tool.error": "failed",
            "session.idle": "stop",
        }

    def amend(self, event: HookEvent, fields: dict[str, Any]) -> HookEvent:
        """Reads the name of a tool that is not its own as an MCP tool's, which is SERVER_TOOL."""
        if event.tool in _OWN_TOOLS_WITH_UNDERSCORE:
            return event
        return structs.replace(event, mcp=mcp_splits(event.tool, "_"))

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """Goes by a shell's exit code, which it lacks if it was stopped. Any other tool that fails says so."""
        if tool == "bash":
            return outcome_of_exit_code(dig(result, "exit"))
        return super().outcome(tool, result)
