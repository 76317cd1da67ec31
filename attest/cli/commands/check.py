"""check, verify and contract check."""

import sys
from collections.abc import Callable
from typing import Any

import click

from attest.cli import options, output
from attest.cli.views.verdict import deliver
from attest.collect.command.process import sink_to
from attest.errors import IntegrityError
from attest.model.results.verdict import Verdict
from attest.wording import plural
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts import check as checking
from attest.workspace.verdicts import verify as judging
from attest.workspace.verdicts.next_steps import Adviser
from attest.workspace.verdicts.verify import VerifyOptions

_judging = options.several(
    options.gate,
    options.subject,
    options.scope,
    options.run,
    options.contract,
    options.trust,
    click.option("--receipt", metavar="FILE", help="Write a receipt of the verdict, whatever it is."),
    click.option("--snapshots", is_flag=True, help="Enclose outputs, reports and diffs in the receipt."),
    click.option("--tsa", metavar="URL", help="Have this RFC 3161 authority stamp the receipt's seal."),
    options.signer("harness"),
    options.as_format,
    options.as_json,
)


@click.command("check")
@options.isolating
@click.option("--only-missing", is_flag=True, help="Skip the collectors whose requirements already hold.")
@_judging
def check_command(isolated: bool, no_sandbox: bool, only_missing: bool, **asked: Any) -> int:
    """Collect what the contract names, then judge it.

    Exits 0 only for SUCCESS_VERIFIED. Each claim comes after those that it requires, and its commands wait
    until those hold. The commands' output goes to standard error.

    \b
    Example:
      attest check --gate merge --contract git:origin/main:attest.yaml
    """
    manner = checking.CheckOptions(isolated, not no_sandbox, only_missing, (sink_to(sys.stderr), sink_to(sys.stderr)))
    return _judge(
        lambda workspace, inquiry: checking.check(workspace, inquiry, manner),
        ["--isolated"] * isolated + ["--no-sandbox"] * no_sandbox,
        **asked,
    )


@click.command("verify")
@click.option("--dry-run", is_flag=True, help="Judge, but log no seal and no verdict.")
@_judging
def verify_command(**asked: Any) -> int:
    """Judge the evidence that is already logged.

    Seals every entry about the subject, judges exactly those, and logs the verdict. Exits 0 only for
    SUCCESS_VERIFIED. For a receipt that someone sent you, see `attest receipt verify`.

    \b
    Example:
      attest verify --receipt receipt.json
    """
    return _judge(judging.verify, [], **asked)


def _judge(
    decide: Callable[[WorkspaceContext, VerifyOptions], Verdict],
    flags: list[str],
    as_json: bool,
    as_format: str | None,
    **asked: Any,
) -> int:
    options.check_one_format(as_json, as_format)
    inquiry, adviser = VerifyOptions(**asked), None
    try:
        workspace = options.open_site()
    except IntegrityError as error:
        verdict = Verdict.broken(error)
    else:
        verdict = decide(workspace, inquiry)
        if verdict.integrity.ok and not verdict and not as_json:
            adviser = Adviser(workspace, inquiry, verdict, flags).on
    return deliver(verdict, "json" if as_json else as_format, adviser)


@click.group("contract")
def contract_command() -> None:
    """Check a contract for mistakes and weak spots.

    \b
    Example:
      attest contract check
    """


@contract_command.command("check")
@click.argument("file", required=False)
@options.contract
@options.as_json
def contract_check_command(file: str | None, contract: str | None, as_json: bool) -> None:
    """Load a contract, and warn of what would let weak evidence through.

    Exits 2 if it does not load. Prints its digest, which a recipient can pass as --contract. It needs no
    workspace.

    \b
    Example:
      attest contract check attest.yaml
    """
    if None not in (file, contract):
        raise click.UsageError("Give the contract once, as FILE or as --contract.")
    loaded, warnings = judging.review_contract(
        options.open_site(needs_workspace=False), contract if file is None else file
    )
    if as_json:
        names = {"claims": list(loaded.claims), "gates": list(loaded.gates)}
        output.say_json({"ok": True, "digest": loaded.digest, **names, "warnings": warnings})
        return
    for warning in warnings:
        output.notice(f"warning: {warning}")
    output.say(f"{loaded.name} loads, with {plural(len(warnings), 'warning')}")
    output.say(f"claims  {', '.join(loaded.claims)}")
    if loaded.gates:
        output.say(f"gates   {', '.join(loaded.gates)}")
    output.say(f"digest  {loaded.digest}")
