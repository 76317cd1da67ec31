"""The tree that committing everything now would give, worked out without writing to the repository.

Git does the hashing. It is pointed at a copy of the user's index and at a scratch object store, and runs `add --all`
and `write-tree` there. Two kinds of edit that a commit would miss are then brought in: those to files that git was told
not to look at, and those inside a submodule.
"""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from attest.confinement import confinement_in_force
from attest.errors import AttestError
from attest.files import draft_beside
from attest.subjects.checkouts import checkouts_inside
from attest.subjects.dirhash import hash_listing, list_files
from attest.subjects.git import Repository, object_id_of, printable_paths
from attest.subjects.scratch import scratch_directory
from attest.subjects.true_content import LINK_MODE, Misstated, misstated_files
from attest.wire.text import valid_unicode

_SUBMODULE_MODE = b"160000"
_LIST_CHANGED_NAMES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")

# The tags of `git ls-files -v`. A tag is in lower case if the file is marked assume-unchanged.
_UNMARKED_TAG = b"H"
_SKIP_WORKTREE_TAGS = (b"S", b"s")


class _IndexEntry(NamedTuple):
    """One record of `git ls-files -v --stage`. `info` is `MODE ID STAGE<tab>PATH`, as `update-index` takes it back."""

    tag: bytes
    info: bytes

    @property
    def object_id(self) -> str:
        _, object_id, _ = self.info.split(b" ", 2)
        return object_id.decode()

    @property
    def path(self) -> bytes:
        _, _, path = self.info.partition(b"\t")
        return path


class _WrittenTree(NamedTuple):
    """A tree's id, and the bytes of the index that it was written from."""

    id: str
    index_content: bytes


class _Submodule(NamedTuple):
    """What stands for a submodule in the tree, and the state of its checkout. Paths start at the submodule."""

    object_id: str
    files: Sequence[str] = ()
    absent: Sequence[str] = ()
    # The submodules that are not checked out, where "." is this one.
    missing: Sequence[str] = ()


