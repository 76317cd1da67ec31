"""A tool call as it is seen, and as it is logged: redacted, without prompts, and with its bulk in a snapshot."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from attest.collect.observation import Attachment
from attest.collect.redact import Redactor
from attest.collect.traces.dialects import ToolKind, tool_kind
from attest.collect.traces.payloads import as_json_value, named_arguments
from attest.model.statements.trajectory import CUT, Call, CallOutcome, FileRead
from attest.wire.text import valid_unicode

# Lengths in the facts: of an argument, and of a name, an id, an error or a bulky argument.
MAX_ARGUMENT = 64 << 10
_MAX_EXCERPT = 200
# Lengths of a result: in the snapshot, and of each of its strings as they are given to the redactor.
_MAX_RESULT = 16 << 10
_MAX_REDACTED = 1 << 20

# Arguments that hold a file's content. The facts get only their start, unless a rule reads them.
_BULKY_ARGUMENTS = frozenset(
    ("content", "contents", "file_text", "new_source", "new_str", "new_string", "old_str", "old_string", "patch")
)
_PROMPT_KEYS = ("messages", "prompt", "reasoning", "system_prompt", "thinking", "thought")
_THINKING_TOOL = r"(?i)(^|_|sequential)think(ing)?$"
_PATH_ARGUMENTS = ("file_path", "path", "absolute_path", "notebook_path", "filename", "target_file")
_PATH_IN_PATCH = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)"


class ToolCall(Struct):
    """One call as a trace, a hook or a Python tool gave it. Nothing in it is redacted yet."""

    tool: str
    args: Any = None
    id: str | None = None
    outcome: CallOutcome = "unknown"
    result: Any = None
    started: datetime | None = None
    ended: datetime | None = None
    reads: list[FileRead] = []
    # True if a script spells the call out, and nothing shows that it was made.
    is_presumed: bool = False


class LoggedCall(NamedTuple):
    """A redacted call in two parts: `call` for the signed facts, and its whole arguments and result for a snapshot."""

    call: Call
    details: dict[str, Any]


def redact_for_log(
    call: ToolCall, redactor: Redactor, judged_arguments: Collection[str], limit: int = MAX_ARGUMENT
) -> LoggedCall:
    """Returns the call as it may be logged: with secrets masked, prompts and thoughts dropped, and long values cut.

    `limit` is the most that the facts keep of one argument. `judged_arguments` names those that rules read.
    """
    args = _redacted_arguments(call, redactor)
    result = _redacted_result(call, redactor)
    whole_arguments = json.dumps(args, sort_keys=True)
    bulky = frozenset() if "*" in judged_arguments else _BULKY_ARGUMENTS.difference(judged_arguments)
    has_failed = call.outcome in ("error", "refused")
    for_facts = Call(
        tool=_cut(redactor.text(call.tool), _MAX_EXCERPT),
        outcome=call.outcome,
        id=_cut(valid_unicode(call.id), _MAX_EXCERPT) if call.id else call.id,
        args=_shortened(args, limit, bulky),
        digest=hashlib.sha256(whole_arguments.encode()).hexdigest()[:32],
        error=_cut(result, _MAX_EXCERPT) if result and has_failed else None,
        started=call.started,
        ended=call.ended,
        reads=call.reads,
    )
    return LoggedCall(for_facts, {"tool": for_facts.tool, "id": for_facts.id, "args": args, "result": result})


def details_attachment(details: Sequence[dict[str, Any]]) -> Attachment:
    """Returns the snapshot of some logged calls' details, with one line of JSON for each."""
    lines = [json.dumps(call_details) + "\n" for call_details in details]
    return Attachment("calls", "".join(lines).encode(), "application/jsonl")


def paths_read(call: ToolCall) -> list[str]:
    """Returns the paths that the call names, if its tool is known to read files."""
    return _path_arguments(call) if tool_kind(call.tool) is ToolKind.READS_FILE else []


def paths_written(call: ToolCall) -> list[str]:
    """Returns the paths that a file tool or a patch writes. What a shell command writes shows only in the tree."""
    kind = tool_kind(call.tool)
    if kind is ToolKind.WRITES_FILE:
        return _path_arguments(call)
    if kind is ToolKind.APPLIES_PATCH:
        arguments = named_arguments(call.args) or {}
        return [path for value in arguments.values() for path in re.findall(_PATH_IN_PATCH, _as_text(value))]
    return []


def unhashed_reads(call: ToolCall, directory: str | None) -> list[FileRead]:
    """Returns the files that a past call read, relative to `directory`. They may have changed, so get no digest."""
    reads = []
    for path in paths_read(call):
        relative = os.path.relpath(path, directory) if directory and os.path.isabs(path) else os.path.normpath(path)
        reads.append(FileRead(valid_unicode(relative)))
    return reads


def _path_arguments(call: ToolCall) -> list[str]:
    arguments = named_arguments(call.args) or {}
    values = map(arguments.get, _PATH_ARGUMENTS)
    return [path for path in values if isinstance(path, str) and path and "\0" not in path]


def _is_thinking(call: ToolCall) -> bool:
    """True for a tool that only holds the model's thoughts. The substring is tried first because it is quicker."""
    return "think" in call.tool.lower() and re.search(_THINKING_TOOL, call.tool) is not None


def _redacted_arguments(call: ToolCall, redactor: Redactor) -> dict[str, Any] | None:
    arguments = named_arguments(call.args)
    if arguments is None:
        return None
    if _is_thinking(call):
        arguments = dict.fromkeys(arguments, CUT)
    return dict(redactor.value(_without_prompts(arguments)))


def _redacted_result(call: ToolCall, redactor: Redactor) -> str | None:
    # What a subagent returns is a model's reply, and no action.
    is_reply = call.outcome == "ok" and tool_kind(call.tool) is ToolKind.STARTS_SUBAGENT
    if call.result is None or is_reply or _is_thinking(call):
        return None
    # Redact the values and not their JSON, in which the n of a line's end would run into a secret's first letter.
    result = call.result
    if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    result = _without_prompts(as_json_value(result))
    result = redactor.value(_shortened(result, _MAX_REDACTED, ()))
    return _cut(_as_text(result), _MAX_RESULT)


def _without_prompts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: CUT if key.lower() in _PROMPT_KEYS else _without_prompts(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_without_prompts(member) for member in value]
    return value


def _shortened(value: Any, limit: int, bulky_keys: Collection[str]) -> Any:
    """Cuts each string and list in a JSON value to `limit`, and those under a bulky key to an excerpt."""
    if isinstance(value, str):
        return _cut(value, limit)
    if isinstance(value, dict):
        return {
            key: _shortened(member, min(limit, _MAX_EXCERPT) if key in bulky_keys else limit, bulky_keys)
            for key, member in value.items()
        }
    if isinstance(value, list):
        members = [_shortened(member, limit, bulky_keys) for member in value[:limit]]
        if len(value) > limit:
            members.append(CUT)
        return members
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + CUT
