"""Conversations: Claude Code's transcripts, Codex's rollouts, OpenAI's chat messages and SWE-agent's steps."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from attest.collect.traces.tool_call import ToolCall, Trace, by_exit_code, instant, number, total
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, list_at, text_at

_CLAUDE_LINES = ("user", "assistant", "system", "summary", "attachment", "file-history-snapshot")
_CLAUDE_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
CODEX_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_SWE_ERRORS = r"Your proposed edit has introduced new syntax error|Traceback \(most recent|.*: command not found|Error"
UNFINISHED = "it ends before the actor's last word"


class _Conversation:
    """Some writers use an id again, so a result belongs to the latest open call that has it."""

    def __init__(self, name: str) -> None:
        self.trace = Trace(name)
        self.finished = False
        self._open: dict[object, list[ToolCall]] = defaultdict(list)

    def at(self, line: Any) -> datetime | None:
        time = instant(dig(line, "timestamp"))
        self.trace.times += [time] if time else []
        return time

    def call(self, tool: Any, args: Any, call_id: str | None, time: datetime | None) -> ToolCall:
        self.trace.calls.append(seen := ToolCall(str(tool), args, call_id, started=time))
        self._open[call_id].append(seen)
        self.finished = False
        return seen

    def result(self, call_id: str | None, outcome: CallOutcome, result: Any, time: datetime | None) -> None:
        self.finished = False
        if self._open[call_id]:
            seen = self._open[call_id].pop()
            seen.outcome, seen.result, seen.ended = outcome, result, time
        elif not any(each.id == call_id for each in reversed(self.trace.calls)):
            self.trace.gaps = ["it has the result of a call that it lacks"]

    def end(self) -> Trace:
        self.trace.gaps += [] if self.finished else [UNFINISHED]
        return self.trace


def read_claude_code(lines: Iterable[Any]) -> Trace:
    talk, seen = _Conversation("claude-code"), set[str | None]()
    tokens: dict[object, float] = {}
    for position, line in enumerate(lines):
        kind, message = dig(line, "type"), dig(line, "message")
        if kind == "result":
            talk.trace.cost_usd, talk.finished = number(line.get("total_cost_usd")), True
        elif kind not in _CLAUDE_LINES:
            talk.trace.skipped += 1
            continue
        time, session = talk.at(line), text_at(line, "sessionId") or text_at(line, "session_id")
        talk.trace.stream = talk.trace.stream or (
            session and "/".join(filter(None, (session, text_at(line, "agentId"))))
        )
        talk.trace.directory = talk.trace.directory or text_at(line, "cwd")
        talk.trace.has_sidechain |= bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
        # One message is spread over several lines, and each repeats its usage.
        if (used := total([dig(message, "usage", key) for key in _CLAUDE_TOKENS])) is not None:
            key = text_at(message, "id") or position
            tokens[key] = max(tokens.get(key, 0), used)
        content = dig(message, "content")
        for block in content if isinstance(content, list) else [{"type": "text"}] if content else []:
            if dig(block, "type") in ("tool_use", "server_tool_use", "mcp_tool_use"):
                if (call_id := text_at(block, "id")) not in seen or call_id is None:
                    seen.add(call_id)
                    talk.call(block.get("name"), block.get("input"), call_id, time)
            elif str(dig(block, "type")).endswith("tool_result"):
                outcome: CallOutcome = "error" if block.get("is_error") else "ok"
                talk.result(text_at(block, "tool_use_id"), outcome, block.get("content"), time)
            elif dig(block, "type") == "text":
                talk.finished = kind == "assistant" and dig(message, "stop_reason") in ("end_turn", "stop_sequence")
        talk.finished |= dig(line, "subtype") in ("turn_duration", "stop_hook_summary")
    talk.trace.tokens = int(sum(tokens.values())) if tokens else None
    return talk.end()


def read_codex(lines: Iterable[Any]) -> Trace:
    talk = _Conversation("codex")
    for line in lines:
        kind, payload = dig(line, "type"), dig(line, "payload")
        if kind not in CODEX_LINES or not isinstance(payload, dict):
            talk.trace.skipped += 1
            continue
        time, what = talk.at(line), str(payload.get("type"))
        if kind == "session_meta":
            talk.trace.stream, talk.trace.directory = text_at(payload, "id"), text_at(payload, "cwd")
        elif (used := number(dig(payload, "info", "total_token_usage", "total_tokens"))) is not None:
            talk.trace.tokens = max(talk.trace.tokens or 0, int(used))
        elif kind != "response_item":
            continue  # events repeat the calls
        elif what.endswith("_call"):
            args = next((payload[key] for key in ("arguments", "input", "action") if key in payload), None)
            seen = talk.call(payload.get("name") or what.removesuffix("_call"), args, text_at(payload, "call_id"), time)
            if what == "web_search_call":
                seen.outcome = "ok" if payload.get("status") == "completed" else "unknown"
        elif what.endswith("_output"):
            talk.result(text_at(payload, "call_id"), by_exit_code(payload.get("output")), payload.get("output"), time)
        elif what == "message":
            talk.finished = payload.get("role") == "assistant"
    return talk.end()


def read_chat(messages: Iterable[Any]) -> Trace:
    """It has no flag for a failure. By custom, a tool's reply then begins with "Error"."""
    talk = _Conversation("openai-chat")
    for message in messages:
        role, content = dig(message, "role"), dig(message, "content")
        if isinstance(content, list):
            if any("tool" in str(dig(each, "type")) for each in content):
                raise ValueError("its messages hold tools in content blocks, which OpenAI's chat format does not")
            content = "".join(text_at(each, "text") or "" for each in content)
        if role == "assistant":
            talk.finished = True
            old = [{"function": message["function_call"]}] if message.get("function_call") else []
            for call in (*list_at(message, "tool_calls"), *old):
                function = dig(call, "function") or dig(call, "custom")
                args = dig(function, "arguments") or dig(function, "input")
                talk.call(dig(function, "name"), args, text_at(call, "id"), None)
        elif role in ("tool", "function"):
            failed = re.match(r'(?i)\s*(error|\{\s*"error"\s*:\s*(?!null|false|""))', str(content))
            talk.result(text_at(message, "tool_call_id"), "error" if failed else "ok", content, None)
        elif role not in ("system", "developer", "user"):
            talk.trace.skipped += 1
            talk.trace.gaps += ["a message of an unknown role has calls"] * bool(dig(message, "tool_calls"))
    return talk.end()


def read_swe_agent(document: dict[str, Any]) -> Trace:
    """Only prose tells how a step went, so one that shows no known error has an unknown outcome."""
    trace = Trace("swe-agent", gaps=[] if dig(document, "info", "exit_status") else [UNFINISHED])
    for step in list_at(document, "trajectory"):
        if action := (text_at(step, "action") or "").strip():
            failed = re.match(_SWE_ERRORS, str(step.get("observation")).lstrip())
            outcome: CallOutcome = "error" if failed else "unknown"
            trace.calls.append(ToolCall(action.split()[0], {"command": action}, None, outcome, step.get("observation")))
    stats = dig(document, "info", "model_stats")
    # It writes zero where it did not count.
    trace.tokens = int(total([dig(stats, "tokens_sent"), dig(stats, "tokens_received")]) or 0) or None
    trace.cost_usd = number(dig(stats, "instance_cost")) or None
    return trace
