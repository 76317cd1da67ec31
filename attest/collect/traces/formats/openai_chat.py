"""Reads OpenAI's chat messages: a bare list of them, or whole chats that hold such a list."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from attest.collect.traces.formats.conversation import Conversation
from attest.collect.traces.payloads import named_arguments
from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import Trace, TraceGap, some_record_has
from attest.collect.traces.vocabulary import call_kind
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, list_at, text_at

# The format has no flag for a failure. By custom, a tool's reply then begins with "Error", or is {"error": …}.
_FAILED_REPLY = r'(?i)\s*(error|\{\s*"error"\s*:\s*(?!null|false|""))'


def holds_chats(head: Sequence[Any]) -> bool:
    """True if some record is a whole chat, with its list under `traj` or `messages`."""
    return some_record_has(head, "traj") or some_record_has(head, "messages")


def read_chat(records: Iterable[Any]) -> Trace:
    """Reads the messages of the one chat that was picked from a file."""
    [chat] = records
    return read_messages(list_at(chat, "traj") or list_at(chat, "messages"))


def holds_messages(head: Sequence[Any]) -> bool:
    """True if some record is a message, which has a role."""
    return some_record_has(head, "role")


def read_messages(messages: Iterable[Any]) -> Trace:
    """Reads the assistant's calls and the tools' replies. The format has no times and no usage."""
    trace = Trace("openai-chat")
    conversation = Conversation(trace)
    for message in messages:
        role = dig(message, "role")
        content = _content(message)
        if role == "assistant":
            conversation.finished = True
            _add_calls(conversation, message)
        elif role in ("tool", "function"):
            outcome: CallOutcome = "error" if re.match(_FAILED_REPLY, str(content)) else "ok"
            conversation.add_result(text_at(message, "tool_call_id"), outcome, content, None)
        elif role not in ("system", "developer", "user"):
            trace.skipped += 1
            if dig(message, "tool_calls"):
                trace.gaps.append(TraceGap("a message of an unknown role has calls"))
    for call in trace.calls:
        if _runs_command(call):
            call.outcome = "unknown"
    return conversation.end()


def _runs_command(call: ToolCall) -> bool:
    """True for a shell's call. Its reply is what the command printed, which says nothing sure of how it ended."""
    arguments = named_arguments(call.args) or {}
    kind = call_kind(call.tool, arguments)
    # A tool that attest does not know may be a shell.
    return kind == "shell" or (kind is None and ("command" in arguments or "cmd" in arguments))


def _content(message: Any) -> Any:
    """Returns the content, with its blocks joined. Raises ValueError if they hold calls, which would be missed."""
    content = dig(message, "content")
    if not isinstance(content, list):
        return content
    if any("tool" in str(dig(block, "type")) for block in content):
        raise ValueError("its messages hold tools in content blocks, which OpenAI's chat format does not")
    return "".join(text_at(block, "text") or "" for block in content)


def _add_calls(conversation: Conversation, message: dict[str, Any]) -> None:
    calls = list(list_at(message, "tool_calls"))
    # The older form has one call in a message, with no id.
    if message.get("function_call"):
        calls.append({"function": message["function_call"]})
    for call in calls:
        function = dig(call, "function") or dig(call, "custom")
        args = dig(function, "arguments") or dig(function, "input")
        conversation.add_call(dig(function, "name"), args, text_at(call, "id"), None)
