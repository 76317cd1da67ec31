"""The checkouts of one git repository: the main one, and those that `git worktree add` linked to it.

They are read from git's own files, since every hook event asks, and starting git would be much of its time.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Git's name for a linked worktree is never empty.
MAIN = ""
_MAX_PATH_BYTES = 8192


class Checkout(NamedTuple):
    """A working tree that starts at `top`. Its `name` is git's own for it, or MAIN, and stays if it is moved."""

    name: str
    top: Path


def checkouts_of(top: Path) -> list[Checkout]:
    """Lists the checkouts that are on disk of the repository that has one at `top`. The main one comes first."""
    record = record_of(top)
    git_directory = top / ".git" if record is None else record.parents[1]
    has_main = git_directory.name == ".git"
    checkouts = [Checkout(MAIN, git_directory.parent)] if has_main else []
    with suppress(OSError):
        for other_record in sorted((git_directory / "worktrees").iterdir()):
            link = _path_in(other_record / "gitdir")
            if link is not None and record_of(link.parent) == other_record.resolve():
                checkouts.append(Checkout(other_record.name, link.parent))
    return checkouts


def checkout_name(top: Path) -> str:
    """Returns the name of the checkout at `top`."""
    record = record_of(top)
    return MAIN if record is None else record.name


def checkout_holding(path: Path, top: Path) -> Checkout | None:
    """Returns the innermost checkout that an absolute path lies in, of the repository that has one at `top`."""
    holders = [checkout for checkout in checkouts_of(top) if path.is_relative_to(checkout.top)]
    return max(holders, key=lambda checkout: len(checkout.top.parts), default=None)


def checkouts_inside(top: Path) -> list[Path]:
    """Lists the tops of the repository's other checkouts that lie inside this one."""
    return [checkout.top for checkout in checkouts_of(top) if top in checkout.top.parents]


def main_checkout_of(top: Path) -> Path | None:
    """Returns the main checkout's top, if `top` is a linked worktree of a repository that is not bare."""
    record = record_of(top)
    if record is None or record.parents[1].name != ".git":
        return None
    return record.parents[2]


def record_of(top: Path) -> Path | None:
    """Returns the folder in which git keeps its record of the linked worktree at `top`, or None if it is none.

    The two must name each other. So a copied or unpacked `.git` file does not join someone's repository.
    """
    record = _path_in(top / ".git", prefix="gitdir: ")
    if record is None or record.parent.name != "worktrees":
        return None
    return record if _path_in(record / "gitdir") == top.resolve() / ".git" else None


def _path_in(file: Path, prefix: str = "") -> Path | None:
    """Returns the real path that one of git's small files holds, or None if it holds none."""
    try:
        # Whoever is being judged can put a pipe here, which would otherwise be waited on for ever.
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
        try:
            text = os.fsdecode(os.read(descriptor, _MAX_PATH_BYTES)).rstrip("\r\n")
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if not text or not text.startswith(prefix) or "\0" in text:
        return None
    return Path(os.path.realpath(file.parent / text.removeprefix(prefix)))
