"""The dialect of Cursor."""

from collections.abc import Mapping
from typing import Any, ClassVar

from attest.collect.traces.dialects.base import Dialect, HookEvent, HookReply, Moment, ToolKind, ToolNames
from attest.collect.traces.outcomes import outcome_of_exit_code
from attest.collect.traces.payloads import named_arguments
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig


class Cursor(Dialect):
    """Cursor's agent, whose settings and answers have shapes of their own."""

    name = "cursor"
    project_variable = "CURSOR_PROJECT_DIR"
    tools: ClassVar[ToolNames] = {
        ToolKind.RUNS_SHELL: ("Shell", "run_terminal_cmd"),
        ToolKind.READS_FILE: ("Read", "read_file"),
        ToolKind.SEARCHES_FILES: ("Grep", "grep_search"),
        ToolKind.LISTS_FILES: ("Glob", "list_dir"),
        ToolKind.WRITES_FILE: ("Write", "StrReplace", "Delete", "edit_file", "search_replace", "delete_file"),
        ToolKind.STARTS_SUBAGENT: ("Task",),
    }
    settings_file = ".cursor/hooks.json"
    required_settings: ClassVar[Mapping[str, Any]] = {"version": 1}
    stop_has_last_message = False
    activation_advice = "restart Cursor if it does not pick the hooks up"

    def events(self) -> dict[str, Moment]:
        """Returns an event for each of the five moments."""
        return {
            "beforeSubmitPrompt": "prompt",
            "preToolUse": "before",
            "postToolUse": "after",
            "postToolUseFailure": "failed",
            "stop": "stop",
        }

    def settings_entry(self, moment: Moment, command: str, timeout_seconds: int) -> dict[str, Any]:
        """Returns a bare command, with no group around it."""
        return {"command": command, "timeout": timeout_seconds}

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """Takes a call as successful unless it is a shell's, and its result has a field with another code than 0."""
        fields = named_arguments(result) if tool == "Shell" else None
        exit_codes = [dig(fields, name) for name in ("exitCode", "exit_code")]
        return "error" if "error" in map(outcome_of_exit_code, exit_codes) else "ok"

    def carry_on(self, event: HookEvent, message: str | None = None) -> HookReply:
        """Lets the agent go on. This reply has no place for `message`."""
        return {"continue": True} if event.moment == "prompt" else {}

    def add_context(self, event: HookEvent, context: str) -> HookReply:
        """Lets the prompt through. This reply has no place for `context`."""
        return self.carry_on(event)

    def deny(self, event: HookEvent, reason: str) -> HookReply:
        """Refuses the call, and gives the reason to both the user and the model."""
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def send_back(self, reason: str) -> HookReply:
        """Has the reason submitted as the next message."""
        return {"followup_message": reason}
