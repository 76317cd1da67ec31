"""A trace on disk. The file itself is not kept, since it holds prompts."""

from datetime import UTC, datetime

import msgspec

from attest.collect.observation import CollectorContext, Observation
from attest.collect.traces import tool_call as calls
from attest.collect.traces.reader import read_trace
from attest.files import hash_file
from attest.model.collectors.parameters import TraceMethod
from attest.model.statements.predicates import Origin
from attest.model.statements.trajectory import Read, Segment

_MAX_FACTS_BYTES = 12 << 20


def collect_trace(method: TraceMethod, context: CollectorContext) -> Observation:
    path = context.root / method.path
    trace, digest = read_trace(path, method.index), f"sha256:{hash_file(path)}"
    for seen in trace.calls:
        seen.reads = [Read(calls.relative(each, trace.directory)) for each in calls.paths_read(seen)]
    for limit in (calls.MAX_ARGUMENT, 2000, 100):
        logged = [calls.logged(each, context.redactor, context.judged_arguments, limit) for each in trace.calls]
        if len(msgspec.json.encode([call for call, _ in logged])) < _MAX_FACTS_BYTES:
            break
    segment = Segment(
        stream=context.redactor.text(trace.stream or f"{digest}/{method.index}"),
        calls=[call for call, _ in logged],
        partial=bool(trace.gaps),
        gaps=trace.gaps,
        seconds=(max(trace.times) - min(trace.times)).total_seconds() if trace.times else None,
        tokens=trace.tokens,
        cost_usd=trace.cost_usd,
    )
    outcomes = [each.outcome for each in segment.calls]
    facts = {
        "format": trace.format,
        "tools": [each.tool for each in segment.calls],
        "failed_calls": outcomes.count("error"),
        "unknown_calls": outcomes.count("unknown"),
        "skipped_lines": trace.skipped,
        "calls": [],
        "gaps": [],
        **msgspec.to_builtins(segment),
    }
    written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint()],
        refutes=False,
        facts=facts,
        source=Origin("file", method.path, content_digest=digest),
        observed=False,
        observed_at=min(written, datetime.now(UTC)),
        attachments=[calls.attachment([detail for _, detail in logged])],
    )
