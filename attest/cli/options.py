"""The flags that several commands share, and how a command opens its workspace."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from attest.cli import output

if TYPE_CHECKING:
    from attest.api.workspace import Workspace
    from attest.workspace.context.context import WorkspaceContext
    from attest.workspace.context.locations import StorageUrls

_Function = TypeVar("_Function", bound=Callable[..., Any])
Decorator = Callable[[_Function], _Function]


def pairs(_context: click.Context, _parameter: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    """Reads the KEY=VALUE words of a repeatable flag, as its callback. A key may not have two values."""
    values: dict[str, str] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"'{word}' is not KEY=VALUE")
        if values.get(key, value) != value:
            raise click.BadParameter(f"'{key}' is given two values")
        values[key] = value
    return values


def _only_one(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter("it is given more than once, and only one value can be judged")
    return values[0] if values else None


def single(*names: str, **settings: Any) -> Decorator[Any]:
    """Declares a flag that may not have two values. Keeping the last would pass `--gate a --gate b` on b alone."""
    return click.option(*names, multiple=True, callback=_only_one, **settings)


def several(*decorators: Decorator[Any]) -> Decorator[Any]:
    """Joins several flags into one decorator. The help lists them in this order."""

    def apply(function: _Function) -> _Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def signer(default: str) -> Decorator[Any]:
    """Declares `--as`, with the principal that signs unless it is given."""
    return click.option("--as", "signer", metavar="PRINCIPAL", default=default, help=f"Who signs. [default: {default}]")


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
subject = single(
    "--subject",
    metavar="SUBJECT",
    help="A file, directory, git:REV, sha256:HEX, IMAGE@sha256:HEX, digest:FILE or name:TEXT. [default: the tree]",
)
scope = click.option(
    "--scope", metavar="KEY=VALUE", multiple=True, callback=pairs, help="State a scope value. Repeatable."
)
run = single("--run", metavar="ID", help="The run that this belongs to. [default: ATTEST_RUN]")
base = single("--base", metavar="REV", help="Compare the tests with this revision's. [default: where the work began]")
contract = single("--contract", metavar="FILE", help="A file or git:REV:PATH. [default: attest.yaml]")
trust = single("--trust", metavar="FILE", help="A file or git:REV:PATH, in place of the workspace's trust.")
origin = single("--origin", metavar="HOST", help="The log that you expect, if your trust file lists several.")
identity = several(
    single("--identity", metavar="NAME", help="A Sigstore identity, such as a workflow's URL or an e-mail address."),
    single("--issuer", metavar="URL", help="Its OIDC issuer."),
    single("--sigstore-root", metavar="FILE", help="A trusted_root.json. [default: the public service's]"),
)
gate = single("--gate", metavar="NAME", help="Judge only this gate's claims, under its settings.")
claim = click.option(
    "--claim", metavar="ID", multiple=True, help="The claim that this is for. Repeatable. [default: the only one]"
)
candidate = click.option("--candidate", is_flag=True, help="Name no claim; `attest bind` can tie it to one later.")
clear = click.option("--clear", is_flag=True, help="Dismiss a failure too. Needs --as admin.")
out = single("--out", metavar="FILE", help="Add the item to this file, for `import` elsewhere. Needs no log.")
fail_on = click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "note", "none"]),
    help="The lowest level of a scan's finding that refutes. [default: error]",
)
edition = several(
    single("--revision", metavar="TEXT", help="What the source calls this revision."),
    single("--valid-at", metavar="TIME", help="When the source takes effect."),
    single("--expires-at", metavar="TIME", help="When it stops having effect."),
)
isolating = several(
    click.option("--isolated", is_flag=True, help="Run commands in a clean copy of the tree, under bubblewrap."),
    click.option("--no-sandbox", is_flag=True, help="With --isolated: the clean copy alone."),
)
as_format = click.option(
    "--format", "as_format", type=click.Choice(["text", "markdown", "junit"]), help="For a job summary or a test tab."
)


def check_one_format(as_json: bool, as_format: str | None) -> None:
    """Refuses `--json` together with `--format`."""
    if as_json and as_format:
        raise click.UsageError("Give --json or --format, not both.")


def capturing(default_signer: str) -> Decorator[Any]:
    """Declares the flags of every command that captures evidence."""
    return several(claim, candidate, subject, scope, run, signer(default_signer), contract, out, as_json)


def open_context(*, needs_workspace: bool = True, urls: "StorageUrls | None" = None) -> "WorkspaceContext":
    """Opens the context of the current directory's project, prints its notices, and closes it with the command."""
    from attest.workspace.context.context import WorkspaceContext

    context = WorkspaceContext.near(notify=output.notice, urls=urls)
    click.get_current_context().call_on_close(context.close)
    if needs_workspace:
        context.check_usable()
    return context


def open_workspace(*, missing_ok: bool = False) -> "Workspace":
    """Opens the current directory's project for the calls of the Python API, and prints their notices and progress."""
    from attest.api.workspace import Workspace

    return Workspace(open_context(needs_workspace=not missing_ok), output.progress)


def parse_fact(text: str) -> object:
    """Reads a fact's value as JSON, unless that would lose something: `1.10` and a 30-digit id stay text."""
    try:
        value = json.loads(text)
        rewritten = json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, int | float) and rewritten != text:
        return text
    if isinstance(value, int) and abs(value) >= 2**63:
        return text
    return value
