"""Writes the receipt of a logged verdict."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from attest.errors import AttestError
from attest.files import shown, write_durably
from attest.model.results.receipt import MAX_BYTES, MEDIA_TYPE, Receipt
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Decision, Evidence
from attest.model.statements.subject import GIT_TREE
from attest.verify.integrity import VerifiedEntry
from attest.verify.judge import needed_snapshots
from attest.wire import b64
from attest.wording import some_of
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.ledger.explain import is_erased


class Contents(Struct, frozen=True):
    """What a receipt needs of the sealed entries, so that they need not stay in memory."""

    indexes: list[int]
    needed: set[str]
    optional: set[str]

    @classmethod
    def of(cls, entries: list[VerifiedEntry], *, all_snapshots: bool) -> "Contents":
        evidence = (each.predicate for each in entries if all_snapshots and isinstance(each.predicate, Evidence))
        optional = {snapshot.digest for each in evidence for snapshot in each.snapshots}
        return cls([each.index for each in entries], needed_snapshots(entries), optional)


def write(
    workspace: WorkspaceContext, verdict: Verdict, contents: Contents, path: Path, note: str | None, tsa: str | None
) -> None:
    """Under the cosigned checkpoint `note`, if there is one."""
    assert verdict.id is not None and verdict.subject is not None
    with workspace.log.read(note) as reader:
        decided = reader.find(verdict.id)
        decision = decided.predicate
        assert isinstance(decision, Decision)
        digests = contents.needed | {each for each in contents.optional if not is_erased(reader, each)}
        receipt = Receipt(
            media_type=MEDIA_TYPE,
            checkpoint=reader.note,
            seal=reader.logged(reader.find(decision.seal).index),
            verdict=reader.logged(decided.index),
            contract=workspace.snapshots.get(decision.question.contract).decode(),
            entries=[],
            snapshots={digest: b64.encode(workspace.snapshots.get(digest)) for digest in sorted(digests)},
        )
        if tsa is not None:
            from attest.workspace.receipts.countersign import timestamp

            receipt = structs.replace(receipt, timestamp=timestamp(tsa, b64.decode(receipt.seal.envelope.payload)))
        write_durably(path, _within_the_limit(receipt.pieces(each for each, _ in reader.checked(contents.indexes))))
    workspace.notify(f"wrote the receipt {shown(path)}")
    workspace.outputs.keep_out_of_tree(path)
    subject = verdict.subject
    if subject.algorithm == GIT_TREE and subject.name == workspace.tree.name:
        head = workspace.tree.head_tree()
        if head is None or head.ref != subject.ref:
            changed = head and workspace.tree.changed_between(head, subject)
            which = f" ({some_of(changed)})" if changed else ""
            workspace.notify(
                f"the tree has uncommitted changes{which}: commit them for a recipient's git:HEAD to match"
            )


def _within_the_limit(pieces: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_BYTES:
            message = f"the receipt would be over {MAX_BYTES >> 20} MiB, which no recipient reads"
            raise AttestError("too-large", message, "leave out --snapshots, or judge a narrower subject")
        yield piece