class Staging:
    """A scratch index and object store for one repository. `staged` makes one, and removes it afterwards.

    Git also reads objects from `trees`. With `keep`, it writes the directory listings there, so that a later command
    can say which files differ between two fingerprints. Content goes there only by `keep_content`.
    """

    def __init__(self, repository: Repository, scratch: Path, trees: Path | None, keep: bool) -> None:
        self.repository = repository
        self._scratch = scratch
        self._own_absent: list[str] = []
        self._listing = b""
        self._submodules: dict[str, _Submodule] = {}
        self._index = scratch / "index"
        self._scratch_store = scratch / "objects"
        self._tree_store = trees if trees and keep and _is_writable(trees) else self._scratch_store
        self._scratch_store.mkdir(exist_ok=True)
        self._tree_store.mkdir(exist_ok=True)
        self._readable_stores = [self._scratch_store]
        if trees and trees.is_dir():
            self._readable_stores.append(trees)
        self._readable_stores.append(repository.objects)
        if repository.index_file.exists():
            _copy_index(repository.index_file, self._index)
        self._last_written: _WrittenTree | None = None
        self._marks_are_cleared = False
        self._checked_trees: set[str] = set()

    @property
    def absent(self) -> list[str]:
        """The files that are in the tree, but left out of a sparse checkout."""
        nested = [f"{path}/{name}" for path, submodule in self._submodules.items() for name in submodule.absent]
        return [*self._own_absent, *map(valid_unicode, nested)]

    @property
    def missing_submodules(self) -> list[str]:
        """The submodules, at any depth, that are in the tree but not checked out."""
        names = [f"{path}/{name}" for path, submodule in self._submodules.items() for name in submodule.missing]
        return [valid_unicode(os.path.normpath(name)) for name in names]

    def files(self) -> list[str]:
        """Lists the files of the tree at the last `refresh`, with those of its submodules."""
        records = os.fsdecode(self._listing).split("\0")
        paths = [record.partition("\t")[2] for record in records if record]
        nested = [f"{path}/{name}" for path, submodule in self._submodules.items() for name in submodule.files]
        return [path for path in paths if path not in self._submodules] + nested

    @contextmanager
    def nested(self, top: Path) -> Iterator["Staging"]:
        """Yields a `Staging` for the submodule at `top`. Its scratch files lie among this one's."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            yield Staging(Repository(top), Path(scratch), None, keep=False)

    def git(self, *arguments: str, stdin: bytes = b"", write_to: Path | None = None) -> bytes:
        """Runs git on the scratch index, and returns its output. New objects go to `write_to`, or else to scratch."""
        env = self.environment(write_to)
        return self.repository.git("-c", "core.sparseCheckout=false", *arguments, env=env, stdin=stdin)

    def environment(self, write_to: Path | None = None) -> dict[str, str]:
        """Returns the variables that point git at the scratch index and at the object stores."""
        own_store = write_to or self._scratch_store
        other_stores = [_quote_for_git(store) for store in self._readable_stores if store != own_store]
        return {
            "GIT_INDEX_FILE": str(self._index),
            "GIT_OBJECT_DIRECTORY": str(own_store),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(other_stores),
        }

    def refresh(self) -> str:
        """Stages every file as it is at this moment, and returns the tree's id."""
        self.git("add", "--all")
        self._leave_out_worktrees()
        if self._last_written is not None and self._last_written.index_content == self._index_content():
            return self._last_written.id
        listing = self.git("ls-files", "-z", "-v", "--stage")
        if not self._marks_are_cleared:
            self._marks_are_cleared = True
            if _has_marked_entries(listing):
                self._clear_marks(listing)
                return self.refresh()

        self._listing = listing
        submodules = _submodule_entries(listing)
        self._submodules = {os.fsdecode(entry.path): self._look_into(entry) for entry in submodules}
        if submodules:
            self._enter_in_index([self._submodule_info(entry) for entry in submodules])
        tree = self._write_tree()
        # The index says nothing of an edit inside a submodule, so with one the tree is worked out every time.
        # Nor does a supervisor take the index's word that nothing has changed.
        is_index_enough = not submodules and confinement_in_force() is None
        self._last_written = _WrittenTree(tree, self._index_content()) if is_index_enough else None
        return tree

    def keep_content(self) -> None:
        """Copies the files that `refresh` found, and that the repository lacks, to where the listings are kept."""
        if self._tree_store != self._scratch_store:
            shutil.copytree(self._scratch_store, self._tree_store, dirs_exist_ok=True, copy_function=_copy_object)

    def without(self, paths: Sequence[str]) -> str:
        """Takes `paths` out of the scratch index, and returns the id of the tree that is left."""
        names = b"\0".join(os.fsencode(path) for path in paths) + b"\0"
        self.git("update-index", "-z", "--force-remove", "--stdin", stdin=names)
        return self._write_tree()

    def has_files_of(self, tree: str) -> bool:
        """True if a tree and every file in it are in one of the object stores."""
        return self.repository.try_git("rev-list", "--objects", "--quiet", tree, env=self.environment()).returncode == 0

    def subtree(self, tree: str, directory: str) -> str | None:
        """Returns the id of a directory inside `tree`, or None if the tree has no such directory."""
        self.check_tree(tree)
        query = os.fsencode(f"{tree}:{directory}\n")
        reply = self.git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=query)
        kind, _, object_id = reply.decode(errors="replace").strip().partition(" ")
        return object_id if kind == "tree" else None

    def changed(self, old: str, new: str) -> list[str]:
        """Lists the paths that differ between two trees."""
        if old == new:
            return []
        self.check_tree(old)
        self.check_tree(new)
        return printable_paths(self.git(*_LIST_CHANGED_NAMES, old, new))

    def check_tree(self, tree: str) -> None:
        """Raises `wrong-tree` unless each stored directory listing in a tree has the id that it is stored under.

        Call it before reading a tree's contents. Git does not hash what it reads, so a listing that was edited in the
        workspace or in `.git` could otherwise pass one tree's files off as another's.
        """
        if tree in self._checked_trees:
            return
        records = self.git("ls-tree", "-r", "-d", "-z", tree).split(b"\0")
        directories = [record.split(None, 3) for record in records if record]
        # `tree` may be a commit's id, so the top listing is asked for by name.
        names = [f"{tree}^{{tree}}".encode(), *(fields[2] for fields in directories if fields[1] == b"tree")]
        # Each reply is a line `ID TYPE SIZE`, the content, and a line break.
        replies = io.BytesIO(self.git("cat-file", "--batch", stdin=b"\n".join(names) + b"\n"))
        for _ in names:
            object_id, _kind, size = replies.readline().decode().split()
            content = replies.read(int(size))
            replies.read(1)
            if object_id_of("tree", len(content), [content], like=object_id) != object_id:
                hint = "remove the workspace's trees/, which is only a cache; if that does not help, run `git fsck`"
                raise AttestError("wrong-tree", f"the stored git tree {object_id} has been altered", hint)
        self._checked_trees.add(tree)

    def _leave_out_worktrees(self) -> None:
        """Takes out the repository's own worktrees, which git adds like submodules. Each is a tree by itself.

        One that the user has staged stays, since it would be in their commit.
        """
        top = self.repository.top
        nested = [os.fsencode(path.relative_to(top)) for path in checkouts_inside(top)]
        if not nested:
            return
        pathspecs = [f":(literal){os.fsdecode(path)}" for path in nested]
        tracked = self.repository.git("ls-files", "-z", "--", *pathspecs).split(b"\0")
        untracked = b"".join(path + b"\0" for path in nested if path not in tracked)
        self.git("update-index", "-z", "--force-remove", "--stdin", stdin=untracked)

    def _write_tree(self) -> str:
        tree = self._write_index_as_tree()
        return tree if confinement_in_force() is None else self._with_true_content(tree)

    def _write_index_as_tree(self) -> str:
        return self.git("write-tree", write_to=self._tree_store).decode().strip()

    def _with_true_content(self, tree: str) -> str:
        """Returns the tree with each file as it is on disk, whatever a filter or the index made git believe."""
        blobs = self._blobs_of(tree)
        absent = set(self._own_absent)
        misstated = [
            file
            for file in misstated_files(self.repository.top, blobs)
            if file.mode is not None or valid_unicode(os.fsdecode(file.name)) not in absent
        ]
        if not misstated:
            return tree
        no_object = b"0" * len(tree)
        infos = [b"0 %b\t%b" % (no_object, file.name) for file in misstated]
        for file in misstated:
            del blobs[file.name]
        for name, (mode, object_id) in self._store_unfiltered(misstated).items():
            blobs[name] = (mode, object_id)
            infos.append(b"%b %b\t%b" % (mode, object_id.encode(), name))
        self._enter_in_index(infos)
        # Git may run a filter whenever it writes the index, and a filter can write to the index too.
        tree = self._write_index_as_tree()
        if self._blobs_of(tree) != blobs:
            hint = "remove the filters from git's configuration"
            raise AttestError("wrong-tree", f"git will not store the files of {self.repository.top} as they are", hint)
        return tree

    def _blobs_of(self, tree: str) -> dict[bytes, tuple[bytes, str]]:
        """Returns the mode and the id of each file and link in a tree, by its name."""
        self.check_tree(tree)
        blobs = {}
        for record in filter(None, self.git("ls-tree", "-r", "-z", tree).split(b"\0")):
            fields, _, name = record.partition(b"\t")
            mode, kind, object_id = fields.split()
            if kind == b"blob":
                blobs[name] = (mode, object_id.decode())
        return blobs

    def _store_unfiltered(self, files: Sequence[Misstated]) -> dict[bytes, tuple[bytes, str]]:
        """Stores those of the files that exist, byte for byte, and returns the mode and the id of each."""
        store = ("hash-object", "-w", "--no-filters")
        regular = {file.name: file.mode for file in files if file.mode is not None and file.mode != LINK_MODE}
        quoted = b"".join(os.fsencode(_quote_for_git(Path(os.fsdecode(name)))) + b"\n" for name in regular)
        object_ids = self.git(*store, "--stdin-paths", stdin=quoted).decode().split()
        stored = dict(zip(regular, zip(regular.values(), object_ids, strict=True), strict=True))
        for file in files:
            if file.mode == LINK_MODE:
                target = os.fsencode(os.readlink(self.repository.top / os.fsdecode(file.name)))
                stored[file.name] = (LINK_MODE, self.git(*store, "--stdin", stdin=target).decode().strip())
        return stored

    def _index_content(self) -> bytes:
        return self._index.read_bytes() if self._index.exists() else b""

    def _enter_in_index(self, infos: Sequence[bytes]) -> None:
        self.git("update-index", "-z", "--index-info", stdin=b"".join(info + b"\0" for info in infos))

    def _clear_marks(self, listing: bytes) -> None:
        """Makes git look at the files marked assume-unchanged or skip-worktree. An edit there is still an edit."""
        marked = [entry for entry in _entries(listing) if entry.tag != _UNMARKED_TAG]
        skipped = [entry for entry in marked if entry.tag in _SKIP_WORKTREE_TAGS]
        if skipped and self._is_sparse():
            # In a sparse checkout, an absent file is not a deleted one, so it keeps its mark.
            absent = [entry for entry in skipped if not os.path.lexists(self._file_of(entry))]
            self._own_absent = printable_paths(b"\0".join(entry.path for entry in absent))
            keep_marked = set(absent)
            marked = [entry for entry in marked if entry not in keep_marked]
        # Entered anew, they lose their marks, and the size and time by which git would take them to be unchanged.
        self._enter_in_index([entry.info for entry in marked])

    def _is_sparse(self) -> bool:
        return self.repository.try_git("config", "--bool", "core.sparseCheckout").stdout.strip() == b"true"

    def _file_of(self, entry: _IndexEntry) -> Path:
        return self.repository.top / os.fsdecode(entry.path)

    def _submodule_info(self, entry: _IndexEntry) -> bytes:
        object_id = self._submodules[os.fsdecode(entry.path)].object_id
        return b"%b %b\t%b" % (_SUBMODULE_MODE, object_id.encode(), entry.path)

    def _look_into(self, entry: _IndexEntry) -> _Submodule:
        """Describes a submodule. Its commit stands for it, or a digest of its files if they were edited.

        A commit would not record edits inside a submodule.
        """
        path = self._file_of(entry)
        if (path / ".git").exists():
            with self.nested(path) as staging:
                tree = staging.refresh()
            head = staging.repository.head()
            object_id = head if head and staging.repository.resolve(head, "tree") == tree else tree
            return _Submodule(object_id, staging.files(), staging.absent, staging.missing_submodules)
        if path.is_dir() and any(path.iterdir()):
            # It holds files, but no repository. The digest is cut to the length of an object id.
            listing = list_files(path)
            digest = hashlib.sha256(hash_listing(listing).encode()).hexdigest()
            return _Submodule(digest[: len(entry.object_id)], list(listing))
        return _Submodule(entry.object_id, missing=["."])


