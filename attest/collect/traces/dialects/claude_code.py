"""The dialect of Claude Code."""

from typing import ClassVar

from attest.collect.traces.dialects.base import Dialect, Moment, ToolKind, ToolNames


class ClaudeCode(Dialect):
    """Anthropic's Claude Code."""

    name = "claude-code"
    project_variable = "CLAUDE_PROJECT_DIR"
    tools: ClassVar[ToolNames] = {
        ToolKind.RUNS_SHELL: ("Bash", "PowerShell"),
        ToolKind.READS_FILE: ("Read", "NotebookRead"),
        ToolKind.SEARCHES_FILES: ("Grep",),
        ToolKind.LISTS_FILES: ("Glob", "LS"),
        ToolKind.WRITES_FILE: ("Write", "Edit", "MultiEdit", "NotebookEdit"),
        ToolKind.STARTS_SUBAGENT: ("Task", "Agent"),
    }
    settings_file = ".claude/settings.json"
    activation_advice = "restart Claude Code, or review the new hooks with /hooks"

    def events(self) -> dict[str, Moment]:
        """Returns an event for each of the five moments."""
        return {
            "UserPromptSubmit": "prompt",
            "PreToolUse": "before",
            "PostToolUse": "after",
            "PostToolUseFailure": "failed",
            "Stop": "stop",
        }
