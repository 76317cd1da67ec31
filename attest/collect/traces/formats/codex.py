"""Reads Codex's rollouts, in which each line has a type and a payload."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from attest.collect.traces.formats.conversation import Conversation
from attest.collect.traces.payloads import outcome_by_exit_code
from attest.collect.traces.trace import Trace, parse_amount, some_record_has
from attest.model.third_party.json_access import dig, text_at

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def recognises(head: Sequence[Any]) -> bool:
    """True if some line has one of a rollout's types, and some line has a payload."""
    return any(dig(line, "type") in _LINE_TYPES for line in head) and some_record_has(head, "payload")


def read(lines: Iterable[Any]) -> Trace:
    """Reads the calls and tokens of one session. Calls come from its response items, since events only repeat them."""
    trace = Trace("codex", is_session_transcript=True)
    conversation = Conversation(trace)
    for line in lines:
        line_type = dig(line, "type")
        payload = dig(line, "payload")
        if line_type not in _LINE_TYPES or not isinstance(payload, dict):
            trace.skipped += 1
            continue
        time = conversation.note_time(line)
        tokens_so_far = parse_amount(dig(payload, "info", "total_token_usage", "total_tokens"))
        if line_type == "session_meta":
            trace.stream = text_at(payload, "id")
            trace.directory = text_at(payload, "cwd")
        elif tokens_so_far is not None:
            trace.tokens = max(trace.tokens or 0, int(tokens_so_far))
        elif line_type == "response_item":
            _add_response_item(conversation, payload, time)
    return conversation.end()


def _add_response_item(conversation: Conversation, item: dict[str, Any], time: datetime | None) -> None:
    item_type = str(item.get("type"))
    call_id = text_at(item, "call_id")
    if item_type.endswith("_call"):
        tool = item.get("name") or item_type.removesuffix("_call")
        args = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
        call = conversation.add_call(tool, args, call_id, time)
        # A search has a status of its own, and no output follows it.
        if item_type == "web_search_call" and item.get("status") == "completed":
            call.outcome = "ok"
    elif item_type.endswith("_output"):
        output = item.get("output")
        conversation.add_result(call_id, outcome_by_exit_code(output), output, time)
    elif item_type == "message":
        conversation.finished = item.get("role") == "assistant"
