"""The three protocols in which programs ask a model, each cut down to what the programs need.

An answer is a `Say` or a `Call`. A reply is the content type and the text of an HTTP response.
"""

import json
import uuid

from live.steps import Say

_TOKENS = {"input_tokens": 50, "output_tokens": 5}


def turns(request):
    """Returns the conversation so far."""
    return request.get("messages") or request.get("input") or request.get("contents") or []


def offers_tools(request):
    """True if the request is for the agent's next step. Those for a title or a summary offer no tools."""
    return bool(request.get("tools")) or any(turn.get("type") == "additional_tools" for turn in turns(request))


def texts(value):
    """Yields every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts(member)


def told(request):
    """Returns the text of every turn that is not the model's own: prompts, results and what hooks said."""
    theirs = [turn for turn in turns(request) if not _is_the_models(turn)]
    return "\n".join(texts(theirs))


def prompts(request):
    """Returns the text that was given as a task, without the results of calls, which may quote a subagent's task."""
    found = []
    for turn in turns(request):
        if turn.get("role") == "user" or turn.get("type") == "agent_message":
            parts = turn.get("content") or turn.get("parts")
            if isinstance(parts, str):
                found.append(parts)
            else:
                found += [part.get("text") or part.get("encrypted_content") or "" for part in parts]
    return "\n".join(found)


def reply(path, request, answer):
    """Words an answer in the protocol that `path` belongs to."""
    if "/messages" in path:
        return _anthropic(request, answer)
    if "/responses" in path:
        return _openai(answer)
    return _google(answer, streams="stream" in path)


def _is_the_models(turn):
    return turn.get("role") in ("assistant", "model") or turn.get("type") in ("function_call", "custom_tool_call")


def _new_id(kind):
    return f"{kind}_{uuid.uuid4().hex[:20]}"


def _stream(*events):
    lines = [f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n" for name, fields in events]
    return "text/event-stream", "".join(lines)


def _anthropic(request, answer):
    if isinstance(answer, Say):
        block, reason = {"type": "text", "text": answer.text}, "end_turn"
        opening, delta = block | {"text": ""}, {"type": "text_delta", "text": answer.text}
    else:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": answer.tool, "input": answer.arguments}
        reason = "tool_use"
        opening = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    message = {"type": "message", "id": _new_id("msg"), "role": "assistant", "model": request["model"]}
    message["usage"] = _TOKENS
    if not request.get("stream"):
        return "application/json", json.dumps(message | {"content": [block], "stop_reason": reason})
    return _stream(
        ("message_start", {"message": message | {"content": [], "stop_reason": None}}),
        ("content_block_start", {"index": 0, "content_block": opening}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": reason}, "usage": _TOKENS}),
        ("message_stop", {}),
    )


def _openai(answer):
    if isinstance(answer, Say):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer.text}]}
    else:
        item = {"name": answer.tool, "call_id": _new_id("call")}
        if isinstance(answer.arguments, str):
            item |= {"type": "custom_tool_call", "input": answer.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(answer.arguments)}
        if answer.namespace:
            item["namespace"] = answer.namespace
    item["id"] = _new_id("item")
    response = {"id": _new_id("resp")}
    ending = {"status": "completed", "output": [item], "usage": _TOKENS | {"total_tokens": 55}}
    return _stream(
        ("response.created", {"response": response}),
        ("response.output_item.done", {"item": item, "output_index": 0}),
        ("response.completed", {"response": response | ending}),
    )


def _google(answer, streams):
    if isinstance(answer, Say):
        part = {"text": answer.text}
    else:
        part = {"functionCall": {"name": answer.tool, "args": answer.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 50, "candidatesTokenCount": 5, "totalTokenCount": 55}
    text = json.dumps({"candidates": [candidate], "usageMetadata": usage})
    return ("text/event-stream", f"data: {text}\n\n") if streams else ("application/json", text)
