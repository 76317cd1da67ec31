"""The dialect of Codex."""

from typing import Any, ClassVar

from msgspec import structs

from attest.collect.traces.dialects.base import Dialect, HookEvent, Moment, ToolKind, ToolNames
from attest.collect.traces.outcomes import codex_outcome
from attest.model.statements.trajectory import CallOutcome


class Codex(Dialect):
    """OpenAI's Codex."""

    name = "codex"
    tools: ClassVar[ToolNames] = {
        ToolKind.RUNS_SHELL: ("Bash", "exec_command", "shell", "shell_command", "local_shell", "container.exec"),
        ToolKind.TYPES_INTO_SHELL: ("write_stdin",),
        ToolKind.READS_FILE: ("view_image",),
        ToolKind.SEARCHES_FILES: ("grep_files",),
        ToolKind.LISTS_FILES: ("list_dir",),
        ToolKind.APPLIES_PATCH: ("apply_patch",),
    }
    settings_file = ".codex/hooks.json"
    activation_advice = "Codex skips a new hook until you trust it with /hooks"
    unseen_by_hooks = "exit codes, and what is typed into an open shell"

    def events(self) -> dict[str, Moment]:
        """Returns four events, since it has none for a failure."""
        return {"UserPromptSubmit": "prompt", "PreToolUse": "before", "PostToolUse": "after", "Stop": "stop"}

    def amend(self, event: HookEvent, fields: dict[str, Any]) -> HookEvent:
        """Drops the transcript that a subagent's event names. It is the subagent's own, and not the session's."""
        return structs.replace(event, transcript=None) if fields.get("agent_id") else event

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """A shell's result is its bare output, so only the rollout tells. Another tool that fails sends no result."""
        if tool == "Bash":
            return "unknown"
        if tool == "apply_patch":
            return codex_outcome(result)
        return super().outcome(tool, result)
