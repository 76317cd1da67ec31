"""Evidence from one machine to another's log: `--out` there, `import` here."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from attest.collect import globs as paths
from attest.errors import AttestError, IntegrityError
from attest.files import locked, read_file, shown, write_durably
from attest.model.results.item_file import MAX_BYTES, MEDIA_TYPE, MEDIA_TYPE_STEM, Item, ItemFile, load_items
from attest.model.statements.predicates import Evidence, Outcome, time_of
from attest.model.statements.subject import content_ref, short, short_ref
from attest.model.trust.types import Trust
from attest.model.vocabulary import Polarity
from attest.subjects.resolve import PathLike
from attest.verify.integrity import SignedEntry, open_signed
from attest.wire import b64
from attest.workspace.context.context import WorkspaceContext


class Arrival(Struct, frozen=True):
    """`new` is false for an item that the log already had."""

    id: str
    polarity: Polarity | None
    signer: str
    new: bool


class Outbox:
    """A second item joins the first. Replacing it would let a retry erase a failure."""

    def __init__(self, workspace: WorkspaceContext, spec: PathLike) -> None:
        self._workspace = workspace
        self._path = workspace.outputs.destination(spec, "file of items", MEDIA_TYPE_STEM)
        self._before = self._held()
        workspace.outputs.exclude([self._path])

    def add(self, entry: SignedEntry, name: str, snapshots: Sequence[bytes]) -> None:
        # The command that ran meanwhile may have cleaned the directory out.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self._path.parent):
            held, before = self._held(), self._before
            items = [*(each for each in before.items if each not in held.items), *held.items]
            items.append(Item(entry.envelope, b64.encode(entry.spki), name))
            contents = before.snapshots | held.snapshots | {content_ref(each): b64.encode(each) for each in snapshots}
            write_durably(self._path, ItemFile(MEDIA_TYPE, items, contents).to_bytes())
        if len(items) > 1:
            self._workspace.notify(f"{shown(self._path)} now holds {len(items)} items")
        self._workspace.outputs.keep_out_of_tree(self._path)

    def _held(self) -> ItemFile:
        data = read_file(self._path, "file of items", MAX_BYTES) if self._path.exists() else b""
        return load_items(data, shown(self._path)) if data.strip() else ItemFile(MEDIA_TYPE, [], {})


def import_items(
    workspace: WorkspaceContext, specs: Sequence[PathLike], trust_spec: PathLike | None = None
) -> list[Arrival]:
    """All or none. Items are logged in the order of their times, whichever file they came in."""
    if workspace.writer.in_batch:
        raise AttestError("bad-usage", "an import is a batch of its own", "import outside the `with` block")
    trust, files = workspace.config.trust(trust_spec), _files(workspace, specs)
    entries: dict[str, SignedEntry] = {}
    snapshots: dict[str, bytes] = {}
    strangers: dict[str, tuple[str, Path]] = {}
    for path in files:
        loaded = load_items(read_file(path, "file of items", MAX_BYTES), shown(path))
        if not loaded.items:
            raise AttestError("bad-items", f"{shown(path)} holds no item", "was it edited?")
        for number, item in enumerate(loaded.items, start=1):
            entry = _open(item, loaded, snapshots, f"{shown(path)}, item {number}")
            entries.setdefault(entry.id, entry)
            if trust.owner(entry.predicate.signer) is None:
                strangers.setdefault(entry.predicate.signer, (item.name[:100], path))
    if strangers:
        raise _unknown_signers(strangers)
    ordered = sorted(entries.values(), key=lambda entry: time_of(entry.predicate))
    new = workspace.writer.submit_all(ordered, trust, snapshots.values())
    workspace.outputs.exclude(files)
    return [_arrival(each, trust, each.id in new) for each in ordered]


def _files(workspace: WorkspaceContext, specs: Sequence[PathLike]) -> list[Path]:
    files: list[Path] = []
    for spec in specs:
        found = paths.matching(str(spec), workspace.cwd)
        if not found:
            hint = "name the files in it, as DIR/*.json" if (workspace.cwd / spec).is_dir() else "was it downloaded?"
            raise AttestError("unreadable-file", f"{spec}: no file of items is there", hint)
        files += found
    if not files:
        raise AttestError("bad-usage", "there is nothing to import", "name the files that --out wrote")
    return paths.distinct(files)


def _open(item: Item, file: ItemFile, snapshots: dict[str, bytes], place: str) -> SignedEntry:
    """Checks an item, and adds its snapshots to `snapshots`."""
    hint = "get the file again from the job that made it; nothing was imported"
    try:
        entry = open_signed(item.envelope, b64.decode(item.verifier))
        said = entry.predicate
        if not isinstance(said, Evidence | Outcome):
            raise AttestError("not-allowed", f"{place}: a {said.kind} entry cannot be imported", "log it here")
        for digest in [each.digest for each in said.snapshots] if isinstance(said, Evidence) else ():
            if digest not in file.snapshots:
                raise IntegrityError("incomplete", f"its snapshot {short_ref(digest)} is left out")
            snapshots[digest] = b64.decode(file.snapshots[digest])
            if content_ref(snapshots[digest]) != digest:
                raise IntegrityError("bad-snapshot", f"its snapshot {short_ref(digest)} was altered")
    except ValueError:
        raise IntegrityError("malformed-entry", f"{place}: it holds bad base64", hint) from None
    except IntegrityError as error:
        raise IntegrityError(error.code, f"{place}: {error.message}", hint) from None
    return entry


def _unknown_signers(strangers: dict[str, tuple[str, Path]]) -> AttestError:
    who = "; ".join(f"'{name}' (key {short(key)}, in {shown(path)})" for key, (name, path) in strangers.items())
    return AttestError(
        "untrusted-signer",
        f"nothing was imported, since these signers are not trusted here: {who}",
        "get each public key from its owner, and run `attest trust add NAME --role ROLE --key NAME.pub`",
    )


def _arrival(entry: SignedEntry, trust: Trust, new: bool) -> Arrival:
    said, owner = entry.predicate, trust.owner(entry.predicate.signer)
    assert owner is not None
    bad_outcome = isinstance(said, Outcome) and said.state != "done"
    polarity = said.polarity if isinstance(said, Evidence) else "refutes" if bad_outcome else None
    return Arrival(entry.id, polarity, owner.name, new)
