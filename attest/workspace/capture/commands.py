"""record, run and collect: from what the caller typed to the collector that is meant."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from attest.collect.observation import Observation, Sink
from attest.errors import AttestError
from attest.model.collectors import parameters as methods
from attest.model.collectors.parameters import STANDARD_OUTPUT, FailOn, Method, RunMethod, TraceMethod
from attest.model.contract.load_collectors import typed_method
from attest.model.statements.predicates import Origin
from attest.model.statements.question import RUN_KEY
from attest.model.third_party.json_access import MAX_DEPTH
from attest.model.times import parse_instant, parse_seconds
from attest.model.vocabulary import is_name
from attest.subjects.resolve import PathLike, is_path
from attest.wire import strictjson
from attest.workspace.capture.evidence import Capture, Captured
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

MAX_FACTS_BYTES = 1 << 20
# Stating one of a pair replaces whichever the contract has.
_ALTERNATIVES = ({"database", "database_env"}, {"bearer_env", "basic_env"})


def record(
    workspace: WorkspaceContext,
    request: CaptureOptions,
    *,
    type: str,
    facts: Mapping[str, Any],
    refutes: bool,
    source: Origin,
    times: Mapping[str, str | datetime | None],
) -> Captured:
    if not is_name(type):
        raise AttestError("bad-usage", f"'{type}' cannot name a type of evidence", "use one word, such as approval")
    capture = Capture(workspace, request, may_fingerprint=request.subject is None or is_path(request.subject))
    claims = capture.claims()
    when = {name: parse_instant(value) for name, value in times.items() if value is not None}
    seen = Observation(
        method=methods.RECORDED,
        names=(type,),
        subjects=[capture.subject(claims) or workspace.tree.fingerprint()],
        refutes=refutes,
        facts=capture.redactor.value(_plain_json(facts)),
        source=Origin(*(each and capture.redactor.text(each) for each in structs.astuple(source))),
        observed=False,
    )
    captured = capture.store(structs.replace(seen, **when), claims)
    if not workspace.writer.in_batch:
        capture.warn_if_void([each.settings for each in capture.known(claims)])
    return captured


def run(
    workspace: WorkspaceContext,
    request: CaptureOptions,
    argv: Sequence[str],
    *,
    report: Sequence[PathLike],
    output: Sequence[PathLike],
    output_digest: Sequence[PathLike],
    timeout: str | float | timedelta | None,
    expect_exit: int | None,
    json_facts: bool,
    fail_on: FailOn | None,
    echo: tuple[Sink, Sink] | None,
) -> Captured:
    if not argv or not argv[0]:
        raise AttestError("bad-usage", "there is no command to run", "write it after --, as in `attest run -- pytest`")
    files = {"report": report, "output": output, "output_digest": output_digest}
    stated: dict[str, Any] = {
        name: tuple(
            each if each == STANDARD_OUTPUT else _relative(each, workspace.cwd, workspace.cwd) for each in given
        )
        or None
        for name, given in files.items()
    }
    stated |= {
        "timeout": parse_seconds(timeout),
        "expect_exit": expect_exit,
        "json_facts": json_facts or None,
        "fail_on": fail_on,
    }
    typed = RunMethod(tuple(argv), os.path.relpath(workspace.cwd, workspace.root))
    return _gather(Capture(workspace, request), typed, {k: v for k, v in stated.items() if v is not None}, echo)


def collect(workspace: WorkspaceContext, request: CaptureOptions, kind: str, parameters: Mapping[str, Any]) -> Captured:
    """`parameters` are named as in a contract, with paths taken from the current directory."""
    given = {name: _from_root(workspace, name, value) for name, value in parameters.items() if value is not None}
    typed = typed_method(kind, given)
    if kind == "span" and request.candidate and request.subject is None:
        # Until it is bound to an answer, it is about nothing but its source.
        request = structs.replace(request, subject=workspace.root / given["path"])
    stated = typed.stated() | {name: getattr(typed, name) for name in given if name in typed.__struct_fields__}
    return _gather(Capture(workspace, request), typed, stated, None)


def _gather(capture: Capture, typed: Method, stated: dict[str, Any], echo: tuple[Sink, Sink] | None) -> Captured:
    """A collector that the contract names runs as the contract says, however it is started."""
    replaced = {name: None for pair in _ALTERNATIVES if pair & stated.keys() for name in pair}

    def overlaid(base: Method) -> Method:
        return structs.replace(base, **(replaced | stated)).normalised()

    def fits(base: Method) -> bool:
        return methods.same_method(overlaid(base).captured(), base.captured())

    alike = [e for e in capture.collectors() if type(e.method) is type(typed) and e.method.target == typed.target]
    alike.sort(key=lambda each: (each.claim.id not in capture.request.claims, not fits(each.method)))
    base = alike[0].method if alike else typed
    method = overlaid(base)
    for name in ("expect_exit", "fail_on") if alike else ():
        if getattr(method, name, None) != getattr(base, name, None):
            # Otherwise the contract's own failure could be logged as support.
            message = f"the contract names this collector, with {name} {getattr(base, name)}"
            raise AttestError("bad-usage", message, f"drop --{name.replace('_', '-')}, or change the contract")
    meant = [each.claim for each in alike if each.method == base]
    if isinstance(method, TraceMethod):
        # Rules read every trace of their run, so one need not name a claim.
        asking = capture.contract.plan().requirements() if capture.contract else ()
        meant = meant or [claim for claim, each in asking if each.type in method.names]
        if not (meant or capture.request.claims):
            if (
                capture.request.out is None
                and capture.workspace.contracts.start_of(capture.explicit.get(RUN_KEY)) is None
            ):
                capture.workspace.notify("rules will not rest on this trace: it needs the --run of an `attest start`")
            return capture.collect(method, [], echo)
    return capture.collect(method, capture.claims(meant), echo)


def _from_root(workspace: WorkspaceContext, name: str, value: Any) -> Any:
    """A path as the contract would write it."""
    is_sqlite = name == "database" and "://" not in str(value) and "=" not in str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if name not in ("path", "ca_file") and not is_sqlite:
        return value
    if isinstance(value, str | os.PathLike):
        return (
            _relative(value, workspace.cwd, workspace.root)
            if name == "path" or not os.path.isabs(value)
            else os.fspath(value)
        )
    return [_from_root(workspace, name, each) for each in value]


def _relative(path: PathLike, cwd: Path, base: Path) -> str:
    if not os.fspath(path):
        raise AttestError("bad-usage", "a path is empty", "is a shell variable unset?")
    return os.path.relpath(cwd / path, base)


def _plain_json(facts: Mapping[str, Any]) -> dict[str, Any]:
    try:
        encoded = strictjson.encode(dict(facts))
        if len(encoded) > MAX_FACTS_BYTES:
            raise ValueError(f"they take over {MAX_FACTS_BYTES >> 20} MiB")
        strictjson.check_depth(encoded, MAX_DEPTH)
        return msgspec.json.decode(encoded, type=dict[str, Any])
    except (ValueError, TypeError, msgspec.DecodeError) as error:
        raise AttestError("bad-facts", f"cannot record these facts: {error}", "facts are small, plain JSON") from None
