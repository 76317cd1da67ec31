"""list, show, history and replay."""

import sys
from typing import Any

import click
from msgspec import structs

from attest.cli import options, output
from attest.cli.views.entry import show_dossier
from attest.cli.views.verdict import field, show_claims
from attest.errors import IntegrityError
from attest.log.index import KINDS
from attest.model.statements.subject import short, short_ref
from attest.model.times import format_instant
from attest.wire import b64
from attest.wording import plural
from attest.workspace.ledger import explain as dossier
from attest.workspace.ledger import listing as ledger
from attest.workspace.verdicts import replay
from attest.workspace.verdicts.replay import Replay

DEFAULT_LIMIT = 50
NO_LONGER_HOLDS_EXIT = 1

_paging = options.several(
    options.single("--subject", metavar="SUBJECT", help="Only those about this subject; `.` is the working tree."),
    click.option(
        "--limit",
        metavar="N",
        type=click.IntRange(1),
        default=DEFAULT_LIMIT,
        help=f"Only the newest N. [default: {DEFAULT_LIMIT}]",
    ),
    click.option("--all", "everything", is_flag=True, help="No limit."),
    options.as_json,
)


@click.command("list")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(KINDS),
    help="Only this kind. Repeatable. [default: all but seals and verdicts]",
)
@options.single("--claim", metavar="ID", help="Only those that name this claim.")
@_paging
def list_command(limit: int, everything: bool, as_json: bool, **only: Any) -> None:
    """List logged entries, oldest first.

    \b
    Example:
      attest list --subject . --claim tests-pass
    """
    lines, more = ledger.entries(options.open_site(), limit=None if everything else limit, **only)
    rows = [
        (
            short(each.id),
            format_instant(each.time),
            each.type or each.kind,
            each.signer or "?",
            short_ref(each.subjects[0].ref),
            (f"{each.polarity} {', '.join(each.claims) or '(candidate)'}: " if each.type else "") + each.summary[:100],
        )
        for each in lines
    ]
    _listing("entries", lines, more, as_json, ("ID", "TIME", "TYPE", "SIGNER", "SUBJECT", "SAYS"), rows)


@click.command("history")
@_paging
def history_command(subject: str | None, limit: int, everything: bool, as_json: bool) -> None:
    """List logged verdicts, oldest first.

    \b
    Example:
      attest history --subject git:HEAD
    """
    lines, more = ledger.history(options.open_site(), subject=subject, limit=None if everything else limit)
    rows = [
        (
            short(each.id),
            format_instant(each.time),
            each.status,
            each.gate or "-",
            short_ref(each.contract),
            str(each.subject),
        )
        for each in lines
    ]
    _listing("verdicts", lines, more, as_json, ("ID", "TIME", "STATUS", "GATE", "CONTRACT", "SUBJECT"), rows)


def _listing(what: str, lines: object, more: bool, as_json: bool, header: tuple[str, ...], rows: list[Any]) -> None:
    if as_json:
        output.say_json({what: lines, "more": more})
    elif rows:
        output.table(header, rows)
    else:
        output.notice(f"no {what} found")
    if more and not as_json:
        output.notice(f"older {what} are left out; --all shows them")


@click.command("show")
@click.argument("entry_id", metavar="ID")
@click.option("--snapshot", metavar="NAME", help="Print one of its snapshots, such as stdout, instead.")
@options.several(options.trust, options.as_json)
def show_command(entry_id: str, snapshot: str | None, trust: str | None, as_json: bool) -> int:
    """Answer an auditor's questions about one entry.

    Which claim, for or against, whose fact, where the original is, for which scope and time, why it is
    unchanged, who judged it, and what has happened since. ID may be any unique prefix.

    \b
    Example:
      attest show 4f2a91 --snapshot stdout
    """
    workspace = options.open_site()
    if snapshot is not None:
        content = dossier.snapshot(workspace, entry_id, snapshot)
        if as_json:
            output.say_json({"name": snapshot, "base64": b64.encode(content)})
        elif sys.stdout.isatty():
            for line in content.decode(errors="replace").expandtabs().splitlines():
                output.say(line)
        else:
            sys.stdout.buffer.write(content)
        return 0
    found = dossier.dossier(workspace, entry_id, trust)
    if as_json:
        output.say_json(found)
    else:
        show_dossier(found)
    return 0 if found.integrity.ok else IntegrityError.exit_code


@click.command("replay")
@click.argument("verdict_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Replay every verdict, and list those that do not hold.")
@click.option("--known-now", is_flag=True, help="Keep each verdict's clock, but apply what was logged since.")
@options.single("--trust", metavar="FILE", help="With --known-now: judge under this trust instead of the stored one.")
@options.as_json
def replay_command(verdict_id: str | None, everything: bool, known_now: bool, trust: str | None, as_json: bool) -> int:
    """Compute past verdicts again.

    Exits 0 if they come out as recorded, even as FAILED, so this is never a gate. Exits 6 if the log as it
    then was gives another result, and 1 if a verdict no longer holds under --known-now.

    \b
    Example:
      attest replay --all --known-now
    """
    if everything == (verdict_id is not None):
        raise click.UsageError("Give a verdict's ID, or --all.")
    workspace = options.open_site()
    if verdict_id is not None:
        results = [replay.replay(workspace, verdict_id, known_now=known_now, trust=trust)]
        if as_json:
            output.say_json({**structs.asdict(results[0]), "holds": results[0].holds})
        else:
            _show_replay(results[0])
            show_claims(results[0].claims, results[0].subject)
    else:
        count, results = 0, []
        for each in replay.replay_all(
            workspace, known_now=known_now, trust=trust, progress=output.progress("replayed")
        ):
            count += 1
            results += [] if each.holds else [each]
        if as_json:
            output.say_json({"ok": not results, "replayed": count, "changed": results})
        else:
            for each in results:
                _show_replay(each)
            output.say(
                f"{plural(count, 'verdict')} replayed: " + (f"{len(results)} changed" if results else "none changed")
            )
    if not all(each.matches for each in results):
        return IntegrityError.exit_code
    return 0 if all(each.holds for each in results) else NO_LONGER_HOLDS_EXIT


def _show_replay(result: Replay) -> None:
    output.say(f"verdict {short(result.id)} of {format_instant(result.time)} on {result.subject}")
    same = "matches" if result.matches else "DOES NOT MATCH"
    field("then", [f"recorded {result.recorded}, recomputed {result.recomputed}: {same}"])
    field("problem", [f"{each.code}: {each.message}" for each in result.problems])
    was_a_pass = result.recorded == "SUCCESS_VERIFIED"
    if result.now is not None:
        field(
            "known now",
            [f"{result.now}: {'unchanged' if result.holds else 'no longer holds' if was_a_pass else 'changed'}"],
        )
        field("cause", [each.message for each in result.causes])
