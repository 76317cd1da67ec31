"""receipt verify."""

from typing import Any

import click

from attest.cli import options
from attest.cli.verdicts import deliver
from attest.workspace.recipient import verify_receipt


@click.group("receipt")
def receipt_command() -> None:
    """Verify a receipt that someone sent you.

    \b
    Example:
      attest receipt verify receipt.json --trust trust.yaml --subject git:HEAD --contract attest.yaml
    """


@receipt_command.command("verify")
@click.argument("file")
@options.single("--trust", metavar="FILE", required=True, help="Your trust file, or git:REV:PATH.")
@options.single(
    "--subject", metavar="SUBJECT", help="What you ask about: a file, directory, git:REV, digest or name:TEXT."
)
@options.single("--contract", metavar="FILE", help="Your contract, or sha256:HEX to pin the enclosed one.")
@options.several(options.gate, options.scope, options.run)
@options.single("--max-age", metavar="DURATION", help="Do not pass a seal that is older, such as 24h.")
@options.single("--origin", metavar="HOST", help="The log that you expect, if your trust file lists several.")
@click.option("--as-issued", is_flag=True, help="Accept the sender's question for whatever you do not state.")
@options.several(options.as_format, options.as_json)
def receipt_verify_command(file: str, as_json: bool, as_format: str | None, **asked: Any) -> int:
    """Recompute a receipt's verdict, offline, for your own question.

    It needs no workspace, keys or network. Exit 0 takes --subject and --contract, or --as-issued. A receipt
    that was altered, or lacks an entry, is exit 6.

    \b
    Example:
      attest receipt verify receipt.json --trust trust.yaml --subject git:HEAD --contract attest.yaml
    """
    options.check_one_format(as_json, as_format)
    return deliver(verify_receipt(file, **asked), "json" if as_json else as_format)
