"""For harnesses in Python: a context manager for a run, a decorator for tools, and an exporter for spans."""

import functools
import inspect
import multiprocessing
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from msgspec import structs

from attest.collect.traces import otel as spans
from attest.collect.traces import tool_call as calls
from attest.collect.traces.tool_call import ToolCall
from attest.errors import AttestError
from attest.model.statements import trajectory
from attest.model.vocabulary import OutcomeState
from attest.workspace.agent_runs.recorder import Recorder, Watchlist
from attest.workspace.capture import lifecycle as changes
from attest.workspace.capture import runs
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import current_run

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

F = TypeVar("F", bound=Callable[..., Any])

_open_runs: dict[str, "Run"] = {}
_ended: "deque[Run]" = deque(maxlen=16)
# The process in which a run is open, for its children to see.
_OWNER = "ATTEST_RUN_PID"
_exporters: "weakref.WeakSet[SpanExporter]" = weakref.WeakSet()


class Run:
    """Get one from `Workspace.start`. Inside its `with` block, tools are recorded and everything is scoped to it.

    Judge it after the block, with `ws.check(run=run.id)`. An exception is logged as the outcome `failed`.
    """

    def __init__(self, workspace: WorkspaceContext, request: CaptureOptions) -> None:
        assert request.run is not None
        self.id: str = request.run
        self._workspace, self._request = workspace, request
        self._recorder = Recorder(
            workspace,
            request,
            Watchlist.of(workspace, request.contract, self.id),
            trajectory.HARNESS,
            os.urandom(8).hex(),
        )
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._gaps: list[str] = []
        self._spans: list[spans.Span] = []
        self._used: dict[str, list[float]] = {"tokens": [], "cost_usd": []}
        self._calls = self._unfinished = 0
        self._stragglers: set[threading.Thread] = set()

    def __enter__(self) -> Self:
        _open_runs[self.id] = self
        self._threads = set(threading.enumerate())
        os.environ[_OWNER] = str(os.getpid())
        self._token = current_run.set(self.id)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        try:
            for exporter in list(_exporters):
                self._gaps += [] if exporter._drain() else ["its spans could not be flushed"]
        finally:
            _open_runs.pop(self.id, None)
            current_run.reset(self._token)
            if not _open_runs:
                os.environ.pop(_OWNER, None)
            self._stragglers = set(threading.enumerate()) - self._threads
            _ended.append(self)
        self._close()
        runs.log_changes(self._workspace, self._request)
        if kind is not None:
            changes.outcome(self._workspace, self._request, "failed", f"{kind.__name__}: {error}"[:500])

    def usage(self, *, tokens: int | None = None, cost_usd: float | None = None) -> None:
        """Adds to what the run has used. A budget for something that was never stated is not verified."""
        for name, value in {"tokens": tokens, "cost_usd": cost_usd}.items():
            if value is not None and calls.number(value) is None:
                raise AttestError("bad-usage", f"{value!r} is no amount of {name}", "give a number from 0 up")
            self._used[name] += [] if value is None else [value]

    def outcome(self, state: OutcomeState, *, reason: str | None = None) -> str:
        """Logs the actor's own word: done, failed or blocked."""
        return changes.outcome(self._workspace, structs.replace(self._request, signer="agent"), state, reason)

    def _close(self) -> None:
        traced = dict(zip(self._used, spans.usage_of(self._spans), strict=True))
        tokens, cost = (calls.total([*self._used[name], traced[name]]) for name in self._used)
        used = trajectory.Usage(
            seconds=round(time.monotonic() - self._began, 3),
            tokens=None if tokens is None else int(tokens),
            cost_usd=cost,
        )
        gaps = [
            *self._gaps,
            *[spans.NO_TOOL_SPANS] * (not self._calls),
            *["a tool was still running"] * (self._unfinished > 0),
        ]
        self._recorder.close(used, list(dict.fromkeys(gaps)))

    @contextmanager
    def _calling(self, seen: ToolCall, reads: list[Any], writes: list[Any]) -> Iterator[ToolCall]:
        with self._counting():
            refusal = self._recorder.ask(seen, Path.cwd(), writes)
            if refusal is not None:
                raise AttestError("refused", f"{seen.tool} was not called: {refusal}")
            seen.reads = self._recorder.reads([*reads, *calls.paths_read(seen)], Path.cwd())
            try:
                yield seen
                seen.outcome = "ok"
            except BaseException as error:
                seen.outcome, seen.result = "error", f"{type(error).__name__}: {error}"
                raise
            finally:
                self._recorder.tell(seen)

    @contextmanager
    def _counting(self) -> Iterator[None]:
        with self._lock:
            self._calls, self._unfinished = self._calls + 1, self._unfinished + 1
        try:
            yield
        finally:
            with self._lock:
                self._unfinished -= 1

    def _take(self, span: spans.Span) -> None:
        self._spans.append(structs.replace(span, call=None))
        if span.call is not None:
            # It stays if the call cannot be logged, since OpenTelemetry swallows the error.
            self._gaps.append(gap := "a span could not be logged")
            with self._counting():
                span.call.reads = [
                    trajectory.Read(calls.relative(e, str(self._workspace.tree.top)))
                    for e in calls.paths_read(span.call)
                ]
                self._recorder.tell(span.call)
            self._gaps.remove(gap)


