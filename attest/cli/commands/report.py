"""report."""

from typing import Any

import click

from attest.cli import options, output
from attest.errors import IntegrityError
from attest.files import shown, write_durably
from attest.workspace.context.context import WorkspaceContext

# In the head of every page, so that only attest's own are written over.
_OWN_MARK = 'name="generator" content="attest"'


@click.command("report")
@click.argument("file", metavar="FILE.html")
@options.single("--verdict", metavar="ID", help="A logged verdict. [default: the newest]")
@options.single("--receipt", metavar="FILE", help="A receipt instead. It needs --trust, and no workspace.")
@options.several(
    options.trust, options.single("--subject", metavar="SUBJECT", help="For a receipt: what you ask about.")
)
@options.several(options.contract, options.gate, options.scope, options.single("--run", metavar="ID", help="The run."))
@click.option("--as-issued", is_flag=True, help="For a receipt: accept the sender's question.")
@options.several(options.origin, options.as_json)
def report_command(
    file: str, verdict: str | None, receipt: str | None, trust: str | None, as_json: bool, **asked: Any
) -> int:
    """Write a verdict as one page that makes no request.

    It shows the claims and their evidence, with failing tests, diffs, screenshots and quotes. It is no gate:
    it exits 0 whatever the verdict, unless integrity is broken.

    \b
    Example:
      attest report ../verdict.html
    """
    from attest.report import html
    from attest.workspace.verdicts import details as casefile

    if receipt is None and (trust or any(asked.values())):
        raise click.UsageError("A logged verdict has its own question and trust; those flags are for --receipt.")
    if receipt is not None and (trust is None or verdict is not None):
        raise click.UsageError("--receipt needs --trust, and stands in place of --verdict.")
    workspace = options.open_site(needs_workspace=receipt is None)
    found = casefile.of_receipt(receipt, trust, asked) if receipt and trust else casefile.of_logged(workspace, verdict)
    write_page(workspace, file, html.verdict_page(found), as_json, status=found.verdict.status)
    return 0 if found.verdict.integrity.ok else IntegrityError.exit_code


def write_page(workspace: WorkspaceContext, file: str, page: str, as_json: bool, **more: str) -> None:
    path = workspace.outputs.destination(file, "page of attest's", _OWN_MARK)
    write_durably(path, page.encode())
    workspace.outputs.exclude([path])
    if as_json:
        output.say_json({"file": shown(path), **more})
    else:
        output.say(", ".join([f"wrote {shown(path)}", *more.values()]))
