"""Reads spans in OpenTelemetry's GenAI conventions, OpenInference's, or the OpenAI Agents SDK's own format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import Trace, TraceGap, parse_amount, parse_time, sum_amounts
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, list_at, text_at

NO_TOOL_SPANS = TraceGap("it shows no tool, which may only mean that none is instrumented")

# OTLP nests spans in resources, and those in scopes. Exporters spell each level in several ways.
_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_ARGUMENT_ATTRIBUTES = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
_RESULT_ATTRIBUTES = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value")
# Each row adds up to a span's tokens. The first of which the span has any part is used.
_TOKEN_ATTRIBUTES = (
    ("llm.token_count.total",),
    ("llm.token_count.prompt", "llm.token_count.completion"),
    ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
)

SpanConvention = Literal["genai", "openinference", "openai-agents"]


class TraceSpan(Struct, frozen=True, kw_only=True):
    """All that is kept of a span. `call` is set if it is a tool's, and `convention` if it follows a known one."""

    trace_id: str | None
    id: str | None
    parent_id: str | None
    started: datetime | None
    ended: datetime | None
    call: ToolCall | None
    tokens: float | None
    cost_usd: float | None
    convention: SpanConvention | None


def recognises(head: Sequence[Any]) -> bool:
    """True if some record is a span, or holds some."""
    return any(map(_holds_spans, head))


def read(records: Iterable[Any]) -> Trace:
    """Reads the tools' spans as calls, in the order in which they started, and the usage from all spans."""
    all_records = list(records)
    span_records = [record for record in all_records if _holds_spans(record)]
    spans = _without_repeats([_parse_span(span) for record in span_records for span in _spans_in(record)])
    tool_spans = _tool_spans_in_order(spans)
    tokens, cost_usd = tokens_and_cost(spans)
    return Trace(
        format=_format_name(span_records, spans),
        calls=[span.call for span in tool_spans if span.call],
        stream=min((span.trace_id for span in spans if span.trace_id), default=None),
        gaps=_gaps(spans, tool_spans),
        skipped=len(all_records) - len(span_records),
        times=[time for span in spans for time in (span.started, span.ended) if time],
        tokens=tokens,
        cost_usd=cost_usd,
    )


def tokens_and_cost(spans: Sequence[TraceSpan]) -> tuple[int | None, float | None]:
    """Adds up what the spans used. Either figure is None if no span states it."""
    tokens = _sum_innermost(spans, lambda span: span.tokens)
    cost_usd = _sum_innermost(spans, lambda span: span.cost_usd)
    return None if tokens is None else int(tokens), cost_usd


