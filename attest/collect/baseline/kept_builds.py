"""Lets the baselines of one working tree use what its earlier baselines compiled.

Go's and Cargo's caches go by the source's path, so a copy at a new path would be compiled from nothing each time. Here
every copy is written anew at the same path. Its files are then newer than any build, so Cargo builds all the tree's own
crates again, and saves only on dependencies and by incremental compilation. The working tree's `target` is never used.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attest.confinement import confinement_in_force
from attest.subjects.scratch import scratch_directory

_MANIFESTS = ("Cargo.toml", "go.mod", "go.work")
# Cargo checks these against the source. A finished program beside them may be one that the source no longer has.
_INTERMEDIATE = (".fingerprint", "build", "deps", "incremental")


class CopyPlace:
    """Where a copy is to be written. `builds` is the folder that keeps what Cargo compiled there, if any."""

    def __init__(self, folder: Path, top: Path, builds: Path | None = None) -> None:
        self.copy = folder / "work" / (top.name or "tree")
        self._builds = builds

    @contextmanager
    def earlier_builds(self, cwd: Path, files: Sequence[str]) -> Iterator[None]:
        """Lends the kept builds to the `target` in a folder of the copy. A run that is cut short keeps none."""
        target = cwd / "target"
        # Cargo never looks whether a vendored crate has changed.
        has_vendored = any(path.endswith("/.cargo-checksum.json") for path in files)
        if self._builds is None or has_vendored or os.path.lexists(target):
            yield
            return
        builds = self._builds / _short_digest(cwd)
        _move_intermediate(builds, target)
        yield
        shutil.rmtree(builds, ignore_errors=True)
        _move_intermediate(target, builds)


@contextmanager
def place_for_copy(top: Path, cwd: Path, *, may_reuse: bool) -> Iterator[CopyPlace]:
    """Yields this tree's lasting place if `cwd` is a Cargo or Go project and the place is free, or else a new one."""
    with ExitStack() as stack:
        folder = _take_lasting_folder(top, stack) if may_reuse and _has_manifest(cwd) else None
        if folder is None:
            yield CopyPlace(stack.enter_context(scratch_directory(top)), top)
        else:
            stack.callback(shutil.rmtree, folder / "work", ignore_errors=True)
            yield CopyPlace(folder, top, folder / "builds")


def _take_lasting_folder(top: Path, stack: ExitStack) -> Path | None:
    """Returns the tree's folder in the user's cache, locked and with no copy in it, or None if it cannot be had."""
    cache = _cache_folder()
    # A manifest further up would take the copy for a part of its own workspace.
    if cache.is_relative_to(top) or any(map(_has_manifest, cache.parents)):
        return None
    folder = cache / _short_digest(top)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stack.enter_context(_locked_now(folder))
        if not (folder / "tree").is_symlink():
            (folder / "tree").symlink_to(top)
        if (folder / "work").exists():
            shutil.rmtree(folder / "work")
    except OSError:
        return None
    _forget_deleted_trees(cache)
    return folder


def _cache_folder() -> Path:
    """A supervisor keeps builds only while it lives, since its agent can write to the user's cache."""
    confinement = confinement_in_force()
    if confinement is not None:
        return confinement.scratch / "baselines"
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "attest", "baselines").resolve()


def _forget_deleted_trees(cache: Path) -> None:
    for folder in list(cache.glob("*")):
        with suppress(OSError):
            if (folder / "tree").is_symlink() and not (folder / "tree").exists():
                with _locked_now(folder):
                    shutil.rmtree(folder)


@contextmanager
def _locked_now(folder: Path) -> Iterator[None]:
    """Raises OSError if another process has the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _move_intermediate(source: Path, destination: Path) -> None:
    """Moves each profile's intermediate files. It follows no link, which could lead to the working tree's."""
    for name in _INTERMEDIATE:
        for path in list(source.glob(f"*/{name}")):
            moved = destination / path.relative_to(source)
            # What cannot be moved is compiled again.
            with suppress(OSError):
                if os.path.realpath(path) == str(path):
                    moved.parent.mkdir(parents=True, exist_ok=True)
                    path.rename(moved)


def _has_manifest(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in _MANIFESTS)


def _short_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
