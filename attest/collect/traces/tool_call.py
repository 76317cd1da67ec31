"""A tool call as it is seen, and as it is logged: redacted, without prompts, and with its bulk in a snapshot."""

import hashlib
import json
import math
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from attest.collect.observation import Attachment
from attest.collect.redact import Redactor
from attest.model.statements.trajectory import CUT, Call, CallOutcome, Read
from attest.wire.text import valid_unicode

MAX_ARGUMENT = 64 << 10
_MAX_BULK = 200
_MAX_RESULT = 16 << 10
_MAX_DEPTH = 16
_BULK = ("content", "contents", "file_text", "new_source", "new_str", "new_string", "old_str", "old_string", "patch")
_PRIVATE = ("messages", "prompt", "reasoning", "system_prompt", "thinking", "thought")
_THINKING_TOOL = r"(?i)(^|_|sequential)think(ing)?$"
_DELEGATES = ("task", "agent")
_PATH_KEYS = ("file_path", "path", "absolute_path", "notebook_path", "filename", "target_file")
_READERS = ("read", "read_file", "readfile", "view", "open")
_WRITERS = (
    *("write", "edit", "multiedit", "notebookedit", "write_file", "edit_file"),
    *("create", "replace", "strreplace", "delete", "delete_file"),
)


class ToolCall(Struct):
    tool: str
    args: Any = None
    id: str | None = None
    outcome: CallOutcome = "unknown"
    result: Any = None
    started: datetime | None = None
    ended: datetime | None = None
    reads: list[Read] = []


class Trace(Struct):
    """`skipped` counts the lines of a type that is not known. Any gap makes it partial."""

    format: str
    calls: list[ToolCall] = []
    stream: str | None = None
    gaps: list[str] = []
    skipped: int = 0
    times: list[datetime] = []
    tokens: int | None = None
    cost_usd: float | None = None
    directory: str | None = None
    has_sidechain: bool = False


def arguments(given: Any) -> dict[str, Any] | None:
    """By name, from whatever a format makes of them."""
    if isinstance(given, str) and given.lstrip().startswith("{") and len(given) < 1 << 24:
        import ast

        # LangChain writes Python's repr.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                given = parse(given)
                break
    return None if given is None else dict(_plain(given if isinstance(given, dict) else {"input": given}))


def logged(
    seen: ToolCall, redactor: Redactor, judged: Collection[str], limit: int = MAX_ARGUMENT
) -> tuple[Call, dict[str, Any]]:
    """The call for the facts, and what of it goes into the snapshot. Rules read the arguments `judged`."""
    private = "think" in seen.tool.lower() and bool(re.search(_THINKING_TOOL, seen.tool))
    args = arguments(seen.args)
    if args is not None:
        args = redactor.value(_without_prompts(dict.fromkeys(args, CUT) if private else args))
    # A subagent's result is a reply.
    silent = private or seen.result is None or (_bare_name(seen) in _DELEGATES and seen.outcome == "ok")
    result = None if silent else _cut(_text(_scrubbed(seen.result, redactor)), _MAX_RESULT)
    whole = json.dumps(args, sort_keys=True)
    call = Call(
        tool=_cut(redactor.text(seen.tool), _MAX_BULK),
        outcome=seen.outcome,
        id=seen.id and _cut(valid_unicode(seen.id), _MAX_BULK),
        args=None if args is None else _shortened(args, limit, () if "*" in judged else set(_BULK).difference(judged)),
        digest=hashlib.sha256(whole.encode()).hexdigest()[:32],
        error=_cut(result, _MAX_BULK) if result and seen.outcome in ("error", "refused") else None,
        started=seen.started,
        ended=seen.ended,
        reads=seen.reads,
    )
    return call, {"tool": call.tool, "id": call.id, "args": args, "result": result}


def attachment(details: Sequence[dict[str, Any]]) -> Attachment:
    return Attachment("calls", "".join(json.dumps(each) + "\n" for each in details).encode(), "application/jsonl")


def paths_read(seen: ToolCall) -> list[str]:
    return _paths(seen) if _bare_name(seen) in _READERS else []


def paths_written(seen: ToolCall) -> list[str]:
    """Those that a file tool or a patch names. What a shell command writes shows only in the tree."""
    texts = (_text(each) for each in (arguments(seen.args) or {}).values() if _bare_name(seen) == "apply_patch")
    pattern = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)"
    return _paths(seen) if _bare_name(seen) in _WRITERS else [p for each in texts for p in re.findall(pattern, each)]


def relative(path: str, directory: str | None) -> str:
    return valid_unicode(
        os.path.relpath(path, directory) if directory and os.path.isabs(path) else os.path.normpath(path)
    )


def by_exit_code(output: Any) -> CallOutcome:
    """For Codex, which says it in the output's header. What the command itself printed does not count."""
    code = None
    if isinstance(output, list):
        output = "\n".join(str(each.get("text", "")) for each in output if isinstance(each, dict))
    document = (arguments(output) or {}) if isinstance(output, str | dict) else {}
    for holder in (document.get("metadata"), document):
        code = holder.get("exit_code", code) if isinstance(holder, dict) else code
    if code is None and isinstance(output, str):
        found = re.search(r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,9})", output.partition("\nOutput:")[0])
        code = int(found[1]) if found else None
    return "unknown" if code is None else "ok" if code == 0 else "error"


def instant(value: Any) -> datetime | None:
    """RFC 3339, or a count since 1970 in any unit from seconds to nanoseconds."""
    with suppress(ValueError, OverflowError, OSError, TypeError):
        if isinstance(value, str) and not value.replace(".", "").isdigit():
            found = datetime.fromisoformat(value)
            return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
        seconds = float(value)
        while 1e11 < seconds < 1e30:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC) if seconds > 0 else None
    return None


def number(value: Any) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        return float(value) if 0 <= float(value) < 1e15 else None
    return None


def total(values: Sequence[Any]) -> float | None:
    known = [each for each in map(number, values) if each is not None]
    return sum(known) if known else None


def _bare_name(seen: ToolCall) -> str:
    return seen.tool.rpartition("__")[2].lower()


def _paths(seen: ToolCall) -> list[str]:
    args = arguments(seen.args) or {}
    return [each for each in map(args.get, _PATH_KEYS) if isinstance(each, str) and each and "\0" not in each]


def _plain(value: Any, depth: int = 0) -> Any:
    """JSON, from any of a Python tool's arguments too."""
    if depth > _MAX_DEPTH:
        return CUT
    if isinstance(value, dict):
        return {valid_unicode(str(key)): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, depth + 1) for each in value]
    exact = (isinstance(value, int) and abs(value) < 2**63) or (isinstance(value, float) and math.isfinite(value))
    return value if exact or value is None else valid_unicode(str(value))


def _scrubbed(result: Any, redactor: Redactor) -> Any:
    """Before it is written as JSON, in which the n of a line's end would run into a secret's first letter."""
    if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    return redactor.value(_shortened(_without_prompts(_plain(result)), 1 << 20, ()))


def _without_prompts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: CUT if key.lower() in _PRIVATE else _without_prompts(each) for key, each in value.items()}
    return [_without_prompts(each) for each in value] if isinstance(value, list) else value


def _shortened(value: Any, limit: int, bulk: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {k: _shortened(each, min(limit, _MAX_BULK) if k in bulk else limit, bulk) for k, each in value.items()}
    if isinstance(value, list):
        return [_shortened(each, limit, bulk) for each in value[:limit]] + [CUT] * (len(value) > limit)
    return _cut(value, limit) if isinstance(value, str) else value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + CUT