def parse_otel_span(span: Mapping[str, Any], attributes: Mapping[str, Any]) -> TraceSpan:
    """Reads one OpenTelemetry span, however its exporter spells the keys. `attributes` holds plain values."""
    started = parse_time(_first_value(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    ended = parse_time(_first_value(span, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    span_id = _id_text(_first_value(span, "spanId", "span_id") or dig(span, "context", "span_id"))
    openinference_kind = str(attributes.get("openinference.span.kind", "")).upper()

    call = None
    if openinference_kind == "TOOL" or attributes.get("gen_ai.operation.name") == "execute_tool":
        failed = _has_failed(span, attributes)
        result = _first_value(attributes, *_RESULT_ATTRIBUTES)
        if failed:
            result = text_at(span, "status", "message") or attributes.get("error.type") or result
        call = ToolCall(
            tool=str(_first_value(attributes, "gen_ai.tool.name", "tool.name") or span.get("name")),
            args=_first_value(attributes, *_ARGUMENT_ATTRIBUTES),
            id=span_id,
            outcome=_outcome(failed, ended),
            result=result,
            started=started,
            ended=ended,
        )

    convention: SpanConvention | None = None
    if openinference_kind:
        convention = "openinference"
    elif "gen_ai.operation.name" in attributes:
        convention = "genai"
    return TraceSpan(
        trace_id=_id_text(_first_value(span, "traceId", "trace_id") or dig(span, "context", "trace_id")),
        id=span_id,
        parent_id=_id_text(_first_value(span, "parentSpanId", "parent_span_id", "parent_id")),
        started=started,
        ended=ended,
        call=call,
        tokens=_tokens(attributes),
        cost_usd=parse_amount(_first_value(attributes, "llm.cost.total", "gen_ai.usage.cost")),
        convention=convention,
    )


def _parse_agents_sdk_span(span: dict[str, Any]) -> TraceSpan:
    data = span["span_data"]
    started = parse_time(span.get("started_at"))
    ended = parse_time(span.get("ended_at"))
    call = None
    if dig(data, "type") == "function":
        call = ToolCall(
            tool=str(data.get("name")),
            args=data.get("input"),
            id=text_at(span, "id"),
            outcome=_outcome(span.get("error") is not None, ended),
            result=span.get("error") or data.get("output"),
            started=started,
            ended=ended,
        )
    return TraceSpan(
        trace_id=text_at(span, "trace_id"),
        id=text_at(span, "id"),
        parent_id=text_at(span, "parent_id"),
        started=started,
        ended=ended,
        call=call,
        tokens=sum_amounts(dig(data, "usage", count) for count in ("input_tokens", "output_tokens")),
        cost_usd=None,
        convention="openai-agents",
    )


def _parse_span(span: dict[str, Any]) -> TraceSpan:
    if "span_data" in span:
        return _parse_agents_sdk_span(span)
    attributes = span.get("attributes")
    if isinstance(attributes, list):
        attributes = _unwrap_pairs(attributes)
    return parse_otel_span(span, attributes if isinstance(attributes, dict) else {})


def _holds_spans(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    # The Agents SDK writes one record for the trace as a whole, beside those of its spans.
    is_trace_header = record.get("object") == "trace"
    return is_trace_header or any(key in record for key in (*_RESOURCE_KEYS, "spans", "span_data", "attributes"))


def _spans_in(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the record if it is a span, and then the spans at every level below it."""
    levels = (*_RESOURCE_KEYS, *_SCOPE_KEYS, "spans")
    children = [child for key in levels for child in list_at(record, key) if isinstance(child, dict)]
    if "span_data" in record or ("name" in record and not children):
        yield record
    for child in children:
        yield from _spans_in(child)


def _without_repeats(spans: list[TraceSpan]) -> list[TraceSpan]:
    """Keeps the last copy of a span that was exported more than once, in the place of the first."""
    by_id = {(span.trace_id, span.id or position): span for position, span in enumerate(spans)}
    return list(by_id.values())


def _tool_spans_in_order(spans: Sequence[TraceSpan]) -> list[TraceSpan]:
    """Returns the tools' spans by their start, or in the file's order if one of them has no start."""
    tool_spans = [span for span in spans if span.call]
    if all(span.started for span in tool_spans):
        tool_spans.sort(key=lambda span: span.started or 0)
    return tool_spans


def _format_name(records: Sequence[Any], spans: Sequence[TraceSpan]) -> str:
    """Names the format after the file's layout and the spans' convention. That of a tool's span comes first."""
    tools_first = sorted(spans, key=lambda span: span.call is None)
    convention = next((span.convention for span in tools_first if span.convention), "genai")
    if convention == "openai-agents":
        return convention
    is_otlp = any(record.get(key) for record in records for key in _RESOURCE_KEYS)
    return f"otlp-{convention}" if is_otlp else f"flat-spans-{convention}"


def _gaps(spans: Sequence[TraceSpan], tool_spans: Sequence[TraceSpan]) -> list[TraceGap]:
    if not tool_spans:
        return [NO_TOOL_SPANS]
    # A span is written when it ends, so a trace that is cut off lacks the outer ones.
    ids = {span.id for span in spans}
    if any(span.parent_id and span.parent_id not in ids for span in tool_spans):
        return [TraceGap("a tool's span lacks its parent")]
    return []


def _sum_innermost(spans: Sequence[TraceSpan], amount_of: Callable[[TraceSpan], float | None]) -> float | None:
    """Adds up an amount over the innermost spans that state it. Instruments nest, and each repeats what is inside."""
    parent_of = {span.id: span.parent_id for span in spans}
    stating = [span for span in spans if amount_of(span) is not None]
    outer_ids: set[str] = set()
    for span in stating:
        ancestor = span.parent_id
        while ancestor and ancestor not in outer_ids:
            outer_ids.add(ancestor)
            ancestor = parent_of.get(ancestor)
    return sum_amounts(amount_of(span) for span in stating if span.id not in outer_ids)


def _has_failed(span: Mapping[str, Any], attributes: Mapping[str, Any]) -> bool:
    status = str(dig(span, "status", "code") or dig(span, "status", "status_code") or span.get("status_code"))
    # OTLP numbers the error status 2, and other exporters name it.
    return status == "2" or "ERROR" in status.upper() or "error.type" in attributes


def _outcome(failed: bool, ended: datetime | None) -> CallOutcome:
    if failed:
        return "error"
    return "ok" if ended else "unknown"


def _tokens(attributes: Mapping[str, Any]) -> float | None:
    for names in _TOKEN_ATTRIBUTES:
        tokens = sum_amounts(map(attributes.get, names))
        if tokens is not None:
            return tokens
    return None


def _unwrap_pairs(pairs: list[Any]) -> dict[str, Any]:
    return {str(dig(pair, "key")): _unwrap_value(dig(pair, "value")) for pair in pairs}


def _unwrap_value(value: Any) -> Any:
    """Returns the plain value inside OTLP's wrapper, which is an object whose one key names the type."""
    if not isinstance(value, dict) or not value:
        return value
    value_type, inner = next(iter(value.items()))
    if value_type in ("kvlistValue", "kvlist_value"):
        return _unwrap_pairs(list_at(inner, "values"))
    if value_type in ("arrayValue", "array_value"):
        return [_unwrap_value(member) for member in list_at(inner, "values")]
    return inner


def _id_text(value: Any) -> Any:
    """Returns an id as text, whatever its type. An absent or empty one stays as it is."""
    return str(value) if value else value


def _first_value(fields: Mapping[str, Any], *keys: str) -> Any:
    """Returns the value of the first of these keys that has one other than null or empty text."""
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)