def _current() -> Run | None:
    """A new thread has no context. If that leaves it open whose a call is, no open run's record is whole."""
    candidates = [] if _is_a_child() else list(_open_runs.values())
    if (name := current_run.get()) is not None:
        return next((each for each in candidates if each.id == name), None)
    if len(candidates) == 1:
        return candidates[0]
    for each in candidates:
        each._gaps.append("a tool ran in a thread that belongs to no one run; use contextvars.copy_context()")
    return None


def _mind_the_stray(label: str) -> None:
    """A call that a run's thread or process makes, and that the run cannot record."""
    if _is_a_child():
        raise AttestError(
            "refused", f"{label} was called in a child process, where its run cannot see it", "use threads"
        )
    for run in list(_ended):
        if (threading.current_thread() in run._stragglers and not _open_runs) or current_run.get() == run.id:
            run._gaps.append("a tool ran after the run had ended")
            run._close()


def _is_a_child() -> bool:
    return os.environ.get(_OWNER, str(os.getpid())) != str(os.getpid()) and multiprocessing.parent_process() is not None


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *, name: str | None = ..., reads: str | Sequence[str] = ..., writes: str | Sequence[str] = ...
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    reads: str | Sequence[str] = (),
    writes: str | Sequence[str] = (),
) -> F | Callable[[F], F]:
    """Records each call of a function, sync or async, in the run that is open. Outside one it does nothing.

    `reads` and `writes` name its parameters that hold paths. A call that the contract forbids is not made, and
    raises AttestError with the code `refused`.
    """
    if function is None:
        return lambda later: _wrapped(later, name, reads, writes)
    return _wrapped(function, name, reads, writes)


def _wrapped(function: F, name: str | None, reads: str | Sequence[str], writes: str | Sequence[str]) -> F:
    signature, label = inspect.signature(function), name or function.__name__
    named = [[each] if isinstance(each, str) else list(each) for each in (reads, writes)]
    if unknown := {each for names in named for each in names} - signature.parameters.keys():
        raise AttestError("bad-usage", f"{label} has no parameter '{min(unknown)}'", "name those that hold paths")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise AttestError("bad-usage", f"{label} is a generator, whose end cannot be seen", "wrap what consumes it")

    @contextmanager
    def recorded(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[ToolCall]:
        seen = ToolCall(label, id=os.urandom(8).hex())
        if (run := _current()) is None:
            _mind_the_stray(label)
            yield seen
            return
        seen.args = _by_name(signature, args, kwargs)
        read, written = ([path for each in names for path in _paths(seen.args.get(each))] for names in named)
        # As they are now, in case the tool changes them.
        seen.args = calls.arguments(seen.args)
        with run._calling(seen, read, written):
            yield seen

    @functools.wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            seen = stack.enter_context(recorded(args, kwargs))
            seen.result = function(*args, **kwargs)
            # An async function behind a plain decorator has only begun.
            return finished(seen, stack.pop_all()) if inspect.iscoroutine(seen.result) else seen.result

    async def finished(seen: ToolCall, stack: ExitStack) -> Any:
        with stack:
            seen.result = await seen.result
            return seen.result

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with recorded(args, kwargs) as seen:
            seen.result = await function(*args, **kwargs)
            return seen.result

    return awaited if inspect.iscoroutinefunction(function) else plain  # type: ignore[return-value]


def _by_name(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    found: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            found |= value
        elif name not in ("self", "cls"):
            found[name] = value
    return found


def _paths(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str | os.PathLike) else list(value)


class SpanExporter:
    """An OpenTelemetry exporter that records tool spans, tokens and cost in the run that is open.

    `provider` is flushed as each run ends. It defaults to the global one.
    """

    def __init__(self, provider: Any = None) -> None:
        self._provider = provider
        _exporters.add(self)

    def export(self, finished: "Sequence[ReadableSpan]") -> Any:
        from opentelemetry.sdk.trace.export import SpanExportResult

        for each in finished:
            span = spans.span_of(_as_json(each), each.attributes or {})
            if (run := _current()) is not None:
                run._take(span)
        return SpanExportResult.SUCCESS

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def shutdown(self) -> None:
        _exporters.discard(self)

    def _drain(self) -> bool:
        from opentelemetry import trace

        flush = getattr(self._provider or trace.get_tracer_provider(), "force_flush", None)
        return flush is not None and flush() is not False


def _as_json(span: "ReadableSpan") -> dict[str, Any]:
    return {
        "name": span.name,
        "span_id": span.context and f"{span.context.span_id:016x}",
        "parent_span_id": span.parent and f"{span.parent.span_id:016x}",
        "start_time": span.start_time,
        "end_time": span.end_time,
        "status": {"code": span.status.status_code.name, "message": span.status.description},
    }
