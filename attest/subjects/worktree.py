"""The tree that work happens in: a git working tree, or else a plain directory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from attest.errors import AttestError
from attest.model.statements.subject import DIR_HASH, GIT_TREE, Subject
from attest.subjects import dirhash
from attest.subjects.git import Repository, exact_pattern, printable_paths
from attest.wire.text import valid_unicode

if TYPE_CHECKING:
    from attest.subjects.staging import Staging


class Watch(Protocol):
    """A tree's fingerprint, held while a command runs in it.

    `subject` is the fingerprint. `absent` lists the files that it covers, but that a sparse checkout leaves out,
    and `missing_submodules` the submodules that are not checked out. `staging` has its git objects, and is None
    outside git.
    """

    subject: Subject
    staging: "Staging | None"
    absent: list[str]
    missing_submodules: list[str]

    def files(self) -> list[str]:
        """Lists the files that `subject` covers, also inside submodules. After `changed`, new ones may be listed."""

    def forget(self, reports: Sequence[Path]) -> list[str]:
        """Has git ignore the untracked ones of `reports`, takes them out of `subject`, and returns their paths."""

    def copy_to(self, destination: Path) -> None:
        """Writes exactly the files that `subject` covers to `destination`."""

    def changed(self) -> list[str]:
        """Looks at the tree again, and lists the files that differ from `subject`."""

    def listing(self) -> dict[str, str]:
        """Returns, for each file that `subject` covers, a text that changes when the file does."""

    def uncommitted(self) -> list[str]:
        """Lists the files in which `subject` differs from HEAD. Without a commit, that is all of them."""


class WorkTree:
    """The tree that holds `directory`: the whole of its git repository, or else the directory itself.

    `workspace` is the `.attest` directory, if this is a workspace's own tree. A dirHash leaves it out.
    """

    def __init__(self, directory: Path, workspace: Path | None = None) -> None:
        repository = Repository.containing(directory)
        # Nothing in an ignored directory is part of the repository's tree, so no edit there would change it.
        if workspace and repository and repository.top != directory and repository.ignores(directory):
            repository = None
        self.repository = repository
        self.top = repository.top if repository else directory
        self._workspace = workspace

    @property
    def name(self) -> str:
        """The name of the top directory, which is the name of the tree as a subject."""
        return valid_unicode(self.top.name) or "/"

    @property
    def may_keep_caches(self) -> bool:
        """True if the workspace has the `.gitignore` that hides its files from git.

        A bare directory that a job made for its report has none. Git would see a cache there, and the tree would
        change.
        """
        return self._workspace is not None and (self._workspace / ".gitignore").exists()

    @property
    def _trees(self) -> Path | None:
        """The object store that keeps the listings of earlier fingerprints, if there may be one."""
        return self._workspace / "trees" if self._workspace and self.may_keep_caches else None

    def fingerprint(self, *, keep: bool = True) -> Subject:
        """Returns the tree as a subject, as it is at this moment. `keep` stores its listing, for `changed_between`."""
        with self.watch(keep=keep) as watch:
            return watch.subject

    def fingerprint_of(self, directory: Path) -> Subject:
        """Returns a directory of this tree as a subject. One that git ignores has no tree id, and gets a dirHash."""
        if directory == self.top:
            return self.fingerprint(keep=False)
        relative = str(directory.relative_to(self.top))
        if self.repository is not None:
            with self.staged(keep=False) as staging:
                tree_id = staging.subtree(staging.refresh(), relative)
            if tree_id is not None:
                return Subject(valid_unicode(relative), {GIT_TREE: tree_id})
        return Subject(valid_unicode(relative), {DIR_HASH: dirhash.dir_hash(directory, self._skipped)})

    @contextmanager
    def staged(self, *, keep: bool = True) -> Iterator["Staging"]:
        """Yields a scratch index for this tree, which must be a git repository. `keep` is as for `fingerprint`."""
        from attest.subjects.staging import staged

        assert self.repository is not None
        with staged(self.repository, self._trees, keep=keep) as staging:
            yield staging

    @contextmanager
    def watch(self, *, keep: bool = True) -> Iterator[Watch]:
        """Fingerprints the tree, and yields a `Watch` on it. `keep` is as for `fingerprint`."""
        if self.repository is None:
            yield _DirectoryWatch(self.top, self.name, self._skipped)
        else:
            with self.staged(keep=keep) as staging:
                yield _GitWatch(self, staging)

    def head(self) -> str | None:
        """Returns the id of HEAD's commit, or None outside git and before the first commit."""
        return self.repository.head() if self.repository else None

    def head_tree(self) -> Subject | None:
        """Returns the tree of HEAD's commit as a subject, or None if there is no such commit."""
        head = self.head()
        if self.repository is None or head is None:
            return None
        return Subject(self.name, {GIT_TREE: self.repository.resolve(head, "tree")})

    def changed_between(self, old: Subject, new: Subject) -> list[str] | None:
        """Lists the files that differ between two fingerprints, or returns None if their listings are not at hand."""
        if self.repository is None or self._trees is None:
            return None
        if old.algorithm != GIT_TREE or new.algorithm != GIT_TREE:
            return None
        try:
            with self.staged(keep=False) as staging:
                staging.refresh()
                return staging.changed(old.hex, new.hex)
        except AttestError:
            return None

    def exclude(self, files: Sequence[Path]) -> list[str]:
        """Has git ignore those of `files` that it neither tracks nor ignores, and returns them."""
        if self.repository is None:
            return []
        # Only the directory is resolved: git tracks a symbolic link itself, and not what it points to.
        untracked = self.repository.untracked([file.parent.resolve() / file.name for file in files])
        self.repository.exclude([exact_pattern(path) for path in untracked])
        return untracked

    @property
    def _skipped(self) -> list[Path]:
        return [self._workspace] if self._workspace else []


