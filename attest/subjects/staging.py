"""The tree that committing everything now would give, worked out without writing to the repository."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attest.subjects.dirhash import dir_hash
from attest.subjects.git import Repository, printable_paths

_GITLINK = b"160000"


class Staging:
    """A scratch index and object store. With `keep`, the directory listings (never any content) go to `trees`,
    so that a later command can say which files differ between two fingerprints."""

    def __init__(self, repository: Repository, scratch: Path, trees: Path | None, keep: bool) -> None:
        self.repository = repository
        self.absent: list[str] = []  # in the tree, but left out of a sparse checkout
        self._index = scratch / "index"
        self._blobs = scratch / "objects"
        self._trees = trees if trees and keep else self._blobs
        for each in (self._blobs, self._trees):
            each.mkdir(exist_ok=True)
        self._stores = [self._blobs, *([trees] if trees and trees.is_dir() else []), repository.objects]
        if repository.index_file.exists():
            # With its time, by which git tells a file that changed in the second it was staged.
            shutil.copy2(repository.index_file, self._index)
        self._known: tuple[bytes, str] | None = None
        self._looks_at_all = False

    def git(self, *arguments: str, stdin: bytes = b"", write_to: Path | None = None) -> bytes:
        env = self.environment(write_to)
        return self.repository.git("-c", "core.sparseCheckout=false", *arguments, env=env, stdin=stdin)

    def environment(self, write_to: Path | None = None) -> dict[str, str]:
        return {"GIT_INDEX_FILE": str(self._index), **_object_stores(write_to or self._blobs, self._stores)}

    def refresh(self) -> str:
        """Stages everything as it now is, and returns the tree's id."""
        self.git("add", "--all")
        if self._known is not None and self._known[0] == self._index_content():
            return self._known[1]
        listing = self.git("ls-files", "-z", "-v", "--stage")
        if not self._looks_at_all and self._stop_assuming(listing):
            return self.refresh()
        links = b"".join(map(self._submodule_line, _records(listing, _GITLINK)))
        if links:
            self.git("update-index", "-z", "--index-info", stdin=links)
        tree = self._write_tree()
        # The index says nothing of an edit inside a submodule.
        self._known = None if links else (self._index_content(), tree)
        return tree

    def without(self, paths: Sequence[str]) -> str:
        """The staged tree less `paths`."""
        self.git("update-index", "-z", "--force-remove", "--stdin", stdin=b"\0".join(map(os.fsencode, paths)) + b"\0")
        return self._write_tree()

    def subtree(self, tree: str, directory: str) -> str | None:
        """None if the tree has no such directory."""
        kind, _, found = (
            self.git(
                "cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=os.fsencode(f"{tree}:{directory}\n")
            )
            .decode(errors="replace")
            .strip()
            .partition(" ")
        )
        return found if kind == "tree" else None

    def changed(self, old: str, new: str) -> list[str]:
        return [] if old == new else printable_paths(self.git(*_NAME_CHANGES, old, new))

    def _write_tree(self) -> str:
        return self.git("write-tree", write_to=self._trees).decode().strip()

    def _index_content(self) -> bytes:
        return self._index.read_bytes() if self._index.exists() else b""

    def _stop_assuming(self, listing: bytes) -> bool:
        """Git does not look at files marked assume-unchanged or skip-worktree. An edit there is still an edit."""
        self._looks_at_all = True
        if (b"\0" + listing).count(b"\0H ") == listing.count(b"\0"):
            return False
        marked = {each[2:]: each[:1] in b"Ss" for each in listing.split(b"\0") if each[:1] not in (b"H", b"")}
        if any(marked.values()) and self._is_sparse():
            # In a sparse checkout, an absent file is not a deleted one.
            paths = {record: record.partition(b"\t")[2] for record, is_skipped in marked.items() if is_skipped}
            absent = [each for each in paths if not os.path.lexists(self.repository.top / os.fsdecode(paths[each]))]
            self.absent = printable_paths(b"\0".join(paths[each] for each in absent))
            for each in absent:
                del marked[each]
        # Entered anew, they lose their marks, and the size and time by which git would take them to be unchanged.
        self.git("update-index", "-z", "--index-info", stdin=b"".join(each + b"\0" for each in marked))
        return True

    def _is_sparse(self) -> bool:
        return self.repository.attempt("config", "--bool", "core.sparseCheckout").stdout.strip() == b"true"

    def _submodule_line(self, record: bytes) -> bytes:
        """A commit would not record edits inside a submodule. Here they replace its commit by their own digest."""
        fields, _, name = record.partition(b"\t")
        recorded = fields.split()[1].decode()
        path = self.repository.top / os.fsdecode(name)
        if (path / ".git").exists():
            inner = Repository(path)
            with staged(inner) as staging:
                now = staging.refresh()
            head = inner.head()
            recorded = head if head and inner.resolve(head, "tree") == now else now
        elif path.is_dir() and any(path.iterdir()):
            recorded = hashlib.sha256(dir_hash(path).encode()).hexdigest()[: len(recorded)]
        return b"%b %b\t%b\0" % (_GITLINK, recorded.encode(), name)


_NAME_CHANGES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")


@contextmanager
def staged(repository: Repository, trees: Path | None = None, *, keep: bool = False) -> Iterator[Staging]:
    with tempfile.TemporaryDirectory(prefix="attest-") as scratch:
        yield Staging(repository, Path(scratch), trees, keep)


def _object_stores(write_to: Path, read_from: Sequence[Path]) -> dict[str, str]:
    quoted = (
        '"{}"'.format(str(each).replace("\\", "\\\\").replace('"', '\\"')) for each in read_from if each != write_to
    )
    return {"GIT_OBJECT_DIRECTORY": str(write_to), "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)}


def _records(listing: bytes, mode: bytes) -> list[bytes]:
    return [each[2:] for each in listing.split(b"\0") if each.startswith(mode, 2)] if b" %b " % mode in listing else []
