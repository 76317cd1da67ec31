"""Finds the files that a path or glob names, and tells which of them a command wrote."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct


def matching_files(pattern: str, base: Path) -> list[Path]:
    """Returns the files under `base` that match, sorted. A file whose name looks like a glob matches only itself."""
    if (base / pattern).is_file():
        return [Path(os.path.normpath(base / pattern))]
    names = glob.glob(pattern, root_dir=base, recursive=True, include_hidden=True)
    return sorted({Path(os.path.normpath(base / name)) for name in names if (base / name).is_file()})


def distinct_files(paths: Sequence[Path]) -> list[Path]:
    """Returns one path for each file, so that a link or an overlapping glob does not count it twice.

    A file that is named several times keeps its first name, in the place of its last.
    """
    by_real_path = {path.resolve(): path for path in reversed(paths)}
    return list(reversed(by_real_path.values()))


class FileStamp(Struct, frozen=True):
    """The part of a file's status that shows whether it was touched."""

    inode: int
    size: int
    modified_ns: int
    status_changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        """Reads the file's present stamp, following links."""
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def shows_write_since(self, earlier: "FileStamp") -> bool:
        """True if the file was replaced, resized or given a new modification time. A `chmod` does not count."""
        return (self.inode, self.size, self.modified_ns) != (earlier.inode, earlier.size, earlier.modified_ns)


class EarlierFiles:
    """Remembers the files that some patterns match before a command runs, to tell later which ones it wrote."""

    def __init__(self, patterns: Sequence[str], base: Path) -> None:
        self._base = base
        self._stamps = {path: FileStamp.of(path) for pattern in patterns for path in matching_files(pattern, base)}

    def existed(self, path: Path) -> bool:
        """True if the file was there before the command ran."""
        return path in self._stamps

    def written_and_stale(self, pattern: str, *, may_keep_time: bool) -> tuple[list[Path], list[Path]]:
        """Returns the matching files that were written since, and those that were not.

        A reproducible build keeps its files' modification times, so with `may_keep_time` any change of status counts
        as a write. A report gets a new time, so for one a `chmod` cannot pass for writing it.
        """
        written: list[Path] = []
        stale: list[Path] = []
        for path in matching_files(pattern, self._base):
            earlier = self._stamps.get(path)
            now = FileStamp.of(path)
            if earlier is None or now.shows_write_since(earlier) or (may_keep_time and now != earlier):
                written.append(path)
            else:
                stale.append(path)
        return written, stale
