"""All that a page about one verdict shows: the verdict, its entries, and whichever snapshots can be had."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from attest.errors import AttestError, IntegrityError
from attest.files import read_file, shown
from attest.log.reader import Reader
from attest.model.results.receipt import MAX_BYTES, load_receipt
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import RunStart, Seal
from attest.model.statements.trajectory import Call
from attest.model.trust.types import Trust
from attest.subjects.resolve import PathLike
from attest.verify.admission import Case
from attest.verify.conduct import Conduct
from attest.verify.integrity import VerifiedEntry
from attest.verify.receipt import open_receipt
from attest.verify.standing import RevocationIndex
from attest.wire import b64
from attest.workspace.context.config_files import read_trust
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.ledger.listing import decision_of
from attest.workspace.receipts.verify import verify_receipt
from attest.workspace.verdicts import replay

# A snapshot's content, or why it is not shown.
Fetch = Callable[[str], bytes | str]

_WHY_NOT = {
    "encrypted": "it is encrypted",
    "forbidden": "this token may not read snapshots",
    "missing-snapshot": "it was erased, or is missing",
    "bad-snapshot": "it WAS ALTERED; run `attest log audit`",
}


class VerdictDetails(Struct, frozen=True):
    """`since` says why the verdict would come out otherwise with what has been logged since, if it would."""

    verdict: Verdict
    entries: Mapping[str, VerifiedEntry] = {}
    fetch: Fetch | None = None
    start: RunStart | None = None
    timeline: Sequence[tuple[str, Call]] = ()
    since: Sequence[str] = ()


def of_logged(workspace: WorkspaceContext, verdict_id: str | None) -> VerdictDetails:
    workspace.backend.flush()
    with workspace.log.read() as reader:
        entry = reader.find(verdict_id) if verdict_id else next(reader.newest(["verdict"]), None)
        if entry is None:
            raise AttestError("not-a-verdict", "no verdict is logged yet", "run `attest check`")
        return of_entry(workspace, reader, entry, fetcher(workspace.snapshots.get))


def of_entry(workspace: WorkspaceContext, reader: Reader, entry: VerifiedEntry, fetch: Fetch) -> VerdictDetails:
    decision = decision_of(entry)
    verdict, again = replay.revisit(workspace, reader, entry)
    if not verdict.integrity.ok:
        return VerdictDetails(verdict)
    if not again.matches:
        message = f"it is logged as {again.recorded}, and its own entries give another verdict, {again.recomputed}"
        return VerdictDetails(Verdict.broken(IntegrityError("wrong-verdict", message), decision.question.subject))
    seal = reader.find(decision.seal).predicate
    assert isinstance(seal, Seal)
    entries = reader.closure(seal.roots, seal.index)
    since = (
        []
        if again.holds
        else [f"With what has been logged since, it would be {again.now}.", *(e.message for e in again.causes)]
    )
    limits = [
        "attempts that were never logged, or went to another log",
        "that the operator sealed honestly, which an audit of the log shows",
    ]
    return _filled(
        structs.replace(verdict, not_checked=limits),
        entries,
        workspace.config.trust(),
        workspace.originals(entries),
        fetch,
        since,
    )


def of_receipt(spec: PathLike, trust_spec: PathLike, asked: Mapping[str, Any]) -> VerdictDetails:
    data = read_file(Path.cwd() / spec, "receipt", MAX_BYTES)
    receipt, verdict = load_receipt(data, shown(Path.cwd() / spec)), verify_receipt(data, trust_spec, **asked)
    if not verdict.integrity.ok:
        return VerdictDetails(verdict)
    opened = open_receipt(receipt, trust := read_trust(trust_spec, Path.cwd()), asked.get("origin"))

    def fetch(digest: str) -> bytes | str:
        return (
            b64.decode(receipt.snapshots[digest]) if digest in receipt.snapshots else "the receipt does not enclose it"
        )

    return _filled(verdict, opened.entries, trust, opened.originals, fetch, [])


def fetcher(get: Callable[[str], bytes]) -> Fetch:
    def fetch(digest: str) -> bytes | str:
        try:
            return get(digest)
        except AttestError as error:
            return _WHY_NOT.get(error.code, error.message)

    return fetch


def _filled(
    verdict: Verdict,
    entries: list[VerifiedEntry],
    trust: Trust,
    originals: Mapping[str, bytes],
    fetch: Fetch,
    since: list[str],
) -> VerdictDetails:
    assert verdict.question is not None and verdict.time is not None
    case = Case(RevocationIndex(entries, trust, originals), verdict.question, verdict.time)
    start, steps = case.standing.start(verdict.question.run), Conduct(case).whole.steps
    timeline = [(each.item.entry.id, each.call) for each in steps]
    return VerdictDetails(
        verdict, {each.id: each for each in entries}, fetch, start[1] if start else None, timeline, since
    )
