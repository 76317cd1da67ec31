"""Tells a trace's format by its content, and reads as much as is there."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from attest.collect.traces import otel as spans
from attest.collect.traces import transcripts
from attest.collect.traces.tool_call import Trace
from attest.errors import AttestError
from attest.files import read_file, shown
from attest.model.third_party.json_access import dig, list_at
from attest.wire.text import sniff_encoding
from attest.wording import plural

MAX_BYTES = 512 << 20
_LOOK_AHEAD = 200
_FORMATS = "OTLP or flat spans, the OpenAI Agents SDK, Claude Code, Codex, OpenAI chat messages and SWE-agent"


def read_trace(path: Path, index: int | None = None) -> Trace:
    """`index` picks one of a file's several conversations."""
    gaps: list[str] = []
    try:
        trace = _by_format(_records(read_file(path, "trace", MAX_BYTES), gaps), index)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        hint = f"attest reads {_FORMATS}"
        raise AttestError("bad-trace", f"{shown(path)}: cannot read the trace: {cause}", hint) from None
    trace.gaps = [*gaps, *trace.gaps]
    if trace.format == "claude-code":
        _add_subagents(trace, path)
    uses: Counter[str | None] = Counter()
    for call in trace.calls:
        uses[call.id] += 1
        call.id = call.id if call.id and uses[call.id] == 1 else f"{call.id or ''}#{uses[call.id]}"
    return trace


def _add_subagents(trace: Trace, path: Path) -> None:
    """Claude Code keeps their calls in files of their own."""
    inner = [read_trace(each) for each in sorted(path.with_suffix("").glob("subagents/**/*.jsonl"))]
    known = {each.id for each in trace.calls}
    for each in inner:
        trace.calls += [call for call in each.calls if call.id not in known]
        trace.gaps += [gap for gap in each.gaps if gap != transcripts.UNFINISHED]
        trace.tokens = None if trace.tokens is None else trace.tokens + (each.tokens or 0)
    if not (inner or trace.has_sidechain) and any(
        e.tool in ("Task", "Agent") and e.outcome != "error" for e in trace.calls
    ):
        trace.gaps.append(f"its subagents' calls are neither in it nor in {path.stem}/subagents/")


def _records(data: bytes, gaps: list[str]) -> Iterator[Any]:
    """The values of a file of JSON lines, or of one document, or the members of one array."""
    stream = io.TextIOWrapper(io.BytesIO(data), sniff_encoding(data) or "utf-8", "replace")
    lines = ((number, line) for number, line in enumerate(stream, start=1) if line.strip())
    head = list(islice(lines, 2))
    if len(head) == 2 and any(line[0] == "{" and line.rstrip().endswith("}") for _, line in head[:1]):
        broken = []
        for number, line in chain(head, lines):
            try:
                yield json.loads(line)
            except ValueError:
                broken.append(number)
        gaps += [f"it has {plural(len(broken), 'broken line')}, from line {broken[0]}"] if broken else []
        return
    stream.seek(0)
    text = stream.read().strip()
    while text:
        try:
            document, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            from pydantic_core import from_json

            document, end = from_json(text, allow_partial=True), len(text)
            gaps.append("it is cut off")
        yield from document if isinstance(document, list) else [document]
        text = text[end:].lstrip()


def _by_format(records: Iterator[Any], index: int | None) -> Trace:
    head = list(islice(records, _LOOK_AHEAD))
    everything = chain(head, records)

    def some(*keys: str) -> bool:
        return any(isinstance(each, dict) and all(key in each for key in keys) for each in head)

    if some("trajectory") or some("traj") or some("messages"):
        found = _picked(list(everything), index)
        if "trajectory" in found:
            return transcripts.read_swe_agent(found)
        return transcripts.read_chat(list_at(found, "traj") or list_at(found, "messages"))
    if index is not None:
        raise ValueError("--index is for a file of several conversations")
    if any(dig(each, "type") in transcripts.CODEX_LINES for each in head) and some("payload"):
        return transcripts.read_codex(everything)
    if some("type", "message"):
        return transcripts.read_claude_code(everything)
    if some("data") and isinstance(dig(head[0], "data"), list):
        return _by_format(iter(head[0]["data"]), None)
    if any(map(spans.holds_spans, head)):
        return spans.read_spans(list(everything))
    if some("role"):
        return transcripts.read_chat(everything)
    raise ValueError("its format is not known" if head else "it is empty")


def _picked(found: list[Any], index: int | None) -> dict[str, Any]:
    if index is None and len(found) > 1:
        raise ValueError(f"it holds {len(found)} conversations; pick one with --index, from 0")
    if not 0 <= (index or 0) < len(found) or not isinstance(found[index or 0], dict):
        raise ValueError(f"it has no conversation {index}")
    return dict(found[index or 0])
