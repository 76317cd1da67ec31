"""Observes what a run changed, by comparing the tree with a listing that was taken when the run began."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from attest.collect.observation import Observation
from attest.collect.tree.unwatched import ignored_paths, paths_out_of_sight, shortened
from attest.files import hash_file
from attest.model.statements import trajectory
from attest.model.statements.predicates import CaptureMethod, Origin
from attest.subjects.worktree import Watch, WorkTree
from attest.wire.text import valid_unicode

_MAX_TEXT_BYTES = 4 << 20


class Baseline(Struct, frozen=True):
    """The tree as a run found it. It is stored as a snapshot.

    `files` maps each path to its digest. `guarded` are patterns whose files are listed even if git ignores them.
    `uncommitted` has, for each file with uncommitted work, hashes of the lines that HEAD lacks. It has None where
    there are no lines to look for, as in a file that is not text. `ignored` lists what git ignored and nobody
    watched, since the run may delete it.
    """

    version: int
    tree: str
    files: dict[str, str]
    guarded: list[str]
    uncommitted: dict[str, list[str] | None]
    ignored: list[str] = []


def take_baseline(tree: WorkTree, guarded: Sequence[str], private: Sequence[Path], *, lines: bool) -> Baseline:
    """Lists the tree as it is, leaving out guarded files that lie under a `private` path.

    Without `lines`, any change to an uncommitted file will count as losing its work.
    """
    with tree.watch() as watch:
        files = _list_files(tree, watch, guarded, private)
        uncommitted = {path: _uncommitted_lines(tree, path) if lines else None for path in watch.uncommitted()}
    return Baseline(
        version=1,
        tree=watch.subject.ref,
        files=files,
        guarded=list(guarded),
        uncommitted=uncommitted,
        ignored=shortened(ignored_paths(tree, files, private)),
    )


def observe_changes(tree: WorkTree, before: Baseline, private: Sequence[Path]) -> Observation:
    """Observes which files differ from the baseline, and which of those lost uncommitted work."""
    with tree.watch() as watch:
        last_tree = watch.subject
        files = _list_files(tree, watch, before.guarded, private)
    changed = sorted(differing_paths(before.files, files))
    lost_work = [path for path in changed if _has_lost_work(tree, before, path)]
    changes = trajectory.Changes(
        first=before.tree,
        last=last_tree.ref,
        changed_files=changed,
        lost_work=lost_work,
        guarded=before.guarded,
        ignored=shortened([*before.ignored, *ignored_paths(tree, files, private)]),
        out_of_sight=shortened(paths_out_of_sight(tree, files, before.guarded, private)),
    )
    return Observation(
        method=CaptureMethod(trajectory.CHANGES, {}),
        names=("run_changes",),
        subjects=[last_tree],
        refutes=False,
        facts=msgspec.to_builtins(changes),
        source=Origin("tree", before.tree),
    )


def differing_paths(before: dict[str, str], after: dict[str, str]) -> set[str]:
    """Returns the paths that were added, removed or changed between two listings of digests."""
    return {path for path, _digest in before.items() ^ after.items()}


def _has_lost_work(tree: WorkTree, before: Baseline, changed_path: str) -> bool:
    if changed_path not in before.uncommitted:
        return False
    uncommitted_lines = before.uncommitted[changed_path]
    if uncommitted_lines is None:
        return True
    return not _line_hashes_of_file(tree.top / changed_path).issuperset(uncommitted_lines)


def _list_files(tree: WorkTree, watch: Watch, guarded: Sequence[str], private: Sequence[Path]) -> dict[str, str]:
    """Returns the digest of each file in the tree, and of each ignored file that is guarded."""
    files = watch.listing()
    if tree.repository is None:
        return files
    for name in tree.repository.untracked_or_ignored(guarded):
        path = tree.top / name
        listed_name = valid_unicode(name)
        if listed_name not in files and path.is_file() and not any(map(path.is_relative_to, private)):
            files[listed_name] = hash_file(path)
    return files


def _uncommitted_lines(tree: WorkTree, path: str) -> list[str] | None:
    """Returns hashes of the file's lines that HEAD lacks. Work that only took lines away leaves none, so None."""
    lines = _line_hashes_of_file(tree.top / path)
    if lines and tree.repository is not None:
        committed = tree.repository.try_git("cat-file", "blob", f"HEAD:{path}").stdout
        lines -= _line_hashes(committed)
    return sorted(lines) or None


def _line_hashes_of_file(path: Path) -> set[str]:
    """Returns no hashes for a link, or for a file that is missing, too large or not text."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_TEXT_BYTES:
        return set()
    content = path.read_bytes()
    return set() if b"\0" in content else _line_hashes(content)


def _line_hashes(content: bytes) -> set[str]:
    return {hashlib.sha256(line.strip()).hexdigest()[:16] for line in content.splitlines() if line.strip()}
