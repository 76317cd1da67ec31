"""Holding the operator to account: cosigned checkpoints, static copies of the log, and audits of them."""

from pathlib import Path

from msgspec import Struct
from msgspec.msgpack import encode

from attest.errors import AttestError, IntegrityError
from attest.files import locked, read_file, shown, write_durably
from attest.log import tiles, witnessing
from attest.log.audit import AuditReport, Progress, Stages, audit_copy
from attest.log.examining import Examined
from attest.log.rebuilt import RebuiltIndex
from attest.model.results.receipt import MAX_BYTES, load_receipt
from attest.model.trust.types import Trust
from attest.subjects.resolve import PathLike
from attest.verify.closure import can_be_sealed
from attest.verify.integrity import VerifiedEntry, open_checkpoint, open_entry
from attest.verify.judge import needed_snapshots
from attest.verify.receipt import OpenedReceipt, Since, choose_log
from attest.wire import merkle
from attest.wire.checkpoint import both
from attest.wire.text import decode_text
from attest.workspace.context.config_files import read_trust
from attest.workspace.context.context import WorkspaceContext


class Exported(Struct, frozen=True):
    origin: str
    size: int
    written: int
    envelopes: bool


def checkpoint(workspace: WorkspaceContext, demanded: Trust | None = None) -> str:
    """The log's checkpoint, cosigned as the workspace's trust, and `demanded`, ask."""
    trusts = [workspace.config.trust(), *filter(None, [demanded])]
    urls = {key: url for each in reversed(trusts) for key, url in each.witnesses.items() if url}
    note = witnessing.cosigned_checkpoint(workspace.log, urls, workspace.notify)
    for each in trusts:
        open_checkpoint(note, workspace.log.identity, each.witnesses, each.quorum)
    return note


def export_log(workspace: WorkspaceContext, spec: PathLike, *, envelopes: bool, progress: Progress) -> Exported:
    directory, log = workspace.cwd / spec, workspace.log.identity
    tiles.check_empty_or_copy(directory)
    # Once a copy has envelopes, one without the newest could no longer be audited.
    envelopes = envelopes or (directory / tiles.ENVELOPES).is_dir()
    directory.mkdir(parents=True, exist_ok=True)
    with locked(directory):
        note, file = checkpoint(workspace), directory / tiles.CHECKPOINT
        empty = None if file.exists() else workspace.backend.empty_checkpoint()
        if empty is not None:
            # So that an export that is cut short leaves tiles that say whose they are.
            write_durably(file, empty.encode())
        published = read_file(file, "checkpoint", 1 << 20).decode(errors="replace") if file.exists() else note
        with workspace.log.read(note) as reader:
            if not reader.holds(open_checkpoint(published, log)):
                message = f"this log does not extend the one in {shown(directory)}.\n{both(published, note)}"
                raise IntegrityError("inconsistent", message, "was it restored from a backup?")
            written = tiles.write_tiles(reader, directory, workspace.snapshots if envelopes else None, progress)
        write_durably(file, note.encode())
        tiles.prune_partials(directory)
    return Exported(log.origin, reader.head.size, written, envelopes)


def audit_log(
    workspace: WorkspaceContext, trust: PathLike | None, since: PathLike | None, stages: Stages
) -> AuditReport:
    origin = workspace.log.identity.origin
    trusted = workspace.config.trust(trust)
    if origin not in trusted.logs:
        raise IntegrityError("untrusted-log", f"the trust file does not list this log, {origin}")
    log = choose_log(trusted, origin)
    older = _older_checkpoint(since, workspace.cwd)
    return workspace.backend.audit(log, trusted, stages, older)


def audit_published(
    place: str, trust_spec: PathLike, since: PathLike | None, stages: Stages, *, origin: str | None, tree_only: bool
) -> AuditReport:
    """With no workspace."""
    cwd = Path.cwd()
    trust, older = read_trust(trust_spec, cwd), _older_checkpoint(since, cwd)
    log = choose_log(trust, origin)
    return audit_copy(tiles.open_copy(place, cwd), log, trust, stages, older, tree_only=tree_only)


def logged_since(place: str | Path, opened: OpenedReceipt, note: str, trust: Trust, progress: Progress) -> Since:
    """Reads a copy of the log for what bears on a receipt. Every entry that is read is proven to be in it."""
    copy, seal = tiles.open_copy(place, Path.cwd()), opened.seal
    head = open_checkpoint(copy.note, opened.log, trust.witnesses, trust.quorum)
    copy.size, old = head.size, opened.head
    if head.size < old.size:
        return Since(None)
    try:
        proof = merkle.prove_consistency(copy.read_hash, old.size, head.size)
        merkle.check_consistency(old.size, old.root, head.size, head.root, proof)
    except IntegrityError as error:
        if error.code != "inconsistent":
            raise
        message = f"that copy of the log does not extend the receipt's checkpoint.\n{both(note, copy.note)}"
        raise IntegrityError("inconsistent", message) from None

    def entry(at: int) -> VerifiedEntry:
        progress(at + 1, head.size)
        return open_entry(copy.logged(at), head)

    watched = {*seal.roots, *(ref for each in opened.entries for ref in each.links.leads_to)}
    later = map(entry, range(seal.index + 1, head.size))
    if not any(can_be_sealed(each.predicate) and watched.intersection(each.refs) for each in later):
        return Since(head.size)
    # A later entry may lead back to an earlier one that the receipt had no need of.
    with RebuiltIndex() as rebuilt:
        for each in map(entry, range(head.size)):
            if can_be_sealed(each.predicate):
                rebuilt.add([Examined(each.index, None, each.id, about=set(each.refs), links=encode(each.links))])
        rebuilt.sort_for_closures()
        entries = [open_entry(copy.logged(each.index), head) for each in rebuilt.closure(seal.roots, head.size)]
    return Since(head.size, entries, {digest: copy.original(digest) for digest in needed_snapshots(entries)})


def _older_checkpoint(spec: PathLike | None, cwd: Path) -> str | None:
    if spec is None:
        return None
    data, name = read_file(cwd / spec, "checkpoint or receipt", MAX_BYTES), shown(cwd / spec)
    text = decode_text(data, name)
    if text.lstrip().startswith("{"):
        return load_receipt(data, name).checkpoint
    note = "".join(f"{line.strip()}\n" for line in text.strip().split("\n"))
    if "\n\n\N{EM DASH} " not in note:
        hint = "pass a receipt, or what `attest log checkpoint` printed"
        raise AttestError("bad-usage", f"{name} holds no signed checkpoint", hint)
    return note
