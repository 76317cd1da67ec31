"""log, export and witness."""

import json
import shlex
import sys
from typing import Any

import click

from attest.cli import options, output
from attest.errors import IntegrityError
from attest.files import shown
from attest.model.statements.statement import predicate_type
from attest.wording import plural
from attest.workspace.transparency import publish as publishing


@click.group("log")
def log_command() -> None:
    """Audit the log, or publish it for others to audit.

    \b
    Example:
      attest log audit
    """


@log_command.command("audit")
@click.argument("copy", metavar="[DIR|URL]", required=False)
@options.single("--since", metavar="FILE", help="An older checkpoint or receipt, which the log must extend.")
@click.option("--tree-only", is_flag=True, help="For a copy without envelopes: check the tree, and no seal.")
@options.several(options.origin, options.trust, options.as_json)
def log_audit_command(copy: str | None, since: str | None, trust: str | None, as_json: bool, **how: Any) -> int:
    """Check every signature, hash and seal, of this log or of a published copy.

    Each seal is computed again from the envelopes, so one that left an entry out is found. A copy needs
    --trust, and no workspace. Exits 6 if anything is wrong or cannot be read.

    \b
    Example:
      attest log audit https://log.example.com --trust trust.yaml --since receipt.json
    """
    if copy is None and any(how.values()):
        raise click.UsageError("--tree-only and --origin are for a copy; name its DIR or URL.")
    if copy is None:
        report = publishing.audit_log(options.open_site(), trust, since, output.progress)
    elif trust is None:
        raise click.UsageError("A copy is audited under your own trust; pass --trust FILE.")
    else:
        report = publishing.audit_published(copy, trust, since, output.progress, **how)
    if as_json:
        output.say_json(report)
    elif report.ok:
        counts = [plural(report.size, "entry", "entries")]
        if report.seals is None:
            counts.append("its tree only: no signature or seal was checked")
        else:
            counts += [plural(report.seals, "seal"), plural(report.snapshots, "snapshot")]
            counts += [f"{report.encrypted} more encrypted, and not checked"] * bool(report.encrypted)
            counts += [f"{report.erased} erased"] * bool(report.erased)
        grown = "" if report.since is None else f"; it has only grown since size {report.since}"
        output.say(f"{report.origin} is intact: {', '.join(counts)}{grown}")
    else:
        output.say(f"INTEGRITY_BROKEN  {report.origin}", status="INTEGRITY_BROKEN")
        for problem in report.problems:
            for line in output.problem_lines(problem.code, problem.message):
                output.say(line)
    return 0 if report.ok else IntegrityError.exit_code


@log_command.command("export")
@click.argument("directory", metavar="DIR")
@click.option("--envelopes", is_flag=True, help="Publish the entries too. An audit of seals needs them.")
@options.as_json
def log_export_command(directory: str, envelopes: bool, as_json: bool) -> None:
    """Write the log as C2SP tiles, for any static host.

    Run it again to add what is new. Without --envelopes, the copy shows only hashes, signatures and public
    keys. With them, it shows every entry to whoever can read it.

    \b
    Example:
      attest log export ../public --envelopes
    """
    done = publishing.export_log(
        options.open_site(), directory, envelopes=envelopes, progress=output.progress("exported")
    )
    if as_json:
        output.say_json(done)
    else:
        which = "with" if done.envelopes else "without"
        output.say(f"{done.origin} at size {done.size}, {which} envelopes: {plural(done.written, 'new file')}")


@log_command.command("checkpoint")
@options.as_json
def log_checkpoint_command(as_json: bool) -> None:
    """Print the signed checkpoint, once its witnesses have cosigned it.

    Keep it elsewhere, for `log audit --since`.

    \b
    Example:
      attest log checkpoint > ../checkpoint.txt
    """
    note = publishing.checkpoint(options.open_site())
    if as_json:
        output.say_json({"checkpoint": note})
    else:
        click.echo(note.encode(), nl=False)


@log_command.command("send")
@options.as_json
def log_send_command(as_json: bool) -> None:
    """Send the entries that were kept while the server was down.

    The next capture or verdict does this by itself.

    \b
    Example:
      attest log send
    """
    workspace = options.open_site()
    workspace.backend.flush()
    output.say_json({"unsent": 0}) if as_json else output.say("every entry is in the log")


