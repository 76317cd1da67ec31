"""Tells which files were written to between two moments, even if their content is the same again.

A second fingerprint would miss an edit that was undone in between, such as `git stash` and then `git stash pop`.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from attest.wire.text import valid_unicode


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

    def _status(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self._top}/{name}")
        except OSError:
            return None


def _was_written(before: os.stat_result | None, after: os.stat_result | None) -> bool:
    if before is None or after is None:
        return before is not after
    if before.st_mtime_ns != after.st_mtime_ns or before.st_size != after.st_size or before.st_ino != after.st_ino:
        return True
    if before.st_ctime_ns == after.st_ctime_ns:
        return False
    # A file that is put back by `mv` or `cp -p` shows nothing else. A new mode or hard link explains it harmlessly.
    return before.st_mode == after.st_mode and before.st_nlink == after.st_nlink
