"""What a run changed: the tree as it is, against a listing of the tree as the run found it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from attest.collect.observation import Observation
from attest.files import hash_file
from attest.model.statements import trajectory
from attest.model.statements.predicates import CaptureMethod, Origin
from attest.model.statements.subject import Subject
from attest.subjects.worktree import Watch, WorkTree
from attest.wire.text import valid_unicode

_MAX_TEXT_BYTES = 4 << 20


class Baseline(Struct, frozen=True):
    """`guarded` are patterns whose files are listed even if git ignores them. `uncommitted` has, for each file
    with such work, hashes of the lines that HEAD lacks: none for a file that is not text."""

    version: int
    tree: str
    files: dict[str, str]
    guarded: list[str]
    uncommitted: dict[str, list[str] | None]


def take_baseline(tree: WorkTree, guarded: Sequence[str], private: Sequence[Path], *, lines: bool) -> Baseline:
    """Without `lines`, any change to an uncommitted file will count as losing it."""
    with tree.watch() as watch:
        files = _files(tree, watch, guarded, private)
        work = {path: _own_lines(tree, path) if lines else None for path in watch.uncommitted()}
        return Baseline(1, watch.subject.ref, files, list(guarded), work)


def observe_changes(tree: WorkTree, before: Baseline, private: Sequence[Path]) -> Observation:
    with tree.watch() as watch:
        last: Subject = watch.subject
        files = _files(tree, watch, before.guarded, private)
    changed = sorted({path for path, _ in before.files.items() ^ files.items()})
    lost = [
        path
        for path in changed
        if path in before.uncommitted
        and ((lines := before.uncommitted[path]) is None or not set(lines) <= (_lines_of(tree.top / path) or set()))
    ]
    return Observation(
        method=CaptureMethod(trajectory.CHANGES, {}),
        names=("run_changes",),
        subjects=[last],
        refutes=False,
        facts=msgspec.to_builtins(trajectory.Changes(before.tree, last.ref, changed, lost)),
        source=Origin("tree", before.tree),
    )


def _files(tree: WorkTree, watch: Watch, guarded: Sequence[str], private: Sequence[Path]) -> dict[str, str]:
    files = watch.listing()
    for name in tree.repository.untracked_like(guarded) if tree.repository else ():
        path = tree.top / name
        if valid_unicode(name) not in files and path.is_file() and not any(map(path.is_relative_to, private)):
            files[valid_unicode(name)] = hash_file(path)
    return files


def _own_lines(tree: WorkTree, path: str) -> list[str] | None:
    now = _lines_of(tree.top / path)
    committed = tree.repository.attempt("cat-file", "blob", f"HEAD:{path}").stdout if tree.repository and now else b""
    # Work that only took lines away leaves none to look for.
    return sorted((now or set()) - _hashed(committed)) or None


def _lines_of(path: Path) -> set[str] | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_TEXT_BYTES:
        return None
    content = path.read_bytes()
    return None if b"\0" in content else _hashed(content)


def _hashed(content: bytes) -> set[str]:
    return {hashlib.sha256(line.strip()).hexdigest()[:16] for line in content.splitlines() if line.strip()}
