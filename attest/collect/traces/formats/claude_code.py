"""Reads Claude Code's transcripts, and the stream of JSON that it prints."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from attest.collect.traces.dialects import ClaudeCode, ToolKind
from attest.collect.traces.formats.conversation import Conversation
from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import SubagentFiles, Trace, parse_amount, some_record_has, sum_amounts
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, text_at

_LINE_TYPES = ("user", "assistant", "system", "summary", "attachment", "file-history-snapshot", "result")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_TOKEN_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
# How the notice of a background task's failure begins. Whatever the task printed can only come after this.
_FAILED_TASK = (
    r"<task-notification>\n<task-id>[^\n]*\n<tool-use-id>([^<\n]*)</tool-use-id>\n"
    r"(?:<output-file>[^\n]*\n)?<status>failed</status>"
)


def recognises(head: Sequence[Any]) -> bool:
    """True if some line has a type and a message."""
    return some_record_has(head, "type", "message")


def read(lines: Iterable[Any]) -> Trace:
    """Reads the calls, tokens and cost of one session. Its subagents may be in files of their own."""
    transcript = _Transcript()
    for position, line in enumerate(lines):
        transcript.add_line(position, line)
    return transcript.end()


class _Transcript:
    def __init__(self) -> None:
        self._trace = Trace("claude-code")
        self._conversation = Conversation(self._trace)
        self._calls_by_id: dict[str | None, ToolCall] = {}
        self._failed_tasks: set[str] = set()
        # By the message's id, or by the line's position if it has none.
        self._tokens_by_message: dict[str | int, int] = {}
        self._has_subagent_lines = False

    def add_line(self, position: int, line: Any) -> None:
        self._note_failed_task(line)
        if dig(line, "type") not in _LINE_TYPES:
            self._trace.skipped += 1
            return
        if line["type"] == "result":
            self._trace.cost_usd = parse_amount(line.get("total_cost_usd"))
            self._conversation.finished = True
        time = self._conversation.note_time(line)
        self._note_session(line)
        self._note_tokens(position, line.get("message"), time)
        self._add_content(line, time)
        if line.get("subtype") in ("turn_duration", "stop_hook_summary"):
            self._conversation.finished = True

    def end(self) -> Trace:
        for call_id in self._failed_tasks & self._calls_by_id.keys():
            self._calls_by_id[call_id].outcome = "error"
        subagent_tools = ClaudeCode.tools[ToolKind.STARTS_SUBAGENT]
        started_one = any(call.tool in subagent_tools and call.outcome != "error" for call in self._trace.calls)
        is_expected = started_one and not self._has_subagent_lines
        missing = "its subagents' calls are neither in it nor in {stem}/subagents/" if is_expected else None
        self._trace.subagents = [SubagentFiles(("{stem}/subagents/**/*.jsonl",), missing)]
        return self._conversation.end()

    def _note_failed_task(self, line: Any) -> None:
        """A call that starts a task in the background succeeds at once. Only a later notice has the task's end."""
        if dig(line, "type") in ("queue-operation", "user"):
            notice = re.match(_FAILED_TASK, text_at(line, "content") or text_at(line, "message", "content") or "")
            if notice:
                self._failed_tasks.add(notice[1])

    def _note_session(self, line: dict[str, Any]) -> None:
        session_id = text_at(line, "sessionId") or text_at(line, "session_id")
        if session_id and self._trace.stream is None:
            agent_id = text_at(line, "agentId")
            self._trace.stream = f"{session_id}/{agent_id}" if agent_id else session_id
        if self._trace.directory is None:
            self._trace.directory = text_at(line, "cwd")
        if line.get("isSidechain") or line.get("parent_tool_use_id"):
            self._has_subagent_lines = True

    def _note_tokens(self, position: int, message: Any, time: datetime | None) -> None:
        """Counts each message once. It is spread over several lines, and each repeats its usage."""
        tokens = sum_amounts(dig(message, "usage", count) for count in _TOKEN_COUNTS)
        if tokens is not None:
            key = text_at(message, "id") or position
            counted = self._tokens_by_message.get(key, 0)
            self._tokens_by_message[key] = max(counted, int(tokens))
            self._trace.add_tokens(time, self._tokens_by_message[key] - counted)

    def _add_content(self, line: dict[str, Any], time: datetime | None) -> None:
        content = dig(line, "message", "content")
        if not isinstance(content, list):
            if content:
                self._note_text(line)
            return
        for block in content:
            block_type = dig(block, "type")
            if block_type in _CALL_BLOCKS:
                self._add_call(block, time)
            elif str(block_type).endswith("tool_result"):
                outcome: CallOutcome = "error" if block.get("is_error") else "ok"
                self._conversation.add_result(text_at(block, "tool_use_id"), outcome, block.get("content"), time)
            elif block_type == "text":
                self._note_text(line)

    def _add_call(self, block: dict[str, Any], time: datetime | None) -> None:
        """Adds the call, unless an earlier line had the same one."""
        call_id = text_at(block, "id")
        if call_id is None or call_id not in self._calls_by_id:
            call = self._conversation.add_call(block.get("name"), block.get("input"), call_id, time)
            self._calls_by_id[call_id] = call

    def _note_text(self, line: dict[str, Any]) -> None:
        ends_turn = dig(line, "message", "stop_reason") in ("end_turn", "stop_sequence")
        self._conversation.finished = line["type"] == "assistant" and ends_turn
