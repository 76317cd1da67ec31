"""Writes the receipt of a logged verdict."""

from pathlib import Path

from msgspec import structs

from attest.errors import AttestError
from attest.files import shown, write_durably
from attest.model.predicates import Decision, Evidence, Seal
from attest.model.receipt import MAX_BYTES, MEDIA_TYPE, Receipt
from attest.model.subject import GIT_TREE
from attest.model.terms import some_of
from attest.model.verdict import Verdict
from attest.verify.judge import needed_snapshots
from attest.wire import b64
from attest.workspace.dossier import is_erased
from attest.workspace.site import Site


def build(site: Site, verdict: Verdict, note: str | None, *, all_snapshots: bool, tsa: str | None) -> Receipt:
    """Under the cosigned checkpoint `note`, if there is one."""
    assert verdict.id is not None
    with site.log.read(note) as reader:
        decided = reader.find(verdict.id)
        decision = decided.predicate
        assert isinstance(decision, Decision)
        sealed = reader.find(decision.seal)
        assert isinstance(sealed.predicate, Seal)
        entries = reader.closure(sealed.predicate.roots, sealed.index)
        evidence = [entry.predicate for entry in entries if isinstance(entry.predicate, Evidence)]
        digests = needed_snapshots(entries)
        if all_snapshots:
            named = {snapshot.digest for each in evidence for snapshot in each.snapshots}
            digests.update(each for each in named if not is_erased(reader, each))
        receipt = Receipt(
            media_type=MEDIA_TYPE,
            checkpoint=reader.note,
            seal=reader.logged(sealed.index),
            verdict=reader.logged(decided.index),
            contract=site.snapshots.get(decision.question.contract).decode(),
            entries=reader.logged_at([entry.index for entry in entries]),
            snapshots={digest: b64.encode(site.snapshots.get(digest)) for digest in sorted(digests)},
        )
    if tsa is None:
        return receipt
    from attest.workspace.countersigning import timestamp

    return structs.replace(receipt, timestamp=timestamp(tsa, b64.decode(receipt.seal.envelope.payload)))


def write(site: Site, verdict: Verdict, receipt: Receipt, path: Path) -> None:
    assert verdict.subject is not None
    content = receipt.to_bytes()
    if len(content) > MAX_BYTES:
        hint = "leave out --snapshots, or judge a narrower subject"
        raise AttestError(
            "too-large", f"the receipt would be over {MAX_BYTES >> 20} MiB, which no recipient reads", hint
        )
    write_durably(path, content)
    site.notify(f"wrote the receipt {shown(path)}")
    site.keep_out_of_tree(path)
    subject = verdict.subject
    if subject.algorithm == GIT_TREE and subject.name == site.tree.name:
        head = site.tree.head_tree()
        if head is None or head.ref != subject.ref:
            changed = head and site.tree.changed_between(head, subject)
            which = f" ({some_of(changed)})" if changed else ""
            site.notify(f"the tree has uncommitted changes{which}: commit them for a recipient's git:HEAD to match")
