"""serve and token."""

import json
import sys
from typing import Any

import click

from attest.cli import options, output
from attest.errors import AttestError
from attest.model.times import format_instant
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.locations import StorageUrls
from attest.workspace.hosting import tokens

_store = options.single(
    "--store", metavar="URL", help="A PostgreSQL database. [default: ATTEST_STORE, else the workspace]"
)


def _operators_site(store: str | None, snapshots: str | None = None) -> WorkspaceContext:
    """An operator's ATTEST_LOG may well name this very server."""
    configured = StorageUrls.from_environment()
    urls = StorageUrls(None, store or configured.store, snapshots or configured.snapshots)
    workspace = options.open_site(needs_workspace=False, urls=urls)
    workspace.check_exists()
    return workspace


@click.command("serve")
@_store
@options.single(
    "--snapshots", metavar="URL", help="s3://BUCKET/PREFIX. [default: ATTEST_SNAPSHOTS, else where the log has them]"
)
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="[default: 127.0.0.1]")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=7300, help="[default: 7300]")
@click.option("--tls-cert", metavar="FILE", help="A certificate chain, in PEM, to serve HTTPS with.")
@click.option("--tls-key", metavar="FILE", help="Its private key.")
@click.option(
    "--rate",
    metavar="N",
    type=click.IntRange(1),
    default=2000,
    help="Requests a second, for each token. [default: 2000]",
)
@click.option(
    "--max-body", metavar="MIB", type=click.IntRange(1), default=128, help="The largest request. [default: 128]"
)
@options.as_json
def serve_command(store: str | None, snapshots: str | None, as_json: bool, **how: Any) -> None:
    """Serve the log to a team, with pages for people.

    Clients set ATTEST_LOG to its URL, and keep their signing keys. Several servers may share one database.
    It listens beyond loopback only once the log has a token. Needs the extra `server`.

    \b
    Example:
      attest serve --store postgresql://attest@db.example/attest --snapshots s3://evidence/attest --host 0.0.0.0
    """
    try:
        from attest.server.listening import Settings, serve
    except ImportError:
        raise AttestError("missing-extra", "this needs a web server", "pip install 'attest-evidence[server]'") from None

    def announce(url: str, origin: str) -> None:
        if as_json:
            click.echo(json.dumps({"url": url, "origin": origin}))
        else:
            output.say(f"serving {origin}; open {url} in a browser, or set ATTEST_LOG={url}")
        sys.stdout.flush()

    serve(_operators_site(store, snapshots), Settings(**how), announce, output.notice)


@click.group("token")
def token_command() -> None:
    """Make, list and revoke the tokens that a server asks for.

    \b
    Example:
      attest token create ci --snapshots
    """


@token_command.command("create")
@click.argument("name")
@click.option("--tenant", "tenants", metavar="NAME", multiple=True, help="Only this tenant's entries. Repeatable.")
@click.option("--snapshots", is_flag=True, help="It may read outputs, diffs and screenshots too.")
@options.several(_store, options.as_json)
def token_create_command(
    name: str, tenants: tuple[str, ...], snapshots: bool, store: str | None, as_json: bool
) -> None:
    """Print a new token, this once. Only its hash is kept.

    From the first token on, the server answers nobody without one.

    \b
    Example:
      attest token create acme-auditor --tenant acme
    """
    token, grant = tokens.create(_operators_site(store).backend.own_log().store, name, tenants, snapshots)
    output.say_json({"token": token, "grant": grant}) if as_json else output.say(token)


@token_command.command("list")
@options.several(_store, options.as_json)
def token_list_command(store: str | None, as_json: bool) -> None:
    """List the tokens, and what each may read.

    \b
    Example:
      attest token list
    """
    grants = sorted(tokens.grants(_operators_site(store).backend.own_log().store).values(), key=lambda each: each.name)
    if as_json:
        output.say_json({"tokens": grants})
        return
    rows = [
        (
            e.name,
            ", ".join(e.tenants or ["all"]),
            "yes" if e.snapshots else "no",
            f"revoked {format_instant(e.revoked)}" if e.revoked else "valid",
        )
        for e in grants
    ]
    output.table(("NAME", "TENANTS", "SNAPSHOTS", "STATE"), rows)


@token_command.command("revoke")
@click.argument("name")
@options.several(_store, options.as_json)
def token_revoke_command(name: str, store: str | None, as_json: bool) -> None:
    """Revoke a token. Servers stop taking it within a second.

    \b
    Example:
      attest token revoke acme-auditor
    """
    grant = tokens.revoke(_operators_site(store).backend.own_log().store, name)
    output.say_json(grant) if as_json else output.say(f"revoked {name}")
