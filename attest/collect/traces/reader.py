"""Reads a trace file of any known format, and as much of a damaged one as is there."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from attest.collect.traces.formats.table import format_names, read_records
from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import SubagentFiles, Trace, TraceGap
from attest.errors import AttestError
from attest.files import display_path, read_file
from attest.wire.text import sniff_encoding
from attest.wording import plural

MAX_BYTES = 512 << 20


def read_trace(path: Path, index: int | None = None) -> Trace:
    """Reads a trace, with its subagents' files if it has any. Each call gets an id of its own. Raises `bad-trace`.

    `index` picks one of a file's several conversations.
    """
    damage: list[TraceGap] = []
    try:
        trace = read_records(_records(read_file(path, "trace", MAX_BYTES), damage), index)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        hint = f"attest reads {format_names()}"
        raise AttestError("bad-trace", f"{display_path(path)}: cannot read the trace: {cause}", hint) from None
    trace.gaps = [*damage, *trace.gaps]
    if trace.subagents is not None:
        _add_subagents(trace, path, trace.subagents)
    _make_ids_unique(trace.calls)
    return trace


def _add_subagents(trace: Trace, path: Path, files: SubagentFiles) -> None:
    subagent_paths = sorted(path.with_suffix("").glob(f"{files.folder}/**/*.jsonl"))
    own_ids = {call.id for call in trace.calls}
    for subagent in map(read_trace, subagent_paths):
        trace.calls += [call for call in subagent.calls if call.id not in own_ids]
        trace.gaps += [gap for gap in subagent.gaps if not gap.only_unfinished]
        if trace.tokens is not None:
            trace.tokens += subagent.tokens or 0
    if files.expected and not subagent_paths:
        trace.gaps.append(TraceGap(f"its subagents' calls are neither in it nor in {path.stem}/{files.folder}/"))


def _make_ids_unique(calls: list[ToolCall]) -> None:
    """Numbers the calls that lack an id or repeat one, as `#1` or `id#2`."""
    uses: Counter[str | None] = Counter()
    for call in calls:
        uses[call.id] += 1
        if not call.id or uses[call.id] > 1:
            call.id = f"{call.id or ''}#{uses[call.id]}"


def _records(data: bytes, damage: list[TraceGap]) -> Iterator[Any]:
    """Yields the values in a file of JSON lines or of whole documents, and adds to `damage` what it cannot parse."""
    stream = io.TextIOWrapper(io.BytesIO(data), sniff_encoding(data), "replace")
    lines = ((number, line) for number, line in enumerate(stream, start=1) if line.strip())
    first_lines = list(islice(lines, 2))
    if _are_json_lines([line for _, line in first_lines]):
        yield from _json_lines(chain(first_lines, lines), damage)
    else:
        stream.seek(0)
        yield from _documents(stream.read().strip(), damage)


def _are_json_lines(first_lines: list[str]) -> bool:
    """True if there is more than one line, and the first looks like a whole object."""
    return len(first_lines) > 1 and first_lines[0].startswith("{") and first_lines[0].rstrip().endswith("}")


def _json_lines(numbered_lines: Iterable[tuple[int, str]], damage: list[TraceGap]) -> Iterator[Any]:
    broken = []
    for number, line in numbered_lines:
        try:
            yield json.loads(line)
        except ValueError:
            broken.append(number)
    if broken:
        damage.append(TraceGap(f"it has {plural(len(broken), 'broken line')}, from line {broken[0]}"))


def _documents(text: str, damage: list[TraceGap]) -> Iterator[Any]:
    """Yields each document in the text, or its members if it is an array. The last one may be cut off."""
    while text:
        try:
            document, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            from pydantic_core import from_json

            document = from_json(text, allow_partial=True)
            end = len(text)
            damage.append(TraceGap("it is cut off"))
        if isinstance(document, list):
            yield from document
        else:
            yield document
        text = text[end:].lstrip()
