"""Declares each agent that has hooks: its tools, its settings, how it words events, and how it wants them answered.

To add an agent, write a subclass of `Dialect` and put it in `DIALECTS`. The declarations lie below `attest.agents`,
which answers the hooks, because traces and Python harnesses need the tools' names too.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from attest.collect.traces.payloads import outcome_by_exit_code
from attest.errors import AttestError
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, text_at

MAX_EVENT_BYTES = 64 << 20

# When an event comes: the user sends a prompt, a tool is about to run, has run or has failed, or the agent stops.
Moment = Literal["prompt", "before", "after", "failed", "stop"]
# The JSON object that a hook prints.
HookReply = dict[str, Any]


class ToolKind(Enum):
    """What a tool does, as far as attest needs to know."""

    READS_FILE = auto()
    WRITES_FILE = auto()
    APPLIES_PATCH = auto()
    STARTS_SUBAGENT = auto()


ToolNames = Mapping[ToolKind, tuple[str, ...]]


class HookEvent(Struct, frozen=True, kw_only=True):
    """One event of an agent's, in terms that are the same for all agents."""

    # The agent's own name for the event, and what that means. None is an event that attest has no use for.
    name: str
    moment: Moment | None
    session_id: str
    directory: Path
    transcript: Path | None
    # The call, for the moments that have one.
    tool: str
    arguments: Any
    call_id: str | None
    outcome: CallOutcome
    result: Any
    # At a stop: whether the agent says that a hook has sent it back already, and that it left tasks running.
    was_sent_back: bool
    has_background_tasks: bool


class Dialect(ABC):
    """All that is particular to one agent. The defaults are Claude Code's protocol, which the others follow in part."""

    # Its name on the command line, and as the actor of a run.
    name: ClassVar[str]
    # The variable in which it gives hooks its project's directory.
    project_variable: ClassVar[str | None] = None
    tools: ClassVar[ToolNames]
    # Its settings file in a project, and what that must hold besides the hooks.
    settings_file: ClassVar[str]
    required_settings: ClassVar[Mapping[str, Any]] = {}
    # What the user must do before new hooks take effect.
    activation_advice: ClassVar[str]

    @abstractmethod
    def events(self) -> dict[str, Moment]:
        """Returns the moment of each event that attest hooks, by the agent's name for it."""

    def settings_entry(self, moment: Moment, command: str, timeout_seconds: int) -> dict[str, Any]:
        """Returns the entry in the settings' list for one event that has the agent run `command`."""
        hooks = [{"type": "command", "command": command, "timeout": timeout_seconds}]
        if moment in ("prompt", "stop"):
            return {"hooks": hooks}
        return {"matcher": "*", "hooks": hooks}

    def read_event(self, text: bytes) -> HookEvent:
        """Parses an event, or raises `bad-event`. Where agents' keys for one field differ, each of them is accepted."""
        fields = _parse_json(text)
        name = text_at(fields, "hook_event_name")
        session_id = text_at(fields, "conversation_id") or text_at(fields, "session_id")
        if not (name and session_id):
            raise _bad_event("it names no event or no session")
        moment = self._moment(name, fields)
        tool = text_at(fields, "tool_name") or ""
        if moment in ("before", "after", "failed") and not tool:
            raise _bad_event("it names no tool")
        result = _tool_result(fields)
        transcript = text_at(fields, "transcript_path")
        return HookEvent(
            name=name,
            moment=moment,
            session_id=session_id.encode(errors="replace").decode(),
            directory=_directory(fields),
            tool=tool,
            arguments=fields.get("tool_input"),
            call_id=text_at(fields, "tool_use_id"),
            outcome="error" if moment == "failed" else self.outcome(tool, result),
            result=None if moment == "before" else result,
            transcript=Path(transcript).expanduser() if transcript else None,
            was_sent_back=bool(fields.get("stop_hook_active") or fields.get("loop_count")),
            has_background_tasks=bool(fields.get("background_tasks")),
        )

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """Tells from a call's result how it ended, when the event itself does not say that it failed."""
        return "error" if dig(result, "interrupted") or dig(result, "isError") else "ok"

    def carry_on(self, event: HookEvent, message: str | None = None) -> HookReply:
        """Lets the agent go on, and shows the user `message`. It grants no permission: that is the user's to give."""
        return {"systemMessage": message} if message else {}

    def add_context(self, event: HookEvent, context: str) -> HookReply:
        """Lets a prompt through, with `context` added for the model to read."""
        return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}

    def deny(self, event: HookEvent, reason: str) -> HookReply:
        """Refuses the call that the agent is about to make."""
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event.name, **decision}}

    def send_back(self, reason: str) -> HookReply:
        """Keeps the agent from stopping, and tells it why."""
        return {"decision": "block", "reason": reason}

    def _moment(self, name: str, fields: dict[str, Any]) -> Moment | None:
        moment = self.events().get(name)
        if moment is None and name in every_event_name():
            raise _bad_event(f"{name} is another agent's event; install the hooks for that one")
        # A turn that was aborted or that crashed makes no claim to be done.
        if moment == "stop" and fields.get("status") in ("aborted", "error"):
            return None
        return moment


