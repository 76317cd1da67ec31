"""Tells which files were written to between two moments, even if their content is the same again.

A second fingerprint would miss an edit that was undone in between, such as `git stash` and then `git stash pop`.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from attest.wire.text import valid_unicode


class _Status(NamedTuple):
    """What the file system says of a file."""

    content: tuple[int, int, int]  # inode, size and time of modification
    attributes: tuple[int, int]  # mode and number of links
    changed_ns: int


class Touches:
    """Remembers the status of some files, named from `top`, as it is when this is made."""

    def __init__(self, top: Path, names: Iterable[str]) -> None:
        self._top = os.fspath(top)
        self._before = {name: self._status(name) for name in names}

    def touched(self, known_to_differ: Iterable[str] = ()) -> list[str]:
        """Lists those of the files that were written to, replaced or deleted since, or are `known_to_differ`."""
        differing = set(known_to_differ)
        touched = []
        for name, before in self._before.items():
            if _was_written(before, self._status(name)) or (differing and valid_unicode(name) in differing):
                touched.append(valid_unicode(name))
        return sorted(touched)

    def _status(self, name: str) -> _Status | None:
        try:
            status = os.lstat(f"{self._top}/{name}")
        except OSError:
            return None
        content = (status.st_ino, status.st_size, status.st_mtime_ns)
        return _Status(content, (status.st_mode, status.st_nlink), status.st_ctime_ns)


def _was_written(before: _Status | None, after: _Status | None) -> bool:
    if before is None or after is None:
        return before != after
    if before.content != after.content:
        return True
    # A file that is put back by `mv` or `cp -p` shows only this. A new mode or a new hard link explains it harmlessly.
    return before.changed_ns != after.changed_ns and before.attributes == after.attributes
