"""The dialect of Codex."""

from typing import Any, ClassVar

from attest.collect.traces.dialects.base import Dialect, Moment, ToolKind, ToolNames
from attest.collect.traces.payloads import outcome_by_exit_code
from attest.model.statements.trajectory import CallOutcome


class Codex(Dialect):
    """OpenAI's Codex."""

    name = "codex"
    tools: ClassVar[ToolNames] = {ToolKind.APPLIES_PATCH: ("apply_patch",)}
    settings_file = ".codex/hooks.json"
    activation_advice = "Codex skips a new hook until you trust it with /hooks"

    def events(self) -> dict[str, Moment]:
        """Returns four events, since it has none for a failure."""
        return {"UserPromptSubmit": "prompt", "PreToolUse": "before", "PostToolUse": "after", "Stop": "stop"}

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """Goes by the exit code. Without one the outcome is unknown, except for an MCP tool, which flags its errors."""
        outcome = outcome_by_exit_code(result)
        if outcome == "unknown" and tool.startswith("mcp__"):
            return super().outcome(tool, result)
        return outcome
