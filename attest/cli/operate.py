"""key, trust and log."""

import shlex
from typing import Any

import click
from msgspec import structs

from attest.cli import options, output
from attest.errors import IntegrityError
from attest.model.subject import short
from attest.model.terms import ROLES, plural
from attest.workspace import changes, ledger, principals

_may = click.option(
    "--may",
    multiple=True,
    type=click.Choice(["verify", "admin"]),
    help="Let it log verdicts, or revoke and clear. Repeatable.",
)


@click.group("key")
def key_command() -> None:
    """Make, list and revoke signing keys.

    \b
    Example:
      attest key generate security --role independent
    """


@key_command.command("generate")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Also trust it in this workspace, with this role.")
@_may
@click.option("--rotate", is_flag=True, help="Replace NAME's key. The old one stays trusted until it is revoked.")
@options.as_json
def key_generate_command(name: str, as_json: bool, **how: Any) -> None:
    """Make a P-256 key for a principal.

    It goes to the key directory as NAME.key, with NAME.pub beside it for others to trust.

    \b
    Example:
      attest key generate security --role independent
    """
    site = options.open_site(needs_workspace=False)
    key = principals.generate_key(site, name, **how)
    public_file = str(site.keyring.path(name).with_suffix(".pub"))
    if as_json:
        output.say_json({**structs.asdict(key), "public_key_file": public_file})
        return
    output.say(f"key        {key.id}")
    output.say(f"public     {public_file}")
    if key.role is None:
        output.say(f"next       attest trust add {name} --role ROLE --key {shlex.quote(public_file)}")
    else:
        output.say(f"trusted    as {name}, role {key.role}")


@key_command.command("list")
@options.as_json
def key_list_command(as_json: bool) -> None:
    """List the keys that are trusted here, or held here.

    \b
    Example:
      attest key list
    """
    keys = principals.list_keys(options.open_site(needs_workspace=False))
    if as_json:
        output.say_json({"keys": keys})
        return
    rows = [
        (
            each.name,
            short(each.id),
            each.role or "-",
            ", ".join(each.may) or "-",
            "here" if each.private else "elsewhere",
            "revoked" if each.revoked else "trusted" if each.role else "not trusted",
        )
        for each in keys
    ]
    output.table(("NAME", "KEY", "ROLE", "MAY", "PRIVATE KEY", "STATE"), rows)


@key_command.command("revoke")
@click.argument("which", metavar="NAME|KEY_ID")
@click.option("--reason", metavar="TEXT", required=True, help="Why, for auditors.")
@options.several(options.clear, options.signer("harness"), options.as_json)
def key_revoke_command(which: str, as_json: bool, **how: Any) -> None:
    """Withdraw all the good news that a key ever signed.

    Its holder or an admin may. Its bad news goes on counting, unless an admin adds --clear. It cannot be
    undone.

    \b
    Example:
      attest key revoke harness --as admin --reason "leaked in a build log"
    """
    entry_id, key_id = changes.revoke_key(options.open_site(), which, **how)
    output.notice(
        f"revoked the key {short(key_id)}. `attest replay --all --known-now` lists the verdicts that rested on it; "
        "send recipients a new `attest trust export`, and revoke it in each other workspace that trusts it"
    )
    if as_json:
        output.say_json({"id": entry_id, "key": key_id})
    else:
        output.say(entry_id)


@click.group("trust")
def trust_command() -> None:
    """Add to the workspace's trust, or export it.

    \b
    Example:
      attest trust export > ../trust.yaml
    """


@trust_command.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help="How much its word weighs.")
@click.option(
    "--key", "key_file", metavar="FILE", help="Its public key, as PEM. [default: this machine's key of that name]"
)
@_may
@options.as_json
def trust_add_command(name: str, as_json: bool, **how: Any) -> None:
    """Trust a principal's public key in this workspace.

    \b
    Example:
      attest trust add ci --role independent --key ci.pub
    """
    key = principals.trust_key(options.open_site(), name, **how)
    if as_json:
        output.say_json(key)
    else:
        output.say(
            f"trusted the key {short(key.id)} as {name}, role {key.role}" + (", but it is revoked" * key.revoked)
        )


@trust_command.command("export")
@click.option("--no-log", is_flag=True, help="Principals only, for jobs that judge on logs of their own.")
@options.as_json
def trust_export_command(no_log: bool, as_json: bool) -> None:
    """Print the trust file that a recipient needs.

    It holds this log's and the principals' public keys, and the keys that were revoked. Hand it over by a
    route that the recipient trusts, not beside each receipt.

    \b
    Example:
      attest trust export > ../trust.yaml
    """
    trust = principals.exported_trust(options.open_site(), with_log=not no_log)
    if as_json:
        output.say_json(trust.to_dict())
    else:
        click.echo(trust.to_yaml().encode(), nl=False)


@click.group("log")
def log_command() -> None:
    """Audit the log.

    \b
    Example:
      attest log audit
    """


@log_command.command("audit")
@options.several(options.trust, options.as_json)
def log_audit_command(trust: str | None, as_json: bool) -> int:
    """Check every signature, hash, index row, seal and snapshot.

    Each seal is computed again from the envelopes, so one that left an entry out is found. Exits 6 if
    anything is wrong.

    \b
    Example:
      attest log audit
    """
    report = ledger.audit_log(options.open_site(), trust, output.progress("audited"))
    if as_json:
        output.say_json(report)
    elif report.ok:
        counts = (
            plural(report.size, "entry", "entries"),
            plural(report.seals, "seal"),
            plural(report.snapshots, "snapshot"),
        )
        output.say(f"{report.origin} is intact: {', '.join(counts)}")
    else:
        output.say(f"INTEGRITY_BROKEN  {report.origin}", status="INTEGRITY_BROKEN")
        for problem in report.problems:
            output.say(f"{problem.code}: {problem.message}")
    return 0 if report.ok else IntegrityError.exit_code
