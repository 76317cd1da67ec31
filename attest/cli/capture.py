"""run, collect, record and outcome."""

import json
import sys
from typing import Any

import click

from attest.cli import options, output
from attest.collect.process import CannotStart, sink_to
from attest.model.methods import DiffMethod, FileMethod, ReportMethod
from attest.model.predicates import Origin
from attest.model.terms import OutcomeState
from attest.workspace import capture
from attest.workspace.capture import Captured, Request


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--report", metavar="GLOB", multiple=True, help="A JUnit report that the command writes. Repeatable.")
@click.option("--output", "outputs", metavar="GLOB", multiple=True, help="A file that it builds. Repeatable.")
@click.option("--timeout", metavar="DURATION", help="End it after this long, such as 90s or 10m, and refute.")
@click.option("--expect-exit", metavar="N", type=click.IntRange(0, 255), help="The status that supports. [default: 0]")
@options.capturing("harness")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run_command(
    command: tuple[str, ...],
    report: tuple[str, ...],
    outputs: tuple[str, ...],
    timeout: str | None,
    expect_exit: int | None,
    as_json: bool,
    **request: Any,
) -> int:
    """Run a command and log how it went, pass or fail.

    Exits with the command's own status: 124 after a timeout, 128+N after signal N, 126 or 127 if it cannot
    start, and 2 if it exits 0 but a declared report or output cannot be read. A command that the contract
    names runs with the contract's environment, report and outputs. To gate on the result, use `check`.

    \b
    Example:
      attest run --report report.xml -- pytest --junitxml=report.xml
    """
    echo = sink_to(sys.stderr if as_json else sys.stdout), sink_to(sys.stderr)
    try:
        captured = capture.run(
            options.open_site(),
            Request(**request),
            command,
            report=report,
            output=outputs,
            timeout=timeout,
            expect_exit=expect_exit,
            echo=echo,
        )
    except CannotStart as error:
        output.error(error, as_json=as_json)
        return error.shell_status
    _announce(captured, as_json)
    if captured.error is not None:
        output.error(captured.error)
    return int(captured.facts["exit_code"]) or (captured.error.exit_code if captured.error else 0)


@click.group("collect")
def collect_command() -> None:
    """Log what is on disk: a report, a diff or a file.

    Exits 0 once the item is logged, whether it supports or refutes.

    \b
    Example:
      attest collect diff --base origin/main
    """


@collect_command.command("report")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.capturing("harness")
def report_command(files: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Log JUnit reports that are already on disk.

    attest did not see them written, so they count one level below the signer's role. `attest run --report`
    does not have that limit. Several files, or globs, add up.

    \b
    Example:
      attest collect report build/test-results/*.xml
    """
    site = options.open_site()
    method = ReportMethod(tuple(capture.from_root(site, each) for each in files))
    _announce(capture.collect(site, Request(**request), method), as_json)


@collect_command.command("diff")
@click.option("--base", metavar="REV", default="HEAD", help="Compare with where this work left REV. [default: HEAD]")
@options.capturing("harness")
def diff_command(base: str, as_json: bool, **request: Any) -> None:
    """Log what has changed, untracked files included.

    \b
    Example:
      attest collect diff --base origin/main
    """
    _announce(capture.collect(options.open_site(), Request(**request), DiffMethod(base)), as_json)


@collect_command.command("file")
@click.argument("path")
@options.capturing("harness")
def file_command(path: str, as_json: bool, **request: Any) -> None:
    """Log a file's digest.

    The item is about the file and about the subject. It does not say where the file came from; for that,
    build it under `attest run --output`.

    \b
    Example:
      attest collect file dist/shop.tar.gz --claim built
    """
    site = options.open_site()
    _announce(capture.collect(site, Request(**request), FileMethod(capture.from_root(site, path))), as_json)


@click.command("record")
@click.option("--type", "type_", metavar="TYPE", required=True, help="The type of evidence, such as approval.")
@click.option(
    "--fact",
    "facts",
    metavar="KEY=VALUE",
    multiple=True,
    callback=options.pairs,
    help="A fact. A value that is JSON is read as JSON, any other as text. Repeatable.",
)
@click.option("--refutes", is_flag=True, help="The facts speak against the claim.")
@click.option("--ref", metavar="TEXT", help="Where the original can be found, such as a ticket's URL.")
@click.option("--revision", metavar="TEXT", help="Which revision of that original.")
@click.option("--observed-at", metavar="TIME", help="When the facts were seen. [default: now]")
@click.option("--valid-at", metavar="TIME", help="When they start to hold.")
@click.option("--expires-at", metavar="TIME", help="When they stop holding.")
@options.capturing("agent")
def record_command(
    type_: str,
    facts: dict[str, str],
    refutes: bool,
    ref: str | None,
    revision: str | None,
    as_json: bool,
    **request: Any,
) -> None:
    """Log typed facts, such as an approval.

    attest did not observe them, so they count one level below the signer's role.

    \b
    Example:
      attest record --type approval --fact ticket=OPS-142 --claim approved --as security
    """
    times = {name: request.pop(name) for name in ("observed_at", "valid_at", "expires_at")}
    captured = capture.record(
        options.open_site(),
        Request(**request),
        type=type_,
        facts={key: _fact(value) for key, value in facts.items()},
        refutes=refutes,
        source=Origin("record", ref, revision),
        times=times,
    )
    _announce(captured, as_json)


@click.command("outcome")
@click.argument("state", type=click.Choice(["done", "failed", "blocked"]))
@click.option("--reason", metavar="TEXT", help="Why, for whoever reads the verdict.")
@options.several(
    options.subject, options.scope, options.run, options.signer("agent"), options.contract, options.as_json
)
def outcome_command(state: OutcomeState, reason: str | None, as_json: bool, **request: Any) -> None:
    """Log the actor's own word: done, failed or blocked.

    `failed` and `blocked` count until the same signer logs another outcome. `done` proves nothing.

    \b
    Example:
      attest outcome blocked --reason "the staging database is down"
    """
    from attest.workspace.changes import outcome

    entry_id = outcome(options.open_site(), Request(**request), state, reason)
    if as_json:
        output.say_json(
            {"id": entry_id, "state": state, "polarity": None if state == "done" else "refutes", "facts": {}}
        )
    else:
        output.say(entry_id)


def _announce(captured: Captured, as_json: bool) -> None:
    claims = ", ".join(captured.claims) or "no claim yet"
    output.notice(f"logged {captured.type}, which {captured.polarity} {claims}: {captured.summary}")
    if as_json:
        output.say_json(captured.to_dict())
    else:
        output.say(captured.id)


def _fact(text: str) -> object:
    """JSON, unless reading it so would lose something: `1.10` and a 30-digit id stay text."""
    try:
        value = json.loads(text)
        exact = json.dumps(value, allow_nan=False) == text
    except (ValueError, RecursionError):
        return text
    if isinstance(value, int | float):
        return value if exact and not (isinstance(value, int) and abs(value) >= 2**63) else text
    return value
