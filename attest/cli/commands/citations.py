"""claims and revise."""

from typing import Any

import click

from attest.cli import options, output
from attest.model.statements.subject import short
from attest.wording import plural
from attest.workspace.capture.signer import CaptureOptions

_MAX_CELL = 70


@click.command("claims")
@click.argument("answer")
@options.single("--list", "listed", metavar="FILE", help="A JSON list of its claims. [default: its sentences]")
@options.several(options.scope, options.signer("harness"), options.contract, options.as_json)
def claims_command(answer: str, listed: str | None, as_json: bool, **asked: Any) -> None:
    """Log the claims that an answer makes.

    A contract's `each` applies to every one. A later list adds to them, and takes none away. The answer's text
    goes into its receipts.

    \b
    Example:
      attest claims answer.md
    """
    from attest.workspace.citations.list_claims import list_claims

    made = list_claims(options.open_site(), CaptureOptions(**asked), answer, listed)
    if as_json:
        output.say_json(made)
        return
    output.notice(f"logged {plural(len(made.claims), 'claim')} of {made.subject}, as {short(made.id)}")
    for each in made.claims:
        output.say(
            f"{each.id}  {' '.join(each.says.split())}" + ("" if each.offsets else "  [not found in the answer]")
        )


@click.command("revise")
@click.argument("old")
@click.argument("new")
@click.option("--carry", is_flag=True, help="Capture again, from NEW, each span that still stands.")
@click.option("--reason", metavar="TEXT", help="What changed, for whoever reads a verdict.")
@options.several(options.edition, options.signer("harness"), options.as_json)
def revise_command(old: str, new: str, carry: bool, signer: str, as_json: bool, **edition: Any) -> None:
    """Log that a source changed, and list the answers that rested on it.

    OLD is a file, sha256:HEX or REF@REVISION; for a file that was overwritten, give its path twice. NEW is a
    file, or without --carry, REF@REVISION. Spans of OLD stop supporting.

    \b
    Example:
      attest revise policy-v1.pdf policy-v2.pdf --carry --revision v2
    """
    from attest.workspace.citations import revise as revising

    done = revising.revise(options.open_site(), old, new, revising.Edition(**edition), carry=carry, signer=signer)
    if as_json:
        output.say_json(done)
        return
    count = len({each.subject.ref for each in done.affected})
    output.notice(f"logged the revision as {', '.join(map(short, done.ids))}; {plural(count, 'answer')} rested on it")
    rows = [
        (
            str(each.subject),
            ", ".join(each.claims),
            each.quote if len(each.quote) <= _MAX_CELL else each.quote[:_MAX_CELL] + "...",
            f"carried as {short(each.carried)}" if each.carried else each.why or "source-revised",
        )
        for each in done.affected
    ]
    if rows:
        output.table(("ANSWER", "CLAIM", "QUOTE", "NOW"), rows)