class _GitWatch:
    """The `Watch` of a git working tree."""

    def __init__(self, tree: WorkTree, staging: "Staging") -> None:
        self._tree = tree
        self._staging = staging
        self.staging: Staging | None = staging
        self.subject = Subject(tree.name, {GIT_TREE: staging.refresh()})
        self.absent = staging.absent
        self.missing_submodules = staging.missing_submodules

    def files(self) -> list[str]:
        return self._staging.files()

    def copy_to(self, destination: Path) -> None:
        from attest.subjects.copying import copy_tree

        copy_tree(self._staging, self.subject.hex, destination)

    def forget(self, reports: Sequence[Path]) -> list[str]:
        excluded = self._tree.exclude(reports)
        if excluded:
            # An earlier run may have left the same report, which would tie the evidence to a tree that is gone.
            self.subject = Subject(self._tree.name, {GIT_TREE: self._staging.without(excluded)})
        return excluded

    def changed(self) -> list[str]:
        return self._staging.changed(self.subject.hex, self._staging.refresh())

    def listing(self) -> dict[str, str]:
        self._staging.check_tree(self.subject.hex)
        listing = {}
        for record in printable_paths(self._staging.git("ls-tree", "-r", "-z", self.subject.hex)):
            mode_and_id, _, path = record.partition("\t")
            listing[path] = mode_and_id
        return listing

    def uncommitted(self) -> list[str]:
        head = self._tree.head_tree()
        if head is None:
            return list(self.listing())
        return self._staging.changed(head.hex, self.subject.hex)


class _DirectoryWatch:
    """The `Watch` of a plain directory, which has no ignore rules and no commits."""

    def __init__(self, directory: Path, name: str, skipped: list[Path]) -> None:
        self._directory = directory
        self._skipped = skipped
        self._before = dirhash.list_files(directory, skipped)
        self.subject = Subject(name, {DIR_HASH: dirhash.hash_listing(self._before)})
        self.staging: Staging | None = None
        self.absent: list[str] = []
        self.missing_submodules: list[str] = []

    def files(self) -> list[str]:
        return list(self._before)

    def copy_to(self, destination: Path) -> None:
        from attest.subjects.copying import copy_listing

        copy_listing(self._directory, self._before, destination)

    def forget(self, reports: Sequence[Path]) -> list[str]:
        return []

    def changed(self) -> list[str]:
        after = dirhash.list_files(self._directory, self._skipped)
        in_only_one = self._before.items() ^ after.items()
        return sorted({valid_unicode(path) for path, _ in in_only_one})

    def listing(self) -> dict[str, str]:
        return {valid_unicode(path): digest for path, digest in self._before.items()}

    def uncommitted(self) -> list[str]:
        return list(self.listing())