@log_command.command("migrate")
@options.single("--store", metavar="URL", required=True, help="An empty PostgreSQL database.")
@options.single("--snapshots", metavar="URL", help="Move the snapshots too, to s3://BUCKET/PREFIX or a directory.")
@options.as_json
def log_migrate_command(store: str, snapshots: str | None, as_json: bool) -> None:
    """Move this workspace's log to PostgreSQL.

    It is audited first, and keeps its root, so old receipts still hold. The SQLite file is then closed for
    good, since two logs under one key would be a fork.

    \b
    Example:
      attest log migrate --store postgresql://attest@db.example/attest --snapshots s3://evidence/attest
    """
    from attest.workspace.hosting.migrate import migrate

    done = migrate(options.open_site(needs_workspace=False), store, snapshots, output.progress)
    if as_json:
        output.say_json(done)
    else:
        counts = f"{plural(done.size, 'entry', 'entries')} and {plural(done.snapshots, 'snapshot')}"
        output.say(f"moved {done.origin}, with {counts}; serve it with the same --store")


@click.command("export")
@click.argument("entry_id", metavar="ID")
@options.single(
    "--format", "form", metavar="FORMAT", required=True, help="sigstore, dsse, test-result, vsa, prov or vc."
)
@options.single("--dir", "directory", metavar="DIR", help="Write it there, with its key. [default: print it]")
@options.single("--as", "signer", metavar="PRINCIPAL", help="Who signs a new document. [default: the entry's signer]")
@options.as_json
def export_command(entry_id: str, form: str, directory: str | None, signer: str | None, as_json: bool) -> None:
    """Write an entry for other people's tools.

    sigstore and dsse hold the entry as it was signed. test-result, vsa and vc are signed anew, and say PASSED
    only of SUCCESS_VERIFIED. None of them shows that no failure was left out; a receipt does.

    \b
    Example:
      attest export 4f2a91 --format sigstore --dir for-cosign
    """
    from attest.workspace.exports import export

    if form == "sigstore" and directory is None:
        raise click.UsageError("This format is three files; pass --dir.")
    workspace = options.open_site()
    made = export.export(workspace, entry_id, form, signer)
    if directory is None:
        text = next(iter(made.files.values()))
        if as_json and form == "vc":
            output.say_json({"credential": text.strip()})
        else:
            click.echo(text.encode(), nl=False)
        return
    files = [shown(each) for each in export.write(workspace, made, directory)]
    if as_json:
        output.say_json({"id": made.entry.id, "files": files})
    for each in () if as_json else files:
        output.say(each)
    if form == "sigstore":
        subject, kind = made.entry.subjects[0], predicate_type(made.entry.predicate.kind)
        flags = {"--bundle": files[0], "--key": files[1], "--trusted-root": files[2], "--type": kind}
        flags |= {"--digest": subject.hex, "--digestAlg": subject.algorithm}
        output.notice(
            f"check it with: cosign verify-blob-attestation {shlex.join(w for pair in flags.items() for w in pair)}"
        )


@click.command("witness")
@click.option("--name", metavar="NAME", required=True, help="Its name, such as witness.example.com.")
@click.option("--trust", "trusts", metavar="FILE", multiple=True, help="Witness the logs that this lists. Repeatable.")
@click.option("--log", "vkeys", metavar="VKEY", multiple=True, help="Witness the log that has this key. Repeatable.")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="[default: 127.0.0.1]")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=7380, help="[default: 7380]")
@click.option("--print-key", is_flag=True, help="Print its verifier key, and exit.")
@options.as_json
def witness_command(
    name: str, trusts: tuple[str, ...], vkeys: tuple[str, ...], host: str, port: int, print_key: bool, as_json: bool
) -> None:
    """Cosign logs' checkpoints, if they only ever grow.

    A C2SP tlog-witness server. Its key and its memory are made on first use, in the key directory. Run it
    where the log's operator has no say.

    \b
    Example:
      attest witness --name witness.example.com --trust trust.yaml --port 7380
    """
    from attest.server.witness import listen
    from attest.workspace.transparency.witness import open_witness

    def alarm(text: str) -> None:
        for line in output.problem_lines("inconsistent", text):
            output.notice(line)

    if not (trusts or vkeys or print_key):
        raise click.UsageError("Name the logs to witness, with --trust or --log.")
    witness = open_witness(options.open_site(needs_workspace=False), name, trusts, vkeys, alarm)
    key = witness.public.vkey
    if print_key:
        output.say_json({"key": key}) if as_json else output.say(key)
        return
    with listen(witness, host, port) as server:
        url = f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
        if as_json:
            click.echo(json.dumps({"key": key, "url": url}))
        else:
            output.say(f"listening; the log's operator runs: attest trust witness {key} --url {url}")
        sys.stdout.flush()
        server.serve_forever()
