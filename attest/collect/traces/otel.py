"""Spans: OpenTelemetry's GenAI conventions, OpenInference, and the OpenAI Agents SDK."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from attest.collect.traces.tool_call import ToolCall, Trace, instant, number, total
from attest.model.third_party.json_access import dig, list_at, text_at

NO_TOOL_SPANS = "it shows no tool, which may only mean that none is instrumented"

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value")
_TOKENS = (
    ("llm.token_count.total",),
    ("llm.token_count.prompt", "llm.token_count.completion"),
    ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
)


class Span(Struct, frozen=True):
    """All that is kept of one."""

    trace: str | None
    id: str | None
    parent: str | None
    started: datetime | None
    ended: datetime | None
    call: ToolCall | None
    tokens: float | None
    cost: float | None
    dialect: str | None


def holds_spans(record: Any) -> bool:
    keys = ("resourceSpans", "resource_spans", "batches", "spans", "span_data", "attributes")
    return isinstance(record, dict) and (any(key in record for key in keys) or record.get("object") == "trace")


def read_spans(records: Sequence[Any]) -> Trace:
    spans = [_read(each) for record in filter(holds_spans, records) for each in _spans_in(record)]
    spans = list({(each.trace, each.id or n): each for n, each in enumerate(spans)}.values())
    dialects = [each.dialect for each in sorted(spans, key=lambda each: each.call is None) if each.dialect] or ["genai"]
    flat = not any(dig(each, key) for each in records for key in ("resourceSpans", "resource_spans", "batches"))
    name = dialects[0] if dialects[0] == "openai-agents" else f"{'flat-spans' if flat else 'otlp'}-{dialects[0]}"
    tools, ids = [each for each in spans if each.call], {each.id for each in spans}
    if all(each.started for each in tools):
        tools.sort(key=lambda each: each.started or 0)
    # A span is written when it ends, so a trace that is cut off lacks the outer ones.
    orphans = [each for each in tools if each.parent and each.parent not in ids]
    tokens, cost = usage_of(spans)
    return Trace(
        format=name,
        calls=[each.call for each in tools if each.call],
        stream=min((each.trace for each in spans if each.trace), default=None),
        gaps=[NO_TOOL_SPANS] if not tools else ["a tool's span lacks its parent"] if orphans else [],
        skipped=sum(not holds_spans(each) for each in records),
        times=[time for each in spans for time in (each.started, each.ended) if time],
        tokens=tokens,
        cost_usd=cost,
    )


def usage_of(spans: Sequence[Span]) -> tuple[int | None, float | None]:
    """Tokens and cost. Instruments nest, and each repeats what is inside it, so only the innermost count."""
    parents = {each.id: each.parent for each in spans}

    def innermost(measure: str) -> float | None:
        counted = [each for each in spans if getattr(each, measure) is not None]
        outer: set[str] = set()
        for parent in (each.parent for each in counted):
            while parent and parent not in outer:
                outer.add(parent)
                parent = parents.get(parent)
        return total([getattr(each, measure) for each in counted if each.id not in outer])

    tokens = innermost("tokens")
    return None if tokens is None else int(tokens), innermost("cost")


def span_of(span: Mapping[str, Any], attributes: Mapping[str, Any]) -> Span:
    started, ended = (
        instant(_first(span, f"{end}TimeUnixNano", f"{end}_time_unix_nano", f"{end}_time", f"{end}Time"))
        for end in ("start", "end")
    )
    span_id = _first(span, "spanId", "span_id") or dig(span, "context", "span_id")
    kind, call = str(attributes.get("openinference.span.kind", "")).upper(), None
    if kind == "TOOL" or attributes.get("gen_ai.operation.name") == "execute_tool":
        status = str(dig(span, "status", "code") or dig(span, "status", "status_code") or span.get("status_code"))
        failed = status == "2" or "ERROR" in status.upper() or "error.type" in attributes
        why = text_at(span, "status", "message") or attributes.get("error.type") if failed else None
        call = ToolCall(
            tool=str(_first(attributes, "gen_ai.tool.name", "tool.name") or span.get("name")),
            args=_first(attributes, *_ARGUMENTS),
            id=span_id and str(span_id),
            outcome="error" if failed else "ok" if ended else "unknown",
            result=why or _first(attributes, *_RESULTS),
            started=started,
            ended=ended,
        )
    counts = (total([attributes.get(key) for key in keys]) for keys in _TOKENS)
    parent = _first(span, "parentSpanId", "parent_span_id", "parent_id")
    trace = _first(span, "traceId", "trace_id") or dig(span, "context", "trace_id")
    return Span(
        trace=trace and str(trace),
        id=span_id and str(span_id),
        parent=parent and str(parent),
        started=started,
        ended=ended,
        call=call,
        tokens=next((each for each in counts if each is not None), None),
        cost=number(_first(attributes, "llm.cost.total", "gen_ai.usage.cost")),
        dialect="openinference" if kind else "genai" if "gen_ai.operation.name" in attributes else None,
    )


def _spans_in(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    levels = ("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
    inner = [each for key in (*levels, "spans") for each in list_at(record, key) if isinstance(each, dict)]
    if "span_data" in record or ("name" in record and not inner):
        yield record
    for each in inner:
        yield from _spans_in(each)


def _read(span: dict[str, Any]) -> Span:
    if "span_data" in span:
        return _of_agents_sdk(span)
    attributes = span.get("attributes")
    if isinstance(attributes, list):
        attributes = _any_value({"kvlistValue": {"values": attributes}})
    return span_of(span, attributes if isinstance(attributes, dict) else {})


def _of_agents_sdk(span: dict[str, Any]) -> Span:
    data, call = span["span_data"], None
    started, ended = instant(span.get("started_at")), instant(span.get("ended_at"))
    if dig(data, "type") == "function":
        result = span.get("error") or data.get("output")
        outcome: Any = "error" if span.get("error") is not None else "ok" if ended else "unknown"
        call = ToolCall(str(data.get("name")), data.get("input"), text_at(span, "id"), outcome, result, started, ended)
    tokens = total([dig(data, "usage", key) for key in ("input_tokens", "output_tokens")])
    trace, own, parent = (text_at(span, key) for key in ("trace_id", "id", "parent_id"))
    return Span(trace, own, parent, started, ended, call, tokens, None, "openai-agents")


def _any_value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or not value:
        return value
    kind, inner = next(iter(value.items()))
    if kind in ("kvlistValue", "kvlist_value"):
        return {str(dig(each, "key")): _any_value(dig(each, "value")) for each in list_at(inner, "values")}
    return list(map(_any_value, list_at(inner, "values"))) if kind in ("arrayValue", "array_value") else inner


def _first(holder: Mapping[str, Any], *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) not in (None, "")), None)