@contextmanager
def staged(repository: Repository, trees: Path | None = None, *, keep: bool = False) -> Iterator[Staging]:
    """Yields a `Staging` in a temporary directory. Nothing is staged in it until `refresh` is called."""
    with scratch_directory(repository.top) as scratch:
        yield Staging(repository, scratch, trees, keep)


def _copy_index(source: Path, destination: Path) -> None:
    """The copy keeps the index's time, by which git tells a file that changed in the second it was staged."""
    confinement = confinement_in_force()
    if confinement is None:
        shutil.copy2(source, destination)
        return
    # Filters can read the copy, and the index may be a link to a key.
    with confinement.open_in_sight(source) as index:
        status = os.fstat(index.fileno())
        destination.write_bytes(index.read())
    os.utime(destination, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_writable(store: Path) -> bool:
    """False in a read-only workspace, which must do without its cache of listings."""
    return os.access(store if store.exists() else store.parent, os.W_OK)


def _entries(listing: bytes) -> Iterator[_IndexEntry]:
    for record in listing.split(b"\0"):
        if record:
            tag, _, info = record.partition(b" ")
            yield _IndexEntry(tag, info)


def _has_marked_entries(listing: bytes) -> bool:
    """Counts the records and the unmarked ones, which is much quicker than to parse a large index."""
    unmarked_count = (b"\0" + listing).count(b"\0%b " % _UNMARKED_TAG)
    return unmarked_count != listing.count(b"\0")


def _submodule_entries(listing: bytes) -> list[_IndexEntry]:
    # Most repositories have none, and one search spares parsing their whole index.
    if b" %b " % _SUBMODULE_MODE not in listing:
        return []
    return [entry for entry in _entries(listing) if entry.info.startswith(_SUBMODULE_MODE)]


def _quote_for_git(path: Path) -> str:
    """Quotes a path in C's style, so that a colon or a line break in it does not split a list for git."""
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _copy_object(source: str, destination: str) -> None:
    """An object that is there already has the same content, and git has made it read-only."""
    if not os.path.exists(destination):
        draft = draft_beside(Path(destination))
        shutil.copyfile(source, draft)
        os.replace(draft, destination)
