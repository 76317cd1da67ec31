"""The commands that change what a logged entry counts for: revoke, supersede, bind and erase."""

from typing import Any

import click

from attest.cli import options, output
from attest.workspace.capture import lifecycle


@click.command("revoke")
@click.argument("entry_id", metavar="ID")
@click.option("--reason", metavar="TEXT", required=True, help="Why, for auditors.")
@options.several(options.clear, options.signer("harness"), options.as_json)
def revoke_command(entry_id: str, as_json: bool, **flags: Any) -> None:
    """Stop evidence from counting, or let an admin dismiss a failure.

    Its signer or an admin may revoke an entry, which then supports nothing. A failure goes on counting until an
    admin adds --clear, and is still shown after that. Neither can be undone.

    \b
    Example:
      attest revoke 4f2a91 --as admin --clear --reason "the runner was out of disk space"
    """
    _print_id(options.open_workspace().revoke(entry_id, **flags), as_json)


@click.command("supersede")
@click.argument("old")
@click.argument("new")
@click.option("--reason", metavar="TEXT", help="Why, for auditors. Needed with --clear.")
@options.several(options.clear, options.signer("harness"), options.as_json)
def supersede_command(old: str, new: str, as_json: bool, **flags: Any) -> None:
    """Revoke an entry in favour of a newer one.

    The rules are those of `revoke`: a failure is dismissed only by --as admin --clear.

    \b
    Example:
      attest supersede 4f2a91 b07c33 --reason "measured again with the right dataset"
    """
    _print_id(lifecycle.supersede(options.open_context(), old, new, **flags), as_json)


@click.command("bind")
@click.argument("entry_id", metavar="ID")
@options.claim
@click.option("--refutes", is_flag=True, help="Hold the item against the claim.")
@options.single(
    "--subject", metavar="SUBJECT", help="The work that makes the claim. [default: the item's own subjects]"
)
@options.several(options.signer("harness"), options.contract, options.as_json)
def bind_command(entry_id: str, as_json: bool, **flags: Any) -> None:
    """Tie logged evidence, such as a candidate, to a claim.

    A binding is as strong as the weaker of its two signers. It can turn support into a refutation, never the
    reverse. Only a document_span can be bound to another subject.

    \b
    Example:
      attest bind 4f2a91 --claim tests-pass
    """
    _print_id(options.open_workspace().bind(entry_id, **flags), as_json)


def _print_id(entry_id: str, as_json: bool) -> None:
    if as_json:
        output.say_json({"id": entry_id})
    else:
        output.say(entry_id)


@click.command("erase")
@click.argument("entry_id", metavar="ID")
@click.option("--snapshot", "names", metavar="NAME", multiple=True, help="Only this one. Repeatable. [default: all]")
@click.option("--reason", metavar="TEXT", required=True, help="Why, for auditors.")
@options.several(options.signer("harness"), options.as_json)
def erase_command(entry_id: str, names: tuple[str, ...], as_json: bool, **flags: str) -> None:
    """Delete an entry's snapshots for good, and log that.

    It needs --as admin. The entry and its facts stay, so proofs and old receipts still hold. Any other entry
    with the very same content loses it too.

    \b
    Example:
      attest erase 4f2a91 --snapshot stdout --as admin --reason "it holds a customer's address"
    """
    erasure_id, erased = lifecycle.erase(options.open_context(), entry_id, names, **flags)
    if as_json:
        output.say_json({"id": erasure_id, "erased": erased})
    else:
        output.notice(f"erased {', '.join(erased)}; backups, and receipts made with --snapshots, still have it")
        output.say(erasure_id)
