"""Reads GitHub Copilot CLI's `events.jsonl`, which holds a session's events and those of its subagents."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import structs

from attest.collect.traces.dialects.base import mcp_splits
from attest.collect.traces.formats.conversation import Conversation
from attest.collect.traces.outcomes import outcome_of_exit_code
from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import Trace, sum_amounts
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, text_at

# Hooks are given Claude Code's names for these tools.
_NAMES_IN_HOOKS = {
    "bash": "Bash",
    "powershell": "Bash",
    "view": "Read",
    "create": "Write",
    "edit": "Edit",
    "str_replace_editor": "Edit",
    "apply_patch": "Edit",
    "grep": "Grep",
    "rg": "Grep",
    "glob": "Glob",
    "web_fetch": "WebFetch",
    "web_search": "WebSearch",
    "ask_user": "AskUserQuestion",
    "update_todo": "TodoWrite",
    "task": "Agent",
}


def recognises(head: Sequence[Any]) -> bool:
    """True if some event starts a session."""
    return any(dig(event, "type") == "session.start" and text_at(event, "data", "sessionId") for event in head)


def read(events: Iterable[Any]) -> Trace:
    """Reads the calls and tokens of one session."""
    trace = Trace("copilot", as_hooks_see=_as_hooks_see, is_written_late=True)
    conversation = Conversation(trace)
    for event in events:
        if text_at(event, "type") and isinstance(event.get("data"), dict):
            _add_event(conversation, event, conversation.note_time(event))
        else:
            trace.skipped += 1
    return conversation.end()


def _add_event(conversation: Conversation, event: dict[str, Any], time: datetime | None) -> None:
    trace = conversation.trace
    data = event["data"]
    call_id = text_at(data, "toolCallId")
    match event["type"]:
        case "session.start":
            trace.stream = text_at(data, "sessionId")
            trace.directory = text_at(data, "context", "cwd")
        case "session.usage_record":
            tokens = sum_amounts(dig(data, "usage", count) for count in ("inputTokens", "outputTokens"))
            if tokens is not None:
                trace.add_tokens(time, int(tokens))
        case "tool.execution_start":
            conversation.add_call(data.get("toolName"), data.get("arguments"), call_id, time)
        case "tool.execution_complete":
            result = dig(data, "error", "message") or dig(data, "result", "content")
            conversation.add_result(call_id, _outcome(data), result, time)
        case "user.message":
            conversation.finished = False
            trace.last_message = ""
        case "assistant.message":
            conversation.finished = not data.get("toolRequests") and not event.get("agentId")
            trace.last_message = (text_at(data, "content") or "") if conversation.finished else ""


def _outcome(ending: dict[str, Any]) -> CallOutcome:
    if ending.get("success") is not True:
        return "error"
    # For a shell, success means only that the command was run.
    if "shellExecution" in ending:
        return outcome_of_exit_code(dig(ending, "shellExecution", "exitCode"))
    return "ok"


def _as_hooks_see(call: ToolCall) -> ToolCall:
    if "-" in call.tool:
        return structs.replace(call, mcp=mcp_splits(call.tool, "-"))
    if call.tool == "apply_patch" and isinstance(call.args, str):
        return structs.replace(call, args={"command": call.args})
    return structs.replace(call, tool=_NAMES_IN_HOOKS.get(call.tool, call.tool), mcp=mcp_splits(call.tool, "-"))
