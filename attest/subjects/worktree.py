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
    """A tree's fingerprint, held while a command runs in it."""

    subject: Subject
    absent: list[str]

    def forget(self, reports: Sequence[Path]) -> list[str]:
        """Takes untracked reports out of the tree, now and from here on. Returns what git now ignores."""

    def copy_to(self, destination: Path) -> None:
        """Writes exactly the files that `subject` covers."""

    def changed(self) -> list[str]:
        """The files that differ from `subject` by now."""

    def listing(self) -> dict[str, str]:
        """For each file that `subject` covers, a text that changes with it."""

    def uncommitted(self) -> list[str]:
        """The files of `subject` that HEAD lacks, or has otherwise."""


class WorkTree:
    def __init__(self, directory: Path, workspace: Path | None = None) -> None:
        self.repository = Repository.containing(directory)
        # Nothing in an ignored directory is part of the repository's tree, so no edit there would change it.
        if workspace and self.repository and self.repository.top != directory and self.repository.ignores(directory):
            self.repository = None
        self.top = self.repository.top if self.repository else directory
        self._workspace = workspace

    @property
    def name(self) -> str:
        return valid_unicode(self.top.name) or "/"

    @property
    def may_keep_caches(self) -> bool:
        """Not in a bare directory that a job made for its report: git would see them, and the tree would change."""
        return self._workspace is not None and (self._workspace / ".gitignore").exists()

    @property
    def _trees(self) -> Path | None:
        return self._workspace / "trees" if self._workspace and self.may_keep_caches else None

    def fingerprint(self, *, keep: bool = True) -> Subject:
        """`keep` stores the tree's listing, for `changed_between`."""
        with self.watch(keep=keep) as watch:
            return watch.subject

    def fingerprint_of(self, directory: Path) -> Subject:
        """A directory inside this tree. One that git ignores has no tree id, and gets a dirHash."""
        if directory == self.top:
            return self.fingerprint(keep=False)
        relative = str(directory.relative_to(self.top))
        if self.repository is not None:
            with self.staged(keep=False) as staging:
                found = staging.subtree(staging.refresh(), relative)
            if found is not None:
                return Subject(valid_unicode(relative), {GIT_TREE: found})
        return Subject(valid_unicode(relative), {DIR_HASH: dirhash.dir_hash(directory, self._skipped)})

    @contextmanager
    def staged(self, *, keep: bool = True) -> Iterator["Staging"]:
        from attest.subjects.staging import staged

        assert self.repository is not None
        with staged(self.repository, self._trees, keep=keep) as staging:
            yield staging

    @contextmanager
    def watch(self, *, keep: bool = True) -> Iterator[Watch]:
        if self.repository is None:
            yield _DirectoryWatch(self.top, self.name, self._skipped)
        else:
            with self.staged(keep=keep) as staging:
                yield _GitWatch(self, staging)

    def head(self) -> str | None:
        return self.repository.head() if self.repository else None

    def head_tree(self) -> Subject | None:
        head = self.head()
        if self.repository is None or head is None:
            return None
        return Subject(self.name, {GIT_TREE: self.repository.resolve(head, "tree")})

    def changed_between(self, old: Subject, new: Subject) -> list[str] | None:
        """None if that is not known."""
        if self.repository is None or self._trees is None or {old.algorithm, new.algorithm} != {GIT_TREE}:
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
        untracked = self.repository.untracked([each.parent.resolve() / each.name for each in files])
        self.repository.exclude([exact_pattern(each) for each in untracked])
        return untracked

    @property
    def _skipped(self) -> list[Path]:
        return [self._workspace] if self._workspace else []


class _GitWatch:
    def __init__(self, tree: WorkTree, staging: "Staging") -> None:
        self._tree = tree
        self._staging = staging
        self.subject = Subject(tree.name, {GIT_TREE: staging.refresh()})
        self.absent = staging.absent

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
        records = printable_paths(self._staging.git("ls-tree", "-r", "-z", self.subject.hex))
        return {path: state for state, _, path in (each.partition("\t") for each in records)}

    def uncommitted(self) -> list[str]:
        head = self._tree.head_tree()
        return self._staging.changed(head.hex, self.subject.hex) if head else list(self.listing())


class _DirectoryWatch:
    def __init__(self, directory: Path, name: str, skipped: list[Path]) -> None:
        self._directory = directory
        self._skipped = skipped
        self._before = dirhash.list_files(directory, skipped)
        self.subject = Subject(name, {DIR_HASH: dirhash.hash_listing(self._before)})
        self.absent: list[str] = []

    def copy_to(self, destination: Path) -> None:
        from attest.subjects.copying import copy_listing

        copy_listing(self._directory, self._before, destination)

    def forget(self, reports: Sequence[Path]) -> list[str]:
        return []

    def changed(self) -> list[str]:
        after = dirhash.list_files(self._directory, self._skipped)
        return sorted({valid_unicode(path) for path, _ in self._before.items() ^ after.items()})

    def listing(self) -> dict[str, str]:
        return {valid_unicode(path): digest for path, digest in self._before.items()}

    def uncommitted(self) -> list[str]:
        return list(self.listing())
