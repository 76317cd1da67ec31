"""The commands that run on every tool call and in every job. Their plain forms start without click, which takes a
fifth of their time to load. Whatever is less than plain, and every mistake, is left to click."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from attest.cli import output
from attest.errors import AttestError

if TYPE_CHECKING:
    from attest.model.collectors.parameters import FailOn
    from attest.workspace.capture.evidence import Captured
    from attest.workspace.capture.signer import CaptureOptions

AGENTS = ("claude-code", "codex", "cursor", "gemini")

# Each parameter, by what it is when its flag is absent: () for one that repeats, and False for a switch.
_SHARED: dict[str, Any] = {"contract": None, "signer": "harness", "as_json": False}
_HOOK = {**_SHARED, "risk": None, "isolated": False}
_RUN = {
    **_SHARED,
    **dict.fromkeys(("report", "outputs", "output_digest", "claim", "scope"), ()),
    **dict.fromkeys(("timeout", "subject", "run", "out")),
    **dict.fromkeys(("json_facts", "candidate"), False),
}
_RECEIPT = {
    **dict.fromkeys(("trust", "subject", "contract", "gate", "run", "max_age", "origin", "log", "tsa_root")),
    **dict.fromkeys(("identity", "issuer", "sigstore_root")),
    "scope": (),
    "as_issued": False,
    "as_json": False,
}
_FLAGS = {"signer": "--as", "as_json": "--json", "outputs": "--output"}


def parse(arguments: Sequence[str]) -> Callable[[], int] | None:
    match arguments:
        case ["hook", agent, *words] if agent in AGENTS and (given := _flags(words, _HOOK)):
            return partial(answer_event, agent, **given)
        case ["run", *words] if "--" in words and (given := _flags(words[: words.index("--")], _RUN)):
            return partial(run, command=tuple(words[words.index("--") + 1 :]), fail_on=None, expect_exit=None, **given)
        case ["receipt", "verify", file, *words] if file[:1] != "-" and (given := _flags(words, _RECEIPT)):
            return partial(verify_receipt, file=file, as_format=None, **given) if given["trust"] else None
    return None


def _flags(words: list[str], defaults: dict[str, Any]) -> dict[str, Any] | None:
    names = {_FLAGS.get(name, f"--{name.replace('_', '-')}"): name for name in defaults}
    given, rest = dict[str, Any](), iter(words)
    for name in map(names.get, rest):
        if name is None or (name in given and defaults[name] != ()):
            return None
        if defaults[name] is False:
            given[name] = True
        elif (value := next(rest, None)) is None:
            return None
        else:
            given[name] = (*given.get(name, ()), value) if defaults[name] == () else value
    if "scope" in defaults:
        pairs = [each.partition("=") for each in given.get("scope", ())]
        given["scope"] = {key: value for key, equals, value in pairs if key and equals}
        if len(given["scope"]) != len(pairs):
            return None
    return defaults | given


def run(
    *,
    command: tuple[str, ...],
    report: tuple[str, ...],
    outputs: tuple[str, ...],
    output_digest: tuple[str, ...],
    json_facts: bool,
    fail_on: "FailOn | None",
    timeout: str | None,
    expect_exit: int | None,
    as_json: bool,
    **asked: Any,
) -> int:
    from attest.collect.command.process import CannotStart, sink_to
    from attest.workspace.capture import commands as gathering
    from attest.workspace.capture.signer import CaptureOptions
    from attest.workspace.context.context import WorkspaceContext

    echo = sink_to(sys.stderr if as_json else sys.stdout), sink_to(sys.stderr)
    request = CaptureOptions(**asked)
    try:
        with closing(WorkspaceContext.near(notify=output.notice)) as workspace:
            if request.out is None:
                workspace.check_usable()
            captured = gathering.run(
                workspace,
                request,
                command,
                report=report,
                output=outputs,
                output_digest=output_digest,
                json_facts=json_facts,
                fail_on=fail_on,
                timeout=timeout,
                expect_exit=expect_exit,
                echo=echo,
            )
    except CannotStart as error:
        output.error(error, as_json=as_json)
        return error.shell_status
    announce(captured, request, as_json)
    if captured.error is not None:
        output.error(captured.error)
    return int(captured.facts["exit_code"]) or (captured.error.exit_code if captured.error else 0)


def announce(captured: "Captured", request: "CaptureOptions", as_json: bool) -> None:
    for item in (captured, *captured.others):
        did = f"logged {item.type}" if request.out is None else f"wrote {item.type} to {request.out}"
        for_rules = item.type in ("trajectory", "run_changes") and not item.claims
        weight = "" if for_rules else f", which {item.polarity} {', '.join(item.claims) or 'no claim yet'}"
        output.notice(f"{did}{weight}: {item.summary}")
        if not as_json:
            output.say(item.id)
    if as_json:
        output.say_json(captured.to_dict())


def answer_event(agent: str, *, as_json: bool, **flags: Any) -> int:
    from attest.agents.dialects import MAX_EVENT_BYTES
    from attest.agents.hook import answer
    from attest.workspace.agent_runs.hook_session import Setup

    if sys.stdin.isatty():
        raise AttestError("bad-usage", "the agent sends its event on standard input", "set that up with `hook install`")
    given = answer(sys.stdin.buffer.read(MAX_EVENT_BYTES + 1), Setup(agent, **flags))
    if given.notice:
        output.notice(given.notice)
    print(json.dumps(given.reply))
    return given.exit_code


def verify_receipt(*, file: str, as_json: bool, as_format: str | None, **asked: Any) -> int:
    from attest.cli.views.verdict import deliver
    from attest.workspace.receipts import verify as recipient

    verdict = recipient.verify_receipt(file, **asked, progress=output.progress("read"))
    return deliver(verdict, "json" if as_json else as_format)