class ClaudeCode(Dialect):
    """Anthropic's Claude Code."""

    name = "claude-code"
    project_variable = "CLAUDE_PROJECT_DIR"
    tools: ClassVar[ToolNames] = {
        ToolKind.READS_FILE: ("Read",),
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


class Cursor(Dialect):
    """Cursor's agent, whose settings and answers have shapes of their own."""

    name = "cursor"
    project_variable = "CURSOR_PROJECT_DIR"
    tools: ClassVar[ToolNames] = {
        ToolKind.READS_FILE: ("Read", "read_file"),
        ToolKind.WRITES_FILE: ("Write", "StrReplace", "Delete", "edit_file", "delete_file"),
        ToolKind.STARTS_SUBAGENT: ("Task",),
    }
    settings_file = ".cursor/hooks.json"
    required_settings: ClassVar[Mapping[str, Any]] = {"version": 1}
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
        """Takes a call as successful unless its result has an exit code other than 0."""
        return "error" if outcome_by_exit_code(result) == "error" else "ok"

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


class Gemini(Dialect):
    """Google's Gemini CLI."""

    name = "gemini"
    project_variable = "GEMINI_PROJECT_DIR"
    tools: ClassVar[ToolNames] = {
        ToolKind.READS_FILE: ("read_file",),
        ToolKind.WRITES_FILE: ("write_file", "replace"),
    }
    settings_file = ".gemini/settings.json"
    activation_advice = "restart Gemini CLI, and accept the project's hooks"

    def events(self) -> dict[str, Moment]:
        """Returns four events, since it has none for a failure."""
        return {"BeforeAgent": "prompt", "BeforeTool": "before", "AfterTool": "after", "AfterAgent": "stop"}

    def settings_entry(self, moment: Moment, command: str, timeout_seconds: int) -> dict[str, Any]:
        """Returns a group with no matcher, which means every tool. Its timeouts are in milliseconds."""
        return {"hooks": [{"type": "command", "command": command, "timeout": timeout_seconds * 1000}]}

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """Looks for an error in the result, and for the line on which the shell tool states an exit code."""
        if dig(result, "error"):
            return "error"
        if tool == "run_shell_command" and re.search(r"(?m)^Exit Code: [1-9]", str(dig(result, "llmContent"))):
            return "error"
        return "ok"

    def deny(self, event: HookEvent, reason: str) -> HookReply:
        """Refuses the call, in the same words as it refuses a stop."""
        return self.send_back(reason)

    def send_back(self, reason: str) -> HookReply:
        """Denies the stop, and tells the agent why."""
        return {"decision": "deny", "reason": reason}


DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (ClaudeCode(), Codex(), Cursor(), Gemini())}

# Names that are common among other agents' tools and MCP servers.
_OTHER_TOOLS: ToolNames = {ToolKind.READS_FILE: ("readfile", "view", "open"), ToolKind.WRITES_FILE: ("create",)}
_TOOL_KINDS = {
    name.lower(): kind
    for tools in (_OTHER_TOOLS, *(dialect.tools for dialect in DIALECTS.values()))
    for kind, names in tools.items()
    for name in names
}


def tool_kind(tool: str) -> ToolKind | None:
    """Tells what a tool does from its name, ignoring case and an MCP server's prefix. None if it is not known.

    Every agent's names count for all, since a trace or a Python tool need not say whose it is.
    """
    _, _, bare_name = tool.rpartition("__")
    return _TOOL_KINDS.get(bare_name.lower())


def every_event_name() -> set[str]:
    """Returns the names of the events that attest hooks, in all dialects."""
    return {name for dialect in DIALECTS.values() for name in dialect.events()}


def _parse_json(text: bytes) -> Any:
    if len(text) > MAX_EVENT_BYTES:
        raise _bad_event(f"it has over {MAX_EVENT_BYTES >> 20} MiB")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _bad_event(f"it is not JSON: {error}") from None


def _tool_result(fields: dict[str, Any]) -> Any:
    for key in ("error", "error_message", "tool_response", "tool_output"):
        if fields.get(key):
            return fields[key]
    return None


def _directory(fields: dict[str, Any]) -> Path:
    cwd = text_at(fields, "cwd")
    if cwd:
        return Path(cwd)
    roots = fields.get("workspace_roots")
    if isinstance(roots, list) and roots:
        return Path(str(roots[0]))
    return Path(".")


def _bad_event(why: str) -> AttestError:
    return AttestError("bad-event", f"cannot read the event: {why}", "the agent sends it on standard input")
