"""The command by which a person accepts a change to the tests."""

from typing import Any

import click

from attest.cli import options, output
from attest.model.statements.subject import short_id
from attest.report.changed_tests import full_lines
from attest.wording import plural


@click.command("approve")
@click.argument("baseline_id", metavar="[ID]", required=False)
@click.option("--as", "signer", metavar="PRINCIPAL", required=True, help="Who accepts: admin, or one who may approve.")
@click.option("--reason", metavar="TEXT", required=True, help="Why, for auditors.")
@options.single("--receipt", metavar="FILE", help="Take the findings from this receipt. With --out it needs no log.")
@options.several(options.subject, options.run, options.base, options.contract, options.trust)
@options.single("--out", metavar="FILE", help="Add the approval to this file, for `import` elsewhere.")
@options.as_json
def approve_command(baseline_id: str | None, out: str | None, as_json: bool, **flags: Any) -> None:
    """Accept a change that breaks or removes old tests.

    It prints the open findings of the working tree, or of the baseline ID, and logs that you accept them. That
    holds until those tests change again. Nothing needs to run again: `attest verify` is enough.

    \b
    Example:
      attest approve --as admin --reason "discounts are now per item"
    """
    approval = options.open_workspace(missing_ok=True).approve(baseline_id, out=out, **flags)
    if as_json:
        output.say_json(approval.to_dict())
        return
    changes = approval.changed_tests
    output.field("changed", full_lines(changes))
    output.field("accepted", [f"{plural(len(changes), 'finding')}, by {changes[0].accepted_by}"])
    if out is None:
        output.field("approval", [f"logged as {short_id(approval.id)}"])
    else:
        output.field("approval", [f"written to {out}, for `attest import`, as {short_id(approval.id)}"])
